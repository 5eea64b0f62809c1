"""Overhead AprilTag tracking, and camera and arena calibration."""
