controller: ../inputs/towing.py:step
duration: 10.0
seed: 0
params: {}
backend: fast
rig: null
camera: false
gui: false
rviz: false
real_time: false
domain: null
timeout: 30.0
study:
  design: auto
  trials: null
  vary: []
max_speeds: [0.04, 0.06, 0.09, 0.12]
distance: null
places: random
load_mass: null
load_tag: 40
robot_tags: [30, 32, 3, 46]
plant:
  friction: 0.072
  bar_drag: 1.2
  rope_length: 0.45
  rope_stiffness: 500.0
  robot_mass: 0.6
  traction: 0.303
  motor_gain: 1.033
  motor_spread: 0.02
  motor_droop: 0.0001
  motor_lag: 0.3
  force_threshold: 0.0238
  force_half_scale: 2.24
  force_noise: 3.0
  angle_noise: 0.5
  angle_friction: 0.0437
  speed_noise: 0.001
learner:
  period: 2.0
  exploration: 0.2
  learning_rate: 0.1
  forgetting_rate: 0.02
  threshold: 0.5
  angle_gain: 0.01
  speed_gain: 0.008
  start_speed: 0.03
  slack_force: 0.021
  hold: 0.35
  frozen: false
stepping:
  period: 3.0
  duty: 0.5
balance:
  least_speed: 0.025
  rung_ratio: 1.06
  rung_time: 0.8
  listen_force: 0.25
  stir_force: 0.06
  tow_force: 0.7
  yielding: 0.1
  dither: 0.02
  dither_time: 2.0
  evidence: 0.01
  steering: 0.6
  most_steering: 0.08
ants:
  mean: 0.007
  sd: 0.0036
  top: 0.012
  file: null
