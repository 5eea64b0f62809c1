"""Fitting the plant to the authors' recordings."""
