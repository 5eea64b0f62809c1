"""The logic of the controller and plant nodes."""
