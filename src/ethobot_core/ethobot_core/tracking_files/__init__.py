"""Readers of EthoVision, ANY-maze, DeepLabCut and SLEAP exports and of generic track tables."""

from ethobot_core.tracking_files.reader import SUFFIXES, TrackingFile, read_tracking_file

__all__ = ["SUFFIXES", "TrackingFile", "read_tracking_file"]
