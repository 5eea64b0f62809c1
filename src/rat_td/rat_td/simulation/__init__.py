"""The MuJoCo plant, the compiled trial loop and the Gazebo world."""
