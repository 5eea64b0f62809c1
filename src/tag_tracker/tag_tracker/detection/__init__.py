"""Tag detection in a single frame: candidate search, edge fitting, decoding and pose geometry."""
