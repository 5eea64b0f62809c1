"""Metrics of cable trials."""
