"""The rig file, and its binding to the channels of an experiment."""
