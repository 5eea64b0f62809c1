"""The stage that every table and bag passes before it is scored.

It imports no Numba, because that takes longer than scoring a typical tracking file.
"""
