"""Synthetic camera frames for emulated rigs, tests and benchmarks."""
