# Generated: the parameters of `ros2 run ethobot_core recorder_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # The experiment, whose config keys are parameters too (text)
    # experiment: REQUIRED
    # The bag's directory, which must not exist (a file)
    # bag: REQUIRED
