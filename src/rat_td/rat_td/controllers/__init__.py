"""Policies, which select actions, and the motion controller, which executes them."""
