# Generated: the parameters of `ros2 run towing_ctrl plant_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # The controller that each robot runs (text)
    controller: paper
    # Other controllers for single robots, by number from 1, such as `{2: external}` (a mapping of
    # names to values)
    # robot_controllers:
    # Length of a trial (a number from 0.1 to 7200 s)
    duration: 100.0
    # Seed of the trial, or of a study's first trial (a whole number from 0 to 4294967295)
    seed: 0
    # Parameters of a `FILE.py:NAME` controller (a mapping of names to values)
    # params:
    # In Gazebo, take poses from a rendered camera and the tracker (true or false)
    camera: false
    # Open Gazebo's window (true or false)
    gui: false
    # Each robot's maximum speed (a list of 1 to 64, each a number from 0.001 to 1 m/s)
    max_speeds: [0.04, 0.06, 0.09, 0.12]
    # End the trial at this x of the load (a number from 0.02 to 1000 m, or null)
    # distance:
    # The robots' order along the load: from the seed, or robot 1 on the left (one of random,
    # listed)
    places: random
    # Mass of the load; null is 0.5 kg, or 0.125 kg a robot beyond four (a number from 0.01 to 100
    # kg, or null)
    # load_mass:
    # The load's id in a camera file (a whole number from 0 to 10000)
    load_tag: 40
    # The ids that robots may have in a camera file (a list of 1 to 64, each a whole number from 0
    # to 10000)
    robot_tags: [30, 32, 3, 46]
    # Coulomb friction coefficient of load and floor (a number from 0 to 2)
    plant.friction: 0.072
    # Additional friction per 0.762 m of bar (a number from 0 to 100 N)
    plant.bar_drag: 1.2
    # Length of a rope (a number from 0.1 to 5 m)
    plant.rope_length: 0.45
    # Stiffness of a rope and its sensor (a number from 10 to 100000 N/m)
    plant.rope_stiffness: 500.0
    # Mass of a robot (a number from 0.05 to 20 kg)
    plant.robot_mass: 0.6
    # Friction coefficient of wheels and floor (a number from 0.01 to 2)
    plant.traction: 0.303
    # Unloaded speed over commanded speed (a number from 0.5 to 1.5)
    plant.motor_gain: 1.033
    # Standard deviation of that gain among robots (a number from 0 to 0.2)
    plant.motor_spread: 0.02
    # Wheel speed lost under tension (a number from 1e-05 to 1 m/s per N)
    plant.motor_droop: 0.0001
    # Time constant of a motor's speed loop (a number from 0.001 to 5 s)
    plant.motor_lag: 0.3
    # Minimum tension that the sensor detects (a number from 0 to 5 N)
    plant.force_threshold: 0.0238
    # Tension that reads as half scale (a number from 0.1 to 100 N)
    plant.force_half_scale: 2.24
    # Noise of a force reading (a number from 0 to 100 counts)
    plant.force_noise: 3.0
    # Noise of a potentiometer reading (a number from 0 to 100 counts)
    plant.angle_noise: 0.5
    # Stiction of the potentiometer: its lag behind the rope times the tension (a number from 0 to 1
    # N rad)
    plant.angle_friction: 0.0437
    # Noise of a robot's speed reading (a number from 0 to 0.1 m/s)
    plant.speed_noise: 0.001
    # Time between decisions (a number from 0.05 to 60 s)
    learner.period: 2.0
    # Probability of a random action, ε (a number from 0 to 1)
    learner.exploration: 0.2
    # α of eq. 4.5 (a number from 0 to 1)
    learner.learning_rate: 0.1
    # γ of eq. 4.5 (a number from 0 to 1)
    learner.forgetting_rate: 0.02
    # Minimum reward change for an update, τ (a number from 0 to 10)
    learner.threshold: 0.5
    # Ka of eq. 4.2 (a number from 0 to 1 m/s)
    learner.angle_gain: 0.01
    # Kv of eq. 4.2 (a number from 0 to 1 m/s)
    learner.speed_gain: 0.008
    # Initial speed, and the minimum of `paper` (a number from 0 to 1 m/s)
    learner.start_speed: 0.03
    # Tension below which F = 0 (10 counts) (a number from 0 to 100 N)
    learner.slack_force: 0.021
    # Probability that `paper` keeps its speed when taut (a number from 0 to 1)
    learner.hold: 0.35
    # Keep the random initial weights, as a control (true or false)
    learner.frozen: false
    # Length of a stride, ts (a number from 0.1 to 60 s)
    stepping.period: 3.0
    # Fraction of a stride in which a robot pulls, pf (a number from 0.01 to 1)
    stepping.duty: 0.5
    # First candidate of the speed search (a number from 0.001 to 1 m/s)
    balance.least_speed: 0.025
    # Ratio of successive candidate speeds (a number from 1.01 to 2)
    balance.rung_ratio: 1.06
    # Time spent on each candidate speed (a number from 0.1 to 10 s)
    balance.rung_time: 0.8
    # Search tension; too low to move the load (a number from 0.01 to 100 N)
    balance.listen_force: 0.25
    # Tension change that shows load motion (a number from 0.001 to 100 N)
    balance.stir_force: 0.06
    # Tension set-point while towing (a number from 0 to 100 N)
    balance.tow_force: 0.7
    # Relative speed reduction above `tow_force` (a number from 0 to 1 per N)
    balance.yielding: 0.1
    # Relative speed dither, to estimate the robot's side (a number from 0 to 0.5)
    balance.dither: 0.02
    # Duration of each dither step (a number from 0.1 to 60 s)
    balance.dither_time: 2.0
    # Rope rotation that saturates the side estimate (a number from 0.0001 to 1 rad)
    balance.evidence: 0.01
    # Relative speed change against load rotation (a number from 0 to 10 per rad)
    balance.steering: 0.6
    # Limit of the relative steering change (a number from 0 to 1)
    balance.most_steering: 0.08
    # Mean of the normal speed of a single ant (a number from 1e-05 to 1 m/s)
    ants.mean: 0.007
    # Its standard deviation (a number from 1e-06 to 1 m/s)
    ants.sd: 0.0036
    # The speed at which it is truncated (a number from 1e-05 to 1 m/s)
    ants.top: 0.012
    # A table of your ants, with the columns `speed (cm/s)` and `team_size`. The three values above
    # are then fitted to its single ants, and its teams are drawn over the model (a file, or null)
    # ants.file:
