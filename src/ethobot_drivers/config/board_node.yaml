# Generated: the parameters of `ros2 run ethobot_drivers board_node`.
/**:
  ros__parameters:
    use_sim_time: false
    # The experiment, whose config keys are parameters too (text)
    # experiment: REQUIRED
    # The robot's number; null: the number that ends the namespace, or 1 (a whole number from 1 to
    # 10000, or null)
    # robot:
    # output file of `ethobot calibrate force` (a file, or null)
    # calibration:
    # serial port, preferably under /dev/serial/by-id (a file)
    # port: REQUIRED
    # sensor type (one of force, angle, range, floor)
    # inputs.NAME.kind: REQUIRED
    # analogue pin (one of A0, A1, A2, A3, A4, A5, A6, A7)
    # inputs.NAME.pin: REQUIRED
    # force sensor: tension that stops a trial (a number from 0.01 to 10000 N, or null)
    # inputs.NAME.limit:
    # angle sensor: rotation from 0 V to 5 V; negative reverses it (a number from -100 to 100 rad)
    # inputs.NAME.travel: 4.712
    # range or floor sensor: [counts, value] pairs (a list of 0 to 100, each a list of 2, each a
    # number from 0 to 1023)
    # inputs.NAME.points:
    # wheel radius (a number from 0.002 to 1 m)
    # wheels.radius: REQUIRED
    # distance between the wheels (a number from 0.01 to 2 m)
    # wheels.track: REQUIRED
    # encoder A edges per wheel revolution (a number from 10 to 100000)
    # wheels.counts_per_turn: REQUIRED
    # no-load speed at full duty (a number from 0.01 to 5 m/s)
    # wheels.top_speed: REQUIRED
    # -1 reverses a motor (a list of 2, each one of 1, -1)
    # wheels.motor_signs: [1, 1]
    # -1 reverses an encoder (a list of 2, each one of 1, -1)
    # wheels.encoder_signs: [1, 1]
    # motor supply voltage (a number from 1 to 60 V)
    # winch.supply: REQUIRED
    # -1 if a positive voltage unwinds the cable (one of 1, -1)
    # winch.sign: 1
    # index of the board's servo output (a whole number from 0 to 7)
    # servos.NAME.output: REQUIRED
    # pulse width at 0 rad (a number from 500 to 2400 µs)
    # servos.NAME.centre: 1500.0
    # pulse width per rad; negative reverses it (a number from -3000 to 3000 µs)
    # servos.NAME.gain: 600.0
