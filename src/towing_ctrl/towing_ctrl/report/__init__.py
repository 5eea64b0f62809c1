"""Report sections and figures, for trials and for the study."""
