"""ROS nodes that connect Gazebo to an experiment."""
