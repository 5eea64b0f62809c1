"""Gazebo worlds, generated from an experiment's config, and their bridge to ROS."""
