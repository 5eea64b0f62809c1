"""Validate, diagnose and emulate a physical rig."""
