"""The paper's Elman network, in the integer arithmetic of a microcontroller.

The 72 weights are one row of 12 for each of five hidden units (four walls, area, previous area,
five context units, bias), then one row of 6 for each of two outputs (five hidden units, bias).
"""

import numpy as np
from numpy.typing import NDArray

from ethobot_core.kernels.jit import inline_kernel
from rat_maze_ga.controllers import policy
from rat_maze_ga.controllers.policy import Observation, PolicyParams, PolicyState

STEP_S = policy.PAPER_STEP_S
HIDDEN_COUNT = 5
OUTPUT_COUNT = 2
_AREA_COLUMN, _PREVIOUS_AREA_COLUMN, _FIRST_CONTEXT_COLUMN = range(4, 7)
_BIAS_COLUMN = _FIRST_CONTEXT_COLUMN + HIDDEN_COUNT
_HIDDEN_ROW_SIZE = _BIAS_COLUMN + 1
_OUTPUT_ROW_SIZE = HIDDEN_COUNT + 1
_OUTPUT_OFFSET = HIDDEN_COUNT * _HIDDEN_ROW_SIZE
WEIGHT_COUNT = _OUTPUT_OFFSET + OUTPUT_COUNT * _OUTPUT_ROW_SIZE
_OPEN_MAZE_HIDDEN_COUNT = 4

WEIGHT_SCALE = 128
"""Weights are signed 8-bit fixed-point numbers, in which this value represents 1."""
ACTIVE_INPUT = 10
"""The input value of a detected wall and of a bias: the middle of the range of area numbers."""
MAX_ACTIVATION = 32_767
"""Linear units are unbounded, so they saturate at the range of a 16-bit integer."""


def get_gene_indices(has_walls: bool) -> NDArray[np.int64]:
    """Return the evolved weights' indices. The open maze's 48 are four units without biases."""
    if has_walls:
        return np.arange(WEIGHT_COUNT)
    units = np.arange(_OPEN_MAZE_HIDDEN_COUNT)
    hidden = _HIDDEN_ROW_SIZE * units[:, None] + np.arange(_FIRST_CONTEXT_COLUMN + len(units))
    outputs = _OUTPUT_OFFSET + _OUTPUT_ROW_SIZE * np.arange(OUTPUT_COUNT)[:, None] + units
    return np.append(hidden, outputs)


@inline_kernel
def step(params: PolicyParams, state: PolicyState, observation: Observation, dt: float) -> int:
    """Evaluate the linear hidden layer and the sign outputs, which are the two action bits."""
    weights = state.weights
    for unit in range(HIDDEN_COUNT):
        row, recurrent = unit * _HIDDEN_ROW_SIZE, 0.0
        for source in range(HIDDEN_COUNT):
            recurrent += weights[row + _FIRST_CONTEXT_COLUMN + source] * state.context[source]
        total = int(recurrent / WEIGHT_SCALE) + ACTIVE_INPUT * weights[row + _BIAS_COLUMN]
        for side in range(4):
            total += ACTIVE_INPUT * observation.walls[side] * weights[row + side]
        # Area inputs start at 1; otherwise a network without biases could not leave the centre.
        total += weights[row + _AREA_COLUMN] * (observation.area + 1)
        total += weights[row + _PREVIOUS_AREA_COLUMN] * (observation.previous + 1)
        state.hidden[unit] = min(max(total, -MAX_ACTIVATION), MAX_ACTIVATION)
    action = 0
    for output in range(OUTPUT_COUNT):
        row = _OUTPUT_OFFSET + output * _OUTPUT_ROW_SIZE
        total = WEIGHT_SCALE * ACTIVE_INPUT * weights[row + HIDDEN_COUNT]
        for unit in range(HIDDEN_COUNT):
            total += weights[row + unit] * state.hidden[unit]
        action = 2 * action + int(total > 0)
    for unit in range(HIDDEN_COUNT):
        state.context[unit] = state.hidden[unit]
    return action


LAW = policy.make_law(step, STEP_S)
