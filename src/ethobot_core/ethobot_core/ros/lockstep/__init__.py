"""Nodes that advance one tick at a time on simulated time, for deterministic trials."""
