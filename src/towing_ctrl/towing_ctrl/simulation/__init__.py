"""The built-in simulator, and the same rig for Gazebo."""
