"""Calibration of analogue sensors."""
