"""Numba support: compilation, caching, records and random numbers."""
