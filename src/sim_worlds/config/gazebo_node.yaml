# Generated: the parameters of `ros2 run sim_worlds gazebo_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # The experiment, whose config keys are parameters too (text)
    # experiment: REQUIRED
