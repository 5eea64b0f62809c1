# Generated: the parameters of `ros2 run rat_td controller_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # The robot's number; null: the number that ends the namespace, or 1 (a whole number from 1 to
    # 10000, or null)
    # robot:
    # The policy that each robot runs (text)
    controller: imitation
    # Other controllers for single robots, by number from 1, such as `{2: external}` (a mapping of
    # names to values)
    # robot_controllers:
    # Length of a trial (a number from 0.1 to 7200 s)
    duration: 120.0
    # Seed of the trial, or of a study's first trial (a whole number from 0 to 4294967295)
    seed: 0
    # Parameters of a `FILE.py:NAME` controller (a mapping of names to values)
    # params:
    # In Gazebo, take poses from a rendered camera and the tracker (true or false)
    camera: false
    # Open Gazebo's window (true or false)
    gui: false
    # A `model.json`; null selects the shipped model (a file, or null)
    # model:
    # Length and width inside the walls; null matches the model's animals (a list of 2, each a
    # number from 0.55 to 20 m, or null)
    # arena:
    # Rat 2: a robot, an animal from `replay`, or your tracker on `/rat_2/pose`. `auto` is `replay`
    # if that is set, and otherwise `robot` (one of auto, robot, replay, live)
    partner: auto
    # A tracking file whose second animal is replayed as rat 2 (a file, or null)
    # replay:
    # Scale of tracked animals, head to tail base; default: the robot's (a number from 0.01 to 1 m)
    body_length: 0.23
    # Frame rate of input files (a number from 5 to 1000 Hz)
    fps: 30.0
    # Training holds out every fourth recording, starting with this one (a whole number from 1 to 4)
    fold: 1
    # Keypoint names of the head or snout (a list of 0 to 8, each text)
    # keypoints.head:
    # Keypoint names of the body centre (a list of 0 to 8, each text)
    # keypoints.centre:
    # Keypoint names of the tail base (a list of 0 to 8, each text)
    # keypoints.tail:
    # Keypoint names of the neck (optional) (a list of 0 to 8, each text)
    # keypoints.neck:
    # The two animals, if a file has more (a list of 0 to 2, each text)
    # tracking.animals:
    # Keypoints with a lower likelihood are dropped (a number from 0 to 1)
    tracking.min_likelihood: 0.1
    # Longest gap that is interpolated linearly (a number from 0 to 2 s)
    tracking.max_gap: 0.25
    # Faster keypoint jumps are dropped (a number from 1 to 1000 body lengths/s)
    tracking.max_speed: 15.0
    # Number of decisions in training (a whole number from 100 to 1000000)
    paper.iterations: 12000
    # α of eq. 7 (a number from 0 to 1)
    paper.learning_rate: 0.05
    # γ of eq. 5 (a number from 0 to 0.999)
    paper.discount: 0.5
    # λ of eq. 6 (a number from 0 to 1)
    paper.trace_decay: 0.5
    # m of eq. 3 (a number from 0 to 10)
    paper.off_diagonal: 0.125
    # Softmax temperature of eq. 8; 0 is greedy (a number from 0 to 100)
    paper.temperature: 0.2
    # Use the values that were trained on noise, as a control (true or false)
    paper.on_noise: false
    # Hide the partner from the policy, as a control (true or false)
    imitation.blind: false
    # Rounds of iterative scaling in training (a whole number from 0 to 1000)
    imitation.rounds: 24
    # Simulated time in each round (a number from 20 to 14400 s)
    imitation.rehearsal: 3600.0
    # Time in which a robot must be able to stop, T (a number from 0.2 to 5 s)
    avoidance.horizon: 0.25
    # Angle past parallel in a turn from a wall, δ (a number from 0 to 1 rad)
    avoidance.deflection: 0.2
    # Turn rate away from an obstacle (a number from 0.1 to 5 rad/s)
    avoidance.turn_rate: 1.5
    # Maximum speed at contact with the partner (a number from 0 to 0.2 m/s)
    avoidance.touch_speed: 0.04
    # F_K of each joint (a number from 0.01 to 1 N m/rad)
    torso.stiffness: 0.3
    # F_B of each joint (a number from 0 to 0.015 N m s/rad)
    torso.damping: 0.008
    # K_p (a number from 0 to 1000 1/s²)
    torso.position_gain: 200.0
    # K_d (a number from 1 to 60 1/s)
    torso.velocity_gain: 28.0
