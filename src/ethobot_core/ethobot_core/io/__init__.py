"""Readers and writers of text, CSV, workbook and model files."""
