controller: imitation
duration: 3.0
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
model: inputs/imitation.json
arena: null
partner: auto
replay: null
body_length: 0.23
fps: 30.0
fold: 1
keypoints:
  head: []
  centre: []
  tail: []
  neck: []
tracking:
  animals: []
  min_likelihood: 0.1
  max_gap: 0.25
  max_speed: 15.0
paper:
  iterations: 12000
  learning_rate: 0.05
  discount: 0.5
  trace_decay: 0.5
  off_diagonal: 0.125
  temperature: 0.2
  on_noise: false
imitation:
  blind: false
  rounds: 24
  rehearsal: 3600.0
avoidance:
  horizon: 0.25
  deflection: 0.2
  turn_rate: 1.5
  touch_speed: 0.04
torso:
  stiffness: 0.3
  damping: 0.008
  position_gain: 200.0
  velocity_gain: 28.0
