"""The paper's reinforcement learner (section 4), as printed and as the authors' robots ran it."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ethobot_core.graph.controller import ControlLaw, ControllerSettings
from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.kernels.rng import RngState, draw_uniform
from ethobot_core.kernels.structured_arrays import make_zeros_field
from ethobot_core.types import Floats
from towing_ctrl.config import LearnerSettings
from towing_ctrl.controllers.initial_samples import draw_initial_samples
from towing_ctrl.simulation.sensors import COUNTS_PER_RADIAN, POT_CENTRE_COUNTS, Observation

SPEED_UP, SLOW_DOWN, NO_ACTION = 0, 1, -1

_INPUT_COUNT = 4
_LOGGED_ANGLE_SCALE = POT_CENTRE_COUNTS / COUNTS_PER_RADIAN
_MAX_INITIAL_WEIGHT = 0.1


@dataclass
class LearnerState:
    """One robot's network and its last decision. The float fields are published by name."""

    rng: RngState
    max_speed: float
    as_printed: bool
    speed: float
    weights: Floats
    inputs: Floats = make_zeros_field(_INPUT_COUNT)
    action: int = NO_ACTION
    reward: float = 0.0
    angle: float = 0.0
    angle_change: float = 0.0
    speed_change: float = 0.0
    waited: float = 0.0
    """The time since the last decision, in s."""


def make_state(
    params: LearnerSettings, settings: ControllerSettings, *, as_printed: bool
) -> LearnerState:
    """Start with small random weights. The paper does not give the initial weights."""
    samples, max_speed = draw_initial_samples(settings), settings.facts["max_speed"]
    weights = (2 * samples.weights.reshape(_INPUT_COUNT, 2) - 1) * _MAX_INITIAL_WEIGHT
    speed = min(params.start_speed, max_speed)
    return LearnerState(samples.rng, max_speed, as_printed, speed, weights)


@kernel
def compute_speed(
    params: LearnerSettings, state: LearnerState, observation: Observation, dt: float
) -> float:
    """Return the speed command in m/s, which changes once per `period`."""
    if state.waited > params.period - dt / 2:
        state.waited = 0.0
        _update_speed(params, state, observation)
    state.waited += dt
    return state.speed


@kernel
def _update_speed(params: LearnerSettings, state: LearnerState, observation: Observation) -> None:
    angle, angle_change = observation.angle, observation.angle - state.angle
    reward = _compute_reward(angle, angle_change, state.speed / state.max_speed)
    is_slack = observation.force < params.slack_force
    state.inputs[0] = np.sign(angle)
    state.inputs[1] = np.sign(angle_change)
    state.inputs[2] = np.sign(angle_change - state.angle_change)
    state.inputs[3] = np.sign(state.speed_change)
    if not (is_slack or params.frozen or state.action == NO_ACTION):
        _update_weights(params, state, reward - state.reward)
    state.angle, state.angle_change, state.reward = angle, angle_change, reward

    state.action = NO_ACTION if is_slack else _select_action(params, state)
    direction = 1.0 if is_slack or state.action == SPEED_UP else 0.0
    if state.action == SLOW_DOWN:
        direction = -1.0
    speed = state.speed + direction * _compute_speed_step(params, state, angle)
    speed = min(max(speed, 0.0 if state.as_printed else params.start_speed), state.max_speed)
    state.speed, state.speed_change = speed, speed - state.speed


@inline_kernel
def _select_action(params: LearnerSettings, state: LearnerState) -> int:
    """Eq. 4.1 with ε-greedy exploration.

    Unlike the printed rule, the logged robots also held their speed, and slowed down more often
    than they sped up. Their action frequencies match an exploration that always slows down.
    """
    if not state.as_printed and draw_uniform(state.rng) < params.hold:
        return NO_ACTION
    if draw_uniform(state.rng) < params.exploration:
        return SPEED_UP if state.as_printed and draw_uniform(state.rng) < 0.5 else SLOW_DOWN
    advantage = 0.0
    for i in range(_INPUT_COUNT):
        advantage += (state.weights[i, SPEED_UP] - state.weights[i, SLOW_DOWN]) * state.inputs[i]
    return SPEED_UP if advantage >= 0.0 else SLOW_DOWN


@inline_kernel
def _compute_speed_step(params: LearnerSettings, state: LearnerState, angle: float) -> float:
    """Eq. 4.2. The logged robots used the signed angle, divided by 775 counts instead of π."""
    scaled = abs(angle) / math.pi if state.as_printed else angle / _LOGGED_ANGLE_SCALE
    return params.angle_gain * scaled + params.speed_gain * (1.0 - state.speed / state.max_speed)


@inline_kernel
def _compute_reward(angle: float, angle_change: float, relative_speed: float) -> float:
    """Eq. 4.3."""
    if angle * angle_change <= 0.0:
        return 1.0 - abs(angle) / math.pi + relative_speed
    return -abs(angle) / math.pi


@inline_kernel
def _update_weights(params: LearnerSettings, state: LearnerState, reward_change: float) -> None:
    """Eqs. 4.4 and 4.5, for the previous action. As printed, they use the current inputs."""
    if abs(reward_change) >= params.threshold:
        r = np.sign(reward_change)
        for i in range(_INPUT_COUNT):
            decayed = (1.0 - params.forgetting_rate * r) * state.weights[i, state.action]
            state.weights[i, state.action] = decayed + params.learning_rate * r * state.inputs[i]


PAPER_LAW = ControlLaw(
    compute_speed, functools.partial(make_state, as_printed=False), ("learner",), gains=("learner",)
)
PRINTED_LAW = ControlLaw(
    compute_speed, functools.partial(make_state, as_printed=True), ("learner",), gains=("learner",)
)
