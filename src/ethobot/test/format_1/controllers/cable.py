"""A cable controller that uses every documented parameter and observation field."""

PARAMS = {"gain": 12.0}


def step(params, state, observation, dt):
    voltage = params.gain * observation.distance_error + 20 * observation.speed_toward
    voltage += 0.01 * (observation.angle + observation.speed_across + params.anchor[0])
    return voltage + state.rng.normal(0, dt)
