"""The Mamdani fuzzy system: rule base, inference and file formats."""
