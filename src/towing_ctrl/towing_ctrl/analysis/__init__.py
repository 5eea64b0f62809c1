"""Scoring of trials, readers for camera files, and the ant model."""
