"""The ROS-independent logic of the nodes in the rats graph."""
