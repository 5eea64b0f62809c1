controller: fuzzy
duration: 2.0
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
model: null
robots: null
topology: symmetric
radius: 0.5
anchors: null
target: null
reach: [0.0, 0.8]
surge: 7.5
circle:
  radius: 0.0
  period: 10.0
failure:
  robot: null
  time: 5.0
  kind: cut
join:
  robot: null
  time: 5.0
sensor:
  noise: 0.0
  rate: 100.0
  delay: 0
plant:
  mass: 1.0
  stiffness: 200.0
  rest_length: 1.0
  pretension: 5.0
  spool_radius: 0.02
  inertia: 0.002
  friction: 0.0036
  resistance: 2.18
  inductance: 0.002
  torque_constant: 0.375
  back_emf: 0.552
  step: 0.0005
limits:
  length: 2.0
  speed: 20.42
  torque: 1.6
  voltage: 10.0
  tension: 80.0
pd:
  distance_gain: 14.9
  speed_gain: 23.3
  bias: 0.003
training:
  preset: robust
  population: 4
  generations: 100
  scenarios: 2
  defuzzifier: mom
