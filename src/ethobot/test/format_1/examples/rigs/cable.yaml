# Five winches around an effector on a table.
# Copy this file and correct the ports and measurements; docs/rigs/cable.md goes with it.
format: 1
experiment: cable
camera:
  device: /dev/video0
  fps: 30
  calibration: camera.yaml  # from `ethobot calibrate camera`
  pose: arena.yaml  # from `ethobot calibrate arena`
bodies:
  effector: {id: 0, size: 0.08, height: 0.05}
calibration: sensors.yaml  # `ethobot calibrate force` writes it
boards:
  robot_1:
    port: /dev/serial/by-id/robot_1
    inputs: &tension
      tension: {kind: force, pin: A0}
    winch: &winch {supply: 12, sign: 1}
  robot_2: {port: /dev/serial/by-id/robot_2, inputs: *tension, winch: *winch}
  robot_3: {port: /dev/serial/by-id/robot_3, inputs: *tension, winch: *winch}
  robot_4: {port: /dev/serial/by-id/robot_4, inputs: *tension, winch: *winch}
  robot_5: {port: /dev/serial/by-id/robot_5, inputs: *tension, winch: *winch}
