"""Decoding, resampling and speech activity."""
