"""Systems that tell languages apart by the n-grams of a recognizer's tokens."""
