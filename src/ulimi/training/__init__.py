"""Fitting and recalibrating models on labelled speech."""
