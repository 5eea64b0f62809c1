"""The built-in simulator and the parameters of the Gazebo world."""
