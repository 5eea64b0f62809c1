"""The tracker's ROS node and its diagnostics."""
