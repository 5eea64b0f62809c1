PARAMS = {"cruise": 0.03}


def pull(params, state, observation, dt):
    state.travelled = getattr(state, "travelled", 0.0) + observation.speed * dt
    return min(params.cruise, params.max_speed) if state.travelled < 1 else 0.0
