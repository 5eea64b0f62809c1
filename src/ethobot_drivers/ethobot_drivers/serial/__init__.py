"""Serial communication with the firmware."""
