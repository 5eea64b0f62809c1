"""The built-in control laws."""
