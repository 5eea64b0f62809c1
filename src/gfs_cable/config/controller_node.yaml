# Generated: the parameters of `ros2 run gfs_cable controller_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # The robot's number; null: the number that ends the namespace, or 1 (a whole number from 1 to
    # 10000, or null)
    # robot:
    # The controller that each robot runs (text)
    controller: fuzzy
    # Other controllers for single robots, by number from 1, such as `{2: external}` (a mapping of
    # names to values)
    # robot_controllers:
    # Duration of a trial (a number from 0.1 to 7200 s)
    duration: 20.0
    # Seed of the trial, or of a study's first trial (a whole number from 0 to 4294967295)
    seed: 0
    # Parameters of a `FILE.py:NAME` controller (a mapping of names to values)
    # params:
    # In Gazebo, take poses from a rendered camera and the tracker (true or false)
    camera: false
    # Open Gazebo's window (true or false)
    gui: false
    # A model.json or .fis for `fuzzy`; null is the shipped one (a file, or null)
    # model:
    # Team size; null is 5, or one per anchor (a whole number from 3 to 1000, or null)
    # robots:
    # A regular polygon, or one jittered by the seed. `anchors` overrides it (one of symmetric,
    # asymmetric)
    topology: symmetric
    # Circumradius of the anchor polygon (a number from 0.05 to 50 m)
    radius: 0.5
    # Each robot's [x, y] (a list of 1 to 1000, each a list of 2, each a number from -100 to 100 m,
    # or null)
    # anchors:
    # [x, y], or the centre of `circle`; null draws it from the seed (a list of 2, each a number
    # from -100 to 100 m, or null)
    # target:
    # Range of a random target, from the centroid (0) to the hull (1) (a list of 2, each a number
    # from 0 to 0.999)
    reach: [0.0, 0.8]
    # Maximum difference between the voltage of `fuzzy` or `pd` and the motor's estimated back EMF;
    # null disables the limit, as in the paper (a number from 0.1 to 200 V, or null)
    surge: 7.5
    # Radius of the target's circle; 0 is a fixed target (a number from 0 to 50 m)
    circle.radius: 0.0
    # Duration of one revolution (a number from 0.1 to 7200 s)
    circle.period: 10.0
    # Number of the robot that fails (a whole number from 1 to 1000, or null)
    # failure.robot:
    # Time of the failure (a number from 0 to 7200 s)
    failure.time: 5.0
    # Its cable is cut, or its motor gets 0 V (one of cut, unpowered)
    failure.kind: cut
    # Number of the robot that starts detached (a whole number from 1 to 1000, or null)
    # join.robot:
    # Time at which its cable is attached, at zero tension (a number from 0 to 7200 s)
    join.time: 5.0
    # Standard deviation of each coordinate (a number from 0 to 0.1 m)
    sensor.noise: 0.0
    # Frame rate (a number from 10 to 100 Hz)
    sensor.rate: 100.0
    # Latency of a frame (a whole number from 0 to 7 frames)
    sensor.delay: 0
    # Mass of the effector, m (a number from 0.01 to 1000 kg)
    plant.mass: 1.0
    # Spring constant of a cable, k (a number from 1 to 100000 N/m)
    plant.stiffness: 200.0
    # Unstretched length of a cable, l0 (a number from 0.01 to 100 m)
    plant.rest_length: 1.0
    # Mean initial cable tension (a number from 0.01 to 1000 N)
    plant.pretension: 5.0
    # Radius of a spool (a number from 0.001 to 1 m)
    plant.spool_radius: 0.02
    # Inertia of motor and spool, J (a number from 1e-06 to 10 kg m²)
    plant.inertia: 0.002
    # Viscous friction of a motor, b (a number from 0 to 10 N m s/rad)
    plant.friction: 0.0036
    # Winding resistance, R (a number from 0.01 to 1000 Ω)
    plant.resistance: 2.18
    # Winding inductance, L (a number from 1e-06 to 1 H)
    plant.inductance: 0.002
    # Motor torque constant, K_T (a number from 0.001 to 100 N m/A)
    plant.torque_constant: 0.375
    # Back-EMF constant, K_e (a number from 0.001 to 100 V s/rad)
    plant.back_emf: 0.552
    # Maximum integration step (a number from 1e-05 to 0.01 s)
    plant.step: 0.0005
    # Maximum cable length, including the wound part (a number from 0.01 to 200 m)
    limits.length: 2.0
    # Maximum motor speed; the default is 195 rpm (a number from 0.1 to 10000 rad/s)
    limits.speed: 20.42
    # Maximum motor torque, K_T I (a number from 0.001 to 10000 N m)
    limits.torque: 1.6
    # Voltage to which the guard clamps each winch (a number from 0.1 to 100 V)
    limits.voltage: 10.0
    # Tension above which the guard stops all winches (a number from 0.1 to 100000 N)
    limits.tension: 80.0
    # Gain on the distance error (a number from 0 to 10000 V/m)
    pd.distance_gain: 14.9
    # Gain on the speed toward the robot (a number from -1000 to 1000 V s/m)
    pd.speed_gain: 23.3
    # Voltage at the target, which keeps cables taut (a number from -10 to 10 V)
    pd.bias: 0.003
    # `robust` refines a designed rule base on mixed teams and faults; `paper` starts from random
    # ones, on symmetric teams of 5, with MATLAB's default operators (one of robust, paper)
    training.preset: robust
    # Population size; null uses the preset's (a whole number from 4 to 10000, or null)
    # training.population:
    # Generations; null uses the preset's (a whole number from 1 to 100000, or null)
    # training.generations:
    # Scenarios per generation; null uses the preset's (a whole number from 1 to 10000, or null)
    # training.scenarios:
    # Mean of maximum, or centroid (one of mom, centroid)
    training.defuzzifier: mom
