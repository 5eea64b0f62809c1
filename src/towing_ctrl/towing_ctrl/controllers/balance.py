"""A controller that agrees on the slowest robot's speed through the load, and keeps it square.

1. Each robot drives forward to remove slack, then stands and holds a low rope tension.
2. All robots step through the same increasing candidate speeds, on a timer and without moving.
   The first to reach its own maximum starts. The others detect the change in tension, and start
   at the current candidate speed.
3. While towing, a robot slows down as its tension rises, which distributes the load. It estimates
   its side of the load by correlating a speed dither with its rope angle, and opposes rotation.
"""

import math
from dataclasses import dataclass

from ethobot_core.graph.controller import ControlLaw, ControllerSettings
from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.kernels.rng import RngState, draw_uniform
from towing_ctrl.config import BalanceSettings
from towing_ctrl.controllers.initial_samples import draw_initial_samples
from towing_ctrl.simulation.sensors import Observation

_SLACK_REMOVAL_END_S = 2.0
_TENSIONING_END_S = 4.5
_SEARCH_START_S = 5.0
_SLACK_FORCE_N = 0.03
_SLACK_BOOST_N = 0.3
"""A slack rope counts as this much additional tension error."""
_TENSIONING_GAIN = 0.005
"""In m/s per N of tension error."""
_FILTER_TIME_CONSTANT_S = 0.3
_SPEED_MARGIN = 1.02
"""The slowest robot needs this margin above the team's speed in order to steer."""
_CATCH_UP_TIME_S = 0.5


@dataclass
class BalanceState:
    """One robot's filters and estimates. The float fields are published by name."""

    rng: RngState
    max_speed: float
    time: float = 0.0
    force: float = 0.0
    cruise: float = 0.0
    """The team's speed, or 0 during the search."""
    behind: float = 0.0
    """The remaining distance to catch up with the robot that started first, in m."""
    angle: float = 0.0
    dither: float = 0.0
    felt_dither: float = 0.0
    """The dither after a low-pass filter that models the rope angle's lag."""
    dither_left: float = 0.0
    """The time until the next dither sample, in s."""
    side: float = 0.0
    """The correlation of the rope's rotation with the dither. It is positive on the left."""


def make_state(params: BalanceSettings, settings: ControllerSettings) -> BalanceState:
    """Start with no knowledge of the team."""
    return BalanceState(draw_initial_samples(settings).rng, settings.facts["max_speed"])


@kernel
def compute_speed(
    params: BalanceSettings, state: BalanceState, observation: Observation, dt: float
) -> float:
    """Return the speed command in m/s."""
    speed, force = 0.0, observation.force
    if state.time < _SLACK_REMOVAL_END_S:
        speed = params.least_speed * (1.0 + _compute_compliance(params, force))
    elif state.time < _TENSIONING_END_S:
        speed = _TENSIONING_GAIN * (params.listen_force - force)
    elif state.time >= _SEARCH_START_S and state.cruise == 0.0:
        _search_team_speed(params, state, force)
    state.force = _filter_low_pass(state.force, force, dt)
    if state.cruise > 0.0:
        speed = _compute_towing_speed(params, state, observation, dt)
    state.time += dt
    return min(max(speed, -state.max_speed), state.max_speed)


@inline_kernel
def _search_team_speed(params: BalanceSettings, state: BalanceState, force: float) -> None:
    index, elapsed = divmod(state.time - _SEARCH_START_S, params.rung_time)
    candidate = params.least_speed * params.rung_ratio**index
    is_own_maximum = candidate * params.rung_ratio * _SPEED_MARGIN > state.max_speed
    if is_own_maximum or abs(force - state.force) > params.stir_force:
        state.cruise, state.behind = candidate, candidate * elapsed


@inline_kernel
def _compute_towing_speed(
    params: BalanceSettings, state: BalanceState, observation: Observation, dt: float
) -> float:
    angle = _filter_low_pass(state.angle, observation.angle, dt)
    state.side += state.felt_dither * (angle - state.angle)
    state.angle = angle
    if state.dither_left <= 0.0:
        state.dither = 1.0 if draw_uniform(state.rng) < 0.5 else -1.0
        state.dither_left = params.dither_time
    state.dither_left -= dt
    state.felt_dither = _filter_low_pass(state.felt_dither, state.dither, dt / 2)

    steering = -params.steering * math.tanh(state.side / params.evidence) * angle
    steering = min(max(steering, -params.most_steering), params.most_steering)
    compliance = _compute_compliance(params, observation.force)
    speed = state.cruise * (1.0 + compliance + params.dither * state.dither + steering)
    catch_up_speed = min(state.behind / _CATCH_UP_TIME_S, max(state.max_speed - speed, 0.0))
    state.behind -= catch_up_speed * dt
    return speed + catch_up_speed


@inline_kernel
def _compute_compliance(params: BalanceSettings, force: float) -> float:
    """Return the relative speed change that moves the tension toward `tow_force`."""
    boost = _SLACK_BOOST_N * params.yielding if force < _SLACK_FORCE_N else 0.0
    return params.yielding * (params.tow_force - force) + boost


@inline_kernel
def _filter_low_pass(output: float, value: float, dt: float) -> float:
    return output + (value - output) * min(dt / _FILTER_TIME_CONSTANT_S, 1.0)


LAW = ControlLaw(compute_speed, make_state, keys=("balance",), gains=("balance",))
