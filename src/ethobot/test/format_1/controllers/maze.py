"""A maze controller that uses every documented observation field."""


def step(params, state, observation, dt):
    if observation.walls[0] or (observation.area % 5 == 4 and observation.previous % 5 == 3):
        return 6
    if observation.area == 0:
        return 3 + (observation.heading + int(state.rng.integers(3))) % 3
    return 3 if state.rng.random() < 0.8 * dt else 0
