# Two robotic rats, each with an Arduino Mega 2560.
# Copy this file and correct the ports and measurements; docs/rigs/rats.md goes with it.
format: 1
experiment: rats
camera:
  device: /dev/video0
  fps: 30
  calibration: camera.yaml  # from `ethobot calibrate camera`
  pose: arena.yaml  # from `ethobot calibrate arena`
bodies:  # the tag is on the haunch, behind the axle
  rat_1: {id: 1, size: 0.04, height: 0.085, offset: [-0.08, 0, 0]}
  rat_2: {id: 2, size: 0.04, height: 0.085, offset: [-0.08, 0, 0]}
calibration: sensors.yaml  # `ethobot calibrate force` writes each joint's zero
boards:
  rat_1:
    port: /dev/serial/by-id/rat_1
    inputs: &feedback  # each servo's potentiometer
      joint_states.j1: {kind: angle, pin: A0, travel: 4.712}
      joint_states.j2: {kind: angle, pin: A1, travel: 4.712}
      joint_states.j3: {kind: angle, pin: A2, travel: 4.712}
      joint_states.j4: {kind: angle, pin: A3, travel: 4.712}
      joint_states.j5: {kind: angle, pin: A4, travel: 4.712}
      joint_states.j6: {kind: angle, pin: A5, travel: 4.712}
      joint_states.j7: {kind: angle, pin: A6, travel: 4.712}
      joint_states.forelimb: {kind: angle, pin: A7, travel: 4.712}
    servos: &servos  # pulse = centre + gain × angle, in µs
      j1: {output: 0, centre: 1450, gain: 600}
      j2: {output: 1, centre: 1450, gain: 600}
      j3: {output: 2, centre: 1450, gain: 600}
      j4: {output: 3, centre: 1450, gain: 600}
      j5: {output: 4, centre: 1450, gain: 600}
      j6: {output: 5, centre: 1450, gain: 600}
      j7: {output: 6, centre: 1450, gain: 600}
      forelimb: {output: 7, centre: 1450, gain: 600}
    wheels: &wheels
      radius: 0.015
      track: 0.072
      counts_per_turn: 600
      top_speed: 0.9
      motor_signs: [1, -1]
      encoder_signs: [1, -1]
  rat_2: {port: /dev/serial/by-id/rat_2, inputs: *feedback, servos: *servos, wheels: *wheels}
