"""Emulated devices, for running the drivers without hardware."""
