"""Systems turn evidence into one score for each language."""
