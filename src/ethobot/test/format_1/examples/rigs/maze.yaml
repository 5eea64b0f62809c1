# One robot rat in an elevated plus-maze.
# Copy this file and correct the ports and measurements; docs/rigs/maze.md goes with it.
format: 1
experiment: maze
camera:
  device: /dev/video0
  fps: 30
  calibration: camera.yaml  # from `ethobot calibrate camera`
  pose: arena.yaml  # from `ethobot calibrate arena`
bodies:  # the height is above the maze's surface, where the reference tags lie
  rat: {id: 0, size: 0.04, height: 0.05}
boards:
  rat:
    port: /dev/serial/by-id/rat
    inputs:
      range_front:
        kind: range
        pin: A0
        # [counts, m from the robot's rim]. These only show the form: measure your own.
        points: &range [[900, 0], [620, 0.02], [400, 0.04], [230, 0.08], [120, 0.15]]
      range_left: {kind: range, pin: A1, points: *range}
      range_back: {kind: range, pin: A2, points: *range}
      range_right: {kind: range, pin: A3, points: *range}
      floor.left:
        kind: floor
        pin: A4
        points: &floor [[60, 0], [900, 1]]  # [counts, reflectance]
      floor.middle: {kind: floor, pin: A5, points: *floor}
      floor.right: {kind: floor, pin: A6, points: *floor}
    wheels:
      radius: 0.016
      track: 0.05
      counts_per_turn: 600
      top_speed: 0.5
      motor_signs: [1, -1]
      encoder_signs: [1, -1]
