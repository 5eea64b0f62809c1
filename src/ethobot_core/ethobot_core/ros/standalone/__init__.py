"""Node executables: each runs alone through `ros2 run`, or joins a launched trial."""
