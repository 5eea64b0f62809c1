# Generated: the parameters of `ros2 run ethobot_drivers base_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # velocity command topic (text)
    # command: REQUIRED
    # true if `command` is a TwistStamped, false if a Twist (true or false)
    # stamped: REQUIRED
    # nav_msgs/Odometry topic (text, or null)
    # odometry:
    # true if base_node runs on the base's own computer (true or false)
    watchdog: false
    # radius of its outline, for the guard (a number from 0.01 to 2 m, or null)
    # radius:
