# Generated: the parameters of `ros2 run ethobot_core guard_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # The experiment, whose config keys are parameters too (text)
    # experiment: REQUIRED
    # The time without a reading or request that stops the robots (a number from 0.02 to 10 s)
    stale_after: 0.2
