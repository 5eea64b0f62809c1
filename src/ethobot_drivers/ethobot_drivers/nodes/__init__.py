"""ROS nodes for boards, mobile bases, the camera and the operator."""
