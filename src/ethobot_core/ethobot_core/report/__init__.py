"""Renders findings as figures, videos and a self-contained HTML page."""
