"""A rats controller that uses every documented parameter and observation field."""

import math


def step(params, state, observation, dt):
    offset = observation.partner - observation.pose
    bearing = math.atan2(offset[1], offset[0]) - observation.pose[3]
    speed = 0.4 * params.body_length + 0.01 * params.arena[0] + state.rng.normal(0, 0.1 * dt)
    bend = 0.2 * math.sin(observation.time + params.rat) - 0.1 * observation.joints[2]
    return speed, math.sin(bearing), 0.0, 0.0, bend, 0.0, 0.0
