"""Nodes that run asynchronously on a clock, for Gazebo and hardware trials."""
