# Generated: the parameters of `ros2 run rat_maze_ga controller_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # The robot's number; null: the number that ends the namespace, or 1 (a whole number from 1 to
    # 10000, or null)
    # robot:
    # The policy that chooses the robot's actions (text)
    controller: stochastic
    # Other controllers for single robots, by number from 1, such as `{2: external}` (a mapping of
    # names to values)
    # robot_controllers:
    # Length of a trial, and of the scored window (a number from 1 to 7200 s)
    duration: 300.0
    # Seed of the trial, or of a study's first trial (a whole number from 0 to 4294967295)
    seed: 0
    # Parameters of a `FILE.py:NAME` controller (a mapping of names to values)
    # params:
    # In Gazebo, take poses from a rendered camera and the tracker (true or false)
    camera: false
    # Open Gazebo's window (true or false)
    gui: false
    # A `model.json`; null is the one fitted to the four rats (a file, or null)
    # model:
    # The paper's experiment: two closed arms, or its test with four open ones (one of standard,
    # open)
    preset: standard
    # Distance past a boundary at which the area changes, in area lengths (a number from 0 to 0.45)
    margin: 0.1
    # Length of a time bin (a number from 1 to 7200 s)
    time_bin: 60.0
    # Time to skip after a tracking file's first row (a number from 0 to 86400 s)
    start: 0.0
    # Frame rate of files without timestamps (a number from 0.1 to 10000 Hz, or null)
    # fps:
    # The keypoint to score; null selects the body centre (text, or null)
    # keypoint:
    # The individual, track or sheet to score, if several exist (text, or null)
    # animal:
    # Points below this are missing; null is 0.2 for SLEAP, otherwise 0.6 (a number from 0 to 1, or
    # null)
    # min_likelihood:
    # The header field to group by; null groups by directory (text, or null)
    # group:
    # A table with the columns `file` and `group`, to group by (a file, or null)
    # groups:
    # Length of an arm from the centre square (a number from 0.5 to 0.75 m)
    maze.arm_length: 0.5
    # Width of an arm, and side of the centre square (a number from 0.1 to 0.2 m)
    maze.arm_width: 0.1
    # Time constant of a wheel's speed loop (a number from 0.001 to 0.2 s)
    plant.motor_lag: 0.05
    # SD of a wheel's relative radius error (a number from 0 to 0.1)
    plant.wheel_error: 0.01
    # SD of a wheel's slip per tick, relative to its travel (a number from 0 to 0.5)
    plant.slip: 0.03
    # SD of a wall sensor's range (a number from 0 to 0.05 m)
    plant.range_noise: 0.002
    # SD of a floor sensor's reflectance (a number from 0 to 0.5)
    plant.floor_noise: 0.015
    # SD of the initial position (a number from 0 to 0.01 m)
    plant.placement_error: 0.002
    # SD of the initial yaw (a number from 0 to 0.3 rad)
    plant.heading_error: 0.03
    # Maximum speed (a number from 0.02 to 0.4 m/s)
    motion.max_speed: 0.25
    # Maximum turn rate (a number from 0.3 to 8 rad/s)
    motion.max_turn_rate: 5.0
    # Genomes per generation (a whole number from 4 to 10000, or null)
    # evolution.population:
    # Number of generations (a whole number from 1 to 100000, or null)
    # evolution.generations:
    # Fraction of children with two parents (a number from 0 to 1, or null)
    # evolution.crossover_rate:
    # Mutation probability per gene (a number from 0 to 1, or null)
    # evolution.mutation_rate:
    # Continuous-robot trials of the best genome (a whole number from 2 to 100000)
    evolution.check_trials: 200
    # Score each genome in a trial on the ROS graph, as the paper did; `--backend` sets it (true or
    # false)
    evolution.on_robot: false
    # Retries of a failed robot trial before training pauses (a whole number from 0 to 100)
    evolution.retries: 2
    # Weights that the genome node sends to the robot instead of those of `model`; `train --backend`
    # sets them for each trial (a list of 0 to 200, each a number)
    # evolution.genome:
