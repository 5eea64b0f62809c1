"""Fitting a policy to the statistics of a group of animals."""
