"""Scoring of tracks, for animals and robots alike. Only `cycles` imports Numba."""
