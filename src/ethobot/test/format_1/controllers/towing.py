"""A towing controller that uses every documented parameter and observation field."""

PARAMS = {"cruise": 0.035}


def step(params, state, observation, dt):
    state.distance = getattr(state, "distance", 0.0) + observation.speed * dt
    speed = params.cruise - 0.005 * observation.force + 0.01 * state.distance
    return min(speed + state.rng.normal(0, 0.002), params.max_speed), 0.1 * observation.angle
