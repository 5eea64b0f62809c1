"""A recurrent network that samples its actions, with random traits for each individual.

The log odds of each exit against staying are the sum of three terms: a weight for the Markov
state, the individual's two traits, and three hidden units that encode recent actions. With zero
weights for the last two terms, it is the direction-aware Markov chain `markov`.
"""

import math

import numpy as np

from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.rng import draw_uniform
from rat_maze_ga.analysis.areas import AREAS_PER_ARM, CENTRE, CLOSED_ZONE, NO_INDEX, OPEN_ZONE
from rat_maze_ga.analysis.transition_counts import (
    AHEAD,
    BACK,
    EXIT_COUNT,
    FIRST_CENTRE_STATE,
    MARKOV_STATE,
    NEXT_STATE,
    SIDEWAYS,
    STATE_COUNT,
    STATE_ZONE,
)
from rat_maze_ga.controllers import policy
from rat_maze_ga.controllers.policy import TRAIT_COUNT, Observation, PolicyParams, PolicyState

STEP_S = 0.5
HIDDEN_COUNT = 3
INPUT_COUNT = 4
MOVE_TYPE_COUNT = 4
_HIDDEN_ROW_SIZE = INPUT_COUNT + HIDDEN_COUNT

TRAIT_OFFSET = STATE_COUNT * EXIT_COUNT
HIDDEN_OFFSET = TRAIT_OFFSET + TRAIT_COUNT * MOVE_TYPE_COUNT
OUTPUT_OFFSET = HIDDEN_OFFSET + HIDDEN_COUNT * _HIDDEN_ROW_SIZE
WEIGHT_COUNT = OUTPUT_OFFSET + EXIT_COUNT * HIDDEN_COUNT

MAX_LOG_ODDS = 8.0
"""Keeps the probability of every possible action above zero, so that no cycle persists."""

_INWARD_MOVE_TYPE = 2 * (STATE_ZONE[:, None] == CLOSED_ZONE) + 1
MOVE_TYPE = np.select(
    [NEXT_STATE == NO_INDEX, NEXT_STATE < FIRST_CENTRE_STATE],
    [NO_INDEX, NEXT_STATE // AREAS_PER_ARM],
    _INWARD_MOVE_TYPE,
)
"""Indexed by [state, exit]: 0 to 3 for (open, closed) x (outward, inward), or `NO_INDEX`."""


@inline_kernel
def step(params: PolicyParams, state: PolicyState, observation: Observation, dt: float) -> int:
    """Update the hidden units and sample the next action."""
    markov_state = MARKOV_STATE[params.has_walls, observation.area, observation.heading]
    inputs = (
        state.previous_action == policy.FORWARD,
        state.previous_action >= policy.GO_LEFT,
        STATE_ZONE[markov_state] == OPEN_ZONE,
        observation.area == CENTRE,
    )
    for unit in range(HIDDEN_COUNT):
        row, total = HIDDEN_OFFSET + unit * _HIDDEN_ROW_SIZE, 0.0
        for index in range(INPUT_COUNT):
            total += state.weights[row + index] * inputs[index]
        for source in range(HIDDEN_COUNT):
            total += state.weights[row + INPUT_COUNT + source] * state.context[source]
        state.hidden[unit] = total / (1.0 + abs(total))
    for unit in range(HIDDEN_COUNT):
        state.context[unit] = state.hidden[unit]
    state.previous_action = _sample_action(state, markov_state)
    return state.previous_action


@inline_kernel
def _sample_action(state: PolicyState, markov_state: int) -> int:
    ahead = _compute_odds(state, markov_state, AHEAD)
    back = _compute_odds(state, markov_state, BACK)
    sideways = _compute_odds(state, markov_state, SIDEWAYS)
    sample = draw_uniform(state.rng) * (1.0 + ahead + back + sideways)
    if sample < ahead:
        return policy.FORWARD
    if sample < ahead + back:
        return policy.GO_BACK
    if sample < ahead + back + sideways:
        return policy.GO_LEFT if sample < ahead + back + sideways / 2 else policy.GO_RIGHT
    return policy.STAY


@inline_kernel
def _compute_odds(state: PolicyState, markov_state: int, exit_index: int) -> float:
    move_type, weights = MOVE_TYPE[markov_state, exit_index], state.weights
    if move_type == NO_INDEX:
        return 0.0
    logit = weights[markov_state * EXIT_COUNT + exit_index]
    for trait in range(TRAIT_COUNT):
        logit += weights[TRAIT_OFFSET + trait * MOVE_TYPE_COUNT + move_type] * state.traits[trait]
    for unit in range(HIDDEN_COUNT):
        logit += weights[OUTPUT_OFFSET + exit_index * HIDDEN_COUNT + unit] * state.hidden[unit]
    return math.exp(min(max(logit, -MAX_LOG_ODDS), MAX_LOG_ODDS))


LAW = policy.make_law(step, STEP_S)
