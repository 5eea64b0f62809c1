"""A semi-Markov policy fitted to animals. Lengths are in body lengths, except in an `Action`.

Each decision draws candidates: a behaviour, given the current behaviour, its age and the partner's
features, and then a movement from that behaviour's distributions. A softmax over preferences for
the movement and for its end position, relative to the partner and the walls, selects one.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.rng import RngState, draw_normal_pair
from ethobot_core.kernels.structured_arrays import make_nan_field, make_zeros_field
from ethobot_core.messages import YAW, X, Y
from ethobot_core.types import Floats
from rat_td import robot_description
from rat_td.controllers import behaviours
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT, Action, Behaviour, Movement, Observation
from rat_td.robot_description import BODY_LENGTH, J3, J6, normalize_angle

DECISION_PERIOD = 0.5  # s
AGE_COUNT = 6
"""A bout's persistence is fitted for each of its first five decisions, and once for the rest."""
FEATURE_COUNT = 6
SPEED, TURN_RATE, BEND, WALL_DISTANCE, PARTNER_DISTANCE = range(5)
MOVEMENT_SIZE = 3  # speed, turn rate and bend
POSTURE_SIZE = 4
HIP_PITCH, BACK_PITCH, HEAD_YAW, HEAD_PITCH = range(POSTURE_SIZE)
Z_SCORES = np.linspace(-3, 3, 25)
"""A distribution is stored as its quantiles at these standard normal scores."""
KNOT_COUNT, BEARING_KNOT_COUNT = 9, 5

_CANDIDATE_COUNT = 12
_WALL_PENALTY = 30.0  # log-odds per body length outside the axle bounds
_MIN_TURNING_RATE = 0.75  # rad/s

PlanarPose = tuple[float, float, float]
"""x and y in body lengths, and the heading in rad."""
HEADING = 2


@dataclass(frozen=True)
class ImitationModel:
    """The fitted parameters. The field names are keys of `model.json`."""

    transitions: Floats = make_zeros_field(BEHAVIOUR_COUNT, BEHAVIOUR_COUNT)
    """Logits as [current behaviour, next behaviour]."""
    persistence: Floats = make_zeros_field(BEHAVIOUR_COUNT, AGE_COUNT)
    """Added to the logit of continuing a behaviour, by the age of the bout."""
    cue_means: Floats = make_zeros_field(FEATURE_COUNT)
    cue_weights: Floats = make_zeros_field(FEATURE_COUNT, BEHAVIOUR_COUNT)
    """Logit weights of the partner features, after `cue_means` is subtracted."""
    quantiles: Floats = make_zeros_field(BEHAVIOUR_COUNT, MOVEMENT_SIZE, len(Z_SCORES))
    carry_over: Floats = make_zeros_field(BEHAVIOUR_COUNT, MOVEMENT_SIZE, MOVEMENT_SIZE)
    """The z-scores of speed, turn rate and bend are `carry_over @ previous + spread @ noise`."""
    spread: Floats = make_zeros_field(BEHAVIOUR_COUNT, MOVEMENT_SIZE, MOVEMENT_SIZE)
    posture_quantiles: Floats = make_zeros_field(POSTURE_SIZE, len(Z_SCORES))
    knots: Floats = make_zeros_field(PARTNER_DISTANCE + 1, KNOT_COUNT)
    """Breakpoints of the piecewise linear preferences."""
    preferences: Floats = make_zeros_field(WALL_DISTANCE + 1, KNOT_COUNT)
    """Log-odds of a movement by its speed, |turn rate|, |bend| and final wall distance."""
    layout_preferences: Floats = make_zeros_field(KNOT_COUNT, BEARING_KNOT_COUNT)
    """Log-odds of a movement by the partner's final distance and |bearing|."""


@dataclass(frozen=True)
class ImitationParams:
    """The fitted model, and whether the partner is hidden from the policy."""

    model: ImitationModel
    is_blind: bool


@dataclass
class ImitationState:
    """One robot's state between ticks."""

    axle_bounds: Floats
    rng: RngState
    action: Action = field(default_factory=Action)
    bout_age: int = 0
    movement_z_scores: Floats = make_zeros_field(MOVEMENT_SIZE)
    posture_z_scores: Floats = make_zeros_field(POSTURE_SIZE)
    previous_partner: Floats = make_nan_field(3)


@kernel
def compute_action(
    params: ImitationParams, state: ImitationState, observation: Observation, dt: float
) -> tuple[float, ...]:
    """Advance the current movement by `dt` seconds, and select the next one when it ends."""
    _, pose, joints, partner_pose = observation
    is_due = behaviours.advance_action(state.action, dt)
    if is_due and not math.isnan(pose[X] + pose[Y] + pose[YAW] + joints.sum()):
        heading = pose[YAW] + robot_description.HEADING_PER_BODY_YAW * joints[J3]
        heading += robot_description.HEADING_PER_HEAD_YAW * joints[J6]
        own = pose[X] / BODY_LENGTH, pose[Y] / BODY_LENGTH, heading
        partner = partner_pose[X] / BODY_LENGTH, partner_pose[Y] / BODY_LENGTH, partner_pose[YAW]
        if params.is_blind:
            partner = math.nan, math.nan, math.nan
        _select_action(params.model, state, own, partner)
    return behaviours.flatten_action(state.action)


@kernel
def compute_partner_features(
    own: PlanarPose, partner: PlanarPose, previous_partner: PlanarPose
) -> tuple[float, ...]:
    """Encode the partner's relative pose and its motion since the last decision; NaN if unknown."""
    dx, dy = partner[X] - own[X], partner[Y] - own[Y]
    distance, direction = math.hypot(dx, dy), math.atan2(dy, dx)
    proximity = math.exp(-distance * distance)
    step_x, step_y = partner[X] - previous_partner[X], partner[Y] - previous_partner[Y]
    rotation = normalize_angle(partner[HEADING] - previous_partner[HEADING])
    approach = -(step_x * math.cos(direction) + step_y * math.sin(direction)) / DECISION_PERIOD
    return (
        proximity,
        proximity * math.cos(direction - own[HEADING]),
        -proximity * math.cos(direction - partner[HEADING]),
        math.tanh(2 * math.hypot(step_x, step_y) / DECISION_PERIOD),
        math.tanh(abs(rotation) / DECISION_PERIOD),
        proximity * math.tanh(2 * approach),
    )


@kernel
def _select_action(
    model: ImitationModel, state: ImitationState, own: PlanarPose, partner: PlanarPose
) -> None:
    weights = _compute_behaviour_weights(model, state, own, partner)
    candidates = np.empty(_CANDIDATE_COUNT, np.int64)
    z_scores = np.empty((_CANDIDATE_COUNT, MOVEMENT_SIZE))
    movements = np.empty((_CANDIDATE_COUNT, MOVEMENT_SIZE))
    log_odds = np.empty(_CANDIDATE_COUNT)
    for index in range(_CANDIDATE_COUNT):
        behaviour = candidates[index] = behaviours.draw_index(weights, state.rng)
        noise = (*draw_normal_pair(state.rng), draw_normal_pair(state.rng)[0])
        for row in range(MOVEMENT_SIZE):
            z = 0.0
            for column in range(MOVEMENT_SIZE):
                z += model.carry_over[behaviour, row, column] * state.movement_z_scores[column]
                z += model.spread[behaviour, row, column] * noise[column]
            z_scores[index, row] = z
            movements[index, row] = _get_quantile(model.quantiles[behaviour, row], z)
        log_odds[index] = _score_movement(model, state.axle_bounds, own, partner, movements[index])
    selected = behaviours.draw_softmax(log_odds, 1.0, state.rng)
    is_continued = candidates[selected] == state.action.behaviour
    state.bout_age = min(state.bout_age + 1, AGE_COUNT - 1) if is_continued else 0
    for row in range(MOVEMENT_SIZE):
        state.movement_z_scores[row] = min(max(z_scores[selected, row], Z_SCORES[0]), Z_SCORES[-1])
    _start_action(model, state, candidates[selected], movements[selected])


@kernel
def _compute_behaviour_weights(
    model: ImitationModel, state: ImitationState, own: PlanarPose, partner: PlanarPose
) -> Floats:
    """Return unnormalized probabilities of the next behaviour. A NaN feature takes its mean."""
    current, previous = int(state.action.behaviour), state.previous_partner
    features = compute_partner_features(own, partner, (previous[X], previous[Y], previous[HEADING]))
    previous[X], previous[Y], previous[HEADING] = partner
    logits: Floats = model.transitions[current].copy()
    logits[current] += model.persistence[current, state.bout_age]
    for behaviour in range(BEHAVIOUR_COUNT):
        for index in range(FEATURE_COUNT):
            if not math.isnan(features[index]):
                deviation = features[index] - model.cue_means[index]
                logits[behaviour] += model.cue_weights[index, behaviour] * deviation
        logits[behaviour] = math.exp(logits[behaviour])
    return logits


@kernel
def _score_movement(
    model: ImitationModel, bounds: Floats, own: PlanarPose, partner: PlanarPose, movement: Floats
) -> float:
    """Return the log-odds of a movement, from its parameters and its predicted end pose."""
    distance, rotation = movement[SPEED] * DECISION_PERIOD, movement[TURN_RATE] * DECISION_PERIOD
    course = own[HEADING] + rotation / 2
    x, y = own[X] + distance * math.cos(course), own[Y] + distance * math.sin(course)
    wall_distance = min(bounds[X] - abs(x), bounds[Y] - abs(y))
    log_odds = _WALL_PENALTY * min(wall_distance, 0.0)
    values = movement[SPEED], abs(movement[TURN_RATE]), abs(movement[BEND]), wall_distance
    for row in range(len(values)):
        log_odds += _interpolate(model.preferences[row], _find_index(model.knots[row], values[row]))
    dx, dy = partner[X] - x, partner[Y] - y
    if math.isnan(dx + dy):
        return log_odds
    bearing = normalize_angle(math.atan2(dy, dx) - own[HEADING] - rotation)
    bearing_index = abs(bearing) / math.pi * (BEARING_KNOT_COUNT - 1)
    distance_index = _find_index(model.knots[PARTNER_DISTANCE], math.hypot(dx, dy))
    row = min(int(distance_index), KNOT_COUNT - 2)
    near = _interpolate(model.layout_preferences[row], bearing_index)
    far = _interpolate(model.layout_preferences[row + 1], bearing_index)
    return log_odds + near + (distance_index - row) * (far - near)


@kernel
def _start_action(
    model: ImitationModel, state: ImitationState, behaviour: int, values: Floats
) -> None:
    """Set `state.action` from the speed, turn rate and bend in `values`, and draw a posture."""
    action, z_scores, quantiles = state.action, state.posture_z_scores, model.posture_quantiles
    movement = behaviours.draw_index(behaviours.MOVEMENT_PROBABILITIES[behaviour], state.rng)
    if behaviour in (Behaviour.WALKING.value, Behaviour.TROTTING.value):
        is_turning = abs(values[TURN_RATE]) > _MIN_TURNING_RATE
        movement = Movement.TURNING.value if is_turning else Movement.GOING_STRAIGHT.value
    behaviours.start_movement(action, behaviour, movement, 1.0, DECISION_PERIOD)
    # Postures come from separate recordings, so they are given the autocorrelation of the bend.
    rho = min(max(model.carry_over[behaviour, BEND, BEND], 0.0), 1.0)
    for angle in range(POSTURE_SIZE):
        noise = draw_normal_pair(state.rng)[0]
        z_scores[angle] = rho * z_scores[angle] + math.sqrt(1 - rho * rho) * noise
    action.speed, action.turn_rate = values[SPEED] * BODY_LENGTH, values[TURN_RATE]
    action.head_yaw = _get_quantile(quantiles[HEAD_YAW], z_scores[HEAD_YAW])
    body_bend = values[BEND] - robot_description.BEND_PER_HEAD_YAW * action.head_yaw
    action.body_yaw = body_bend / robot_description.BEND_PER_BODY_YAW
    if behaviour != Behaviour.GROOMING:  # Grooming keeps its fixed pitch angles.
        action.hip_pitch = _get_quantile(quantiles[HIP_PITCH], z_scores[HIP_PITCH])
        action.back_pitch = _get_quantile(quantiles[BACK_PITCH], z_scores[BACK_PITCH])
        action.head_pitch = _get_quantile(quantiles[HEAD_PITCH], z_scores[HEAD_PITCH])
    if behaviour == Behaviour.EXPLORING:
        # The change of posture is the movement; an added oscillation would count it twice.
        action.amplitude = 0.0
    elif behaviour == Behaviour.SNIFFING and action.head_pitch < -action.amplitude / 2:
        action.amplitude = -action.amplitude  # A lowered head oscillates upward.


@kernel
def _get_quantile(quantiles: Floats, z_score: float) -> float:
    low, high = Z_SCORES[0], Z_SCORES[-1]
    fraction = (min(max(z_score, low), high) - low) / (high - low)
    return _interpolate(quantiles, fraction * (len(quantiles) - 1))


@kernel
def _interpolate(table: Floats, fractional_index: float) -> float:
    index = min(int(fractional_index), len(table) - 2)
    return float(table[index] + (fractional_index - index) * (table[index + 1] - table[index]))


@kernel
def _find_index(knots: Floats, value: float) -> float:
    """Return the fractional index of `value` in increasing `knots`, clamped to their range."""
    if not value > knots[0]:
        return 0.0
    for index in range(1, len(knots)):
        if value < knots[index]:
            return float(index - (knots[index] - value) / (knots[index] - knots[index - 1]))
    return len(knots) - 1.0
