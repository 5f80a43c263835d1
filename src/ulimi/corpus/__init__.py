"""Labelled utterances: reading them, checking them and splitting them into folds."""
