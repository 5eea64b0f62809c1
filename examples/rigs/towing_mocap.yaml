# Two off-the-shelf bases that tow a bar under motion capture, with no board and no camera.
# Give every command --set max_speeds=[0.04,0.08]; docs/own-robots.md goes with this file.
format: 1
experiment: towing
arena:
  - [-0.3, 3.9, -0.9, 0.9]  # x_min, x_max, y_min, y_max in m
frame: map  # the arena's frame, with z up; TF must connect it to the motion capture's frame
bases:
  robot_1:  # under ros2_control's diff_drive_controller
    command: /bot_1/diff_drive_controller/cmd_vel
    stamped: true
    odometry: /bot_1/diff_drive_controller/odom
    timeout: 0.25  # its cmd_vel_timeout, which `ethobot doctor` measures
    radius: 0.1  # m
  robot_2:  # a TurtleBot 3, which has no timeout of its own
    command: /bot_2/cmd_vel
    stamped: true
    odometry: /bot_2/odom
    watchdog: true  # base_node runs on the robot
    radius: 0.11
sources:
  load/pose: {topic: /vrpn_mocap/load/pose}  # a PoseStamped or an Odometry
  robot_1/pose: {topic: /vrpn_mocap/bot_1/pose}
  robot_2/pose: {frame: bot_2, offset: [-0.03, 0, 0]}  # from /tf; markers 3 cm behind the axle
  robot_1/rope_force: {topic: /bot_1/rope/wrench, limit: 4.5}  # a WrenchStamped; N
  robot_2/rope_force: {topic: /bot_2/rope/wrench, limit: 4.5}
  robot_1/rope_angle: {topic: /bot_1/rope/degrees, fields: [data], scale: 0.0174533}  # a Float64
  robot_2/rope_angle: {topic: /bot_2/rope/degrees, fields: [data], scale: 0.0174533}
