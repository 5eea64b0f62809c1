format: 1
experiment: towing
arena:
- [-0.1, 1.0, -0.2, 0.2]
camera: {device: camera.y4m, calibration: camera.yaml, pose: arena.yaml, fps: 30.0, topic: /camera/image_raw}
bodies:
  load: {height: '0.05', id: '0', size: '0.1'}
  robot_1: {height: '0.1', id: '1', size: '0.1'}
  robot_2: {height: '0.1', id: '2', size: '0.1'}
  robot_3: {height: '0.1', id: '3', size: '0.1'}
  robot_4: {height: '0.1', id: '4', size: '0.1'}
calibration: sensors.yaml
boards:
  robot_1:
    port: robot_1
    inputs:
      rope_angle:
        kind: angle
        pin: A1
        limit: null
        travel: 4.712
        points: []
      rope_force:
        kind: force
        pin: A0
        limit: 4.5
        travel: 4.712
        points: []
    wheels:
      radius: 0.03
      track: 0.11
      counts_per_turn: 1800.0
      top_speed: 0.2
      motor_signs: [1, -1]
      encoder_signs: [1, -1]
    winch: null
    servos: {}
bases: {}
remote: []
