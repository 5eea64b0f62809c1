"""The logic of the plant, controller and genome nodes."""
