controller: stochastic
duration: 5.0
seed: 1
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
model: inputs/stochastic.json
preset: standard
margin: 0.1
time_bin: 60.0
start: 0.0
fps: null
keypoint: null
animal: null
min_likelihood: null
group: null
groups: null
maze:
  arm_length: 0.5
  arm_width: 0.1
plant:
  motor_lag: 0.05
  wheel_error: 0.01
  slip: 0.03
  range_noise: 0.002
  floor_noise: 0.015
  placement_error: 0.002
  heading_error: 0.03
motion:
  max_speed: 0.25
  max_turn_rate: 5.0
evolution:
  population: null
  generations: null
  crossover_rate: null
  mutation_rate: null
  check_trials: 200
  on_robot: false
  retries: 2
  genome: []
