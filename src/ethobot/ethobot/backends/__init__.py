"""The back ends: the built-in simulator, Gazebo and hardware, behind one interface."""
