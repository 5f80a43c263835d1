"""Fusion, calibration and decisions."""
