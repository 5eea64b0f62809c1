# Four robots that tow a bar along a 4 m lane.
# Copy this file and correct the ports and measurements; docs/rigs/towing.md goes with it.
format: 1
experiment: towing
arena:
  - [-0.3, 3.9, -0.9, 0.9]  # x_min, x_max, y_min, y_max in m
camera:
  device: /dev/video0
  fps: 30
  calibration: camera.yaml  # from `ethobot calibrate camera`
  pose: arena.yaml  # from `ethobot calibrate arena`
bodies:  # size is the edge of the tag's black square, and height is above the floor, in m
  load: {id: 0, size: 0.1, height: 0.05}
  robot_1: {id: 1, size: 0.1, height: 0.1}
  robot_2: {id: 2, size: 0.1, height: 0.1}
  robot_3: {id: 3, size: 0.1, height: 0.1}
  robot_4: {id: 4, size: 0.1, height: 0.1}
calibration: sensors.yaml  # `ethobot calibrate force` writes it
remote: []  # robots that carry a computer, as [robot_1, robot_2]
boards:
  robot_1:
    port: /dev/serial/by-id/robot_1
    inputs: &rope
      rope_force: {kind: force, pin: A0, limit: 4.5}  # N
      rope_angle: {kind: angle, pin: A1, travel: 4.712}  # 270 degrees
    wheels: &wheels
      radius: 0.03
      track: 0.11
      counts_per_turn: 1800
      top_speed: 0.2
      motor_signs: [1, -1]
      encoder_signs: [1, -1]
  robot_2: {port: /dev/serial/by-id/robot_2, inputs: *rope, wheels: *wheels}
  robot_3: {port: /dev/serial/by-id/robot_3, inputs: *rope, wheels: *wheels}
  robot_4: {port: /dev/serial/by-id/robot_4, inputs: *rope, wheels: *wheels}
