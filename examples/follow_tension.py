"""A towing controller of your own.

    ethobot run towing --set controller=examples/follow_tension.py:step --set params.gain=0.02

Each robot runs its own copy of this file, 20 times a second.
"""

# Your parameters and their defaults. `params` also has the robot's `max_speed`.
PARAMS = {
    "cruise": 0.035,  # m/s
    "gain": 0.005,  # m/s per N
    "memory": 10.0,  # s
}
# The robot's memory. Declaring it here lets a study compile the function.
STATE = {"mean_force": 0.0, "has_started": False}


def step(params, state, observation, dt):
    """Slow down when the tension is above its running mean, and speed up when it is below.

    `observation` has the rope's `force` (N) and `angle` (rad), and the robot's `speed` (m/s).
    `state` persists between calls; `state.rng` is a seeded NumPy generator.
    Return a speed in m/s, or a speed and a turn rate in rad/s.
    """
    mean_force = state.mean_force if state.has_started else observation.force
    state.has_started = True
    state.mean_force = mean_force + (observation.force - mean_force) * dt / params.memory
    speed = params.cruise + params.gain * (mean_force - observation.force)
    return min(max(speed, 0.0), params.max_speed)
