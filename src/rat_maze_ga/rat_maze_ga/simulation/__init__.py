"""The simulated robot, the discrete grid model and the Gazebo world."""
