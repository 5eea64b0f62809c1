"""Firmware and drivers for real sensors, motors and cameras."""
