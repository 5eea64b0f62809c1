"""The ROS-free logic of the plant, target and controller nodes."""
