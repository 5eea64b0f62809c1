"""The observations, state and actions of a policy, shared by the robot and the grid model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ethobot_core.graph.controller import ControlLaw, ControllerSettings, make_controller_settings
from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.rng import RngState, draw_uniform, make_rng
from ethobot_core.kernels.structured_arrays import make_zeros_field
from ethobot_core.types import Floats
from rat_maze_ga.config import MazeConfig

STAY, LEFT, RIGHT, FORWARD, GO_LEFT, GO_RIGHT, GO_BACK = ACTIONS = range(7)
"""The paper's four actions, then three that turn and advance to the next area."""
ACTION_QUARTER_TURNS = (0, 1, -1, 0, 1, -1, 2)
"""Anticlockwise."""
ACTION_ADVANCES = (False, False, False, True, True, True, True)
TURN_STEP_COUNT = 2
ACTION_STEP_COUNTS = (1, 1, 1, 1, *[1 + TURN_STEP_COUNT] * 3)
"""An action that advances does so in its last step."""

PAPER_STEP_S = 1.0
"""The decision period of the paper's network, and of a user's function."""
ROBOT_NUMBER = 1
MAX_HIDDEN_COUNT = 5
TRAIT_COUNT = 2


class Observation(NamedTuple):
    """A policy's input."""

    area: int
    previous: int
    """The area visited before `area`."""
    heading: int
    walls: tuple[bool, bool, bool, bool]
    """Whether there is a wall in front, to the left, behind and to the right."""


@dataclass(frozen=True)
class PolicyParams:
    """The constants of a built-in policy."""

    has_walls: int
    step_s: float


@dataclass
class PolicyState:
    """A built-in policy's memory. It includes the weights, which evolution overwrites."""

    rng: RngState
    weights: Floats
    hidden: Floats = make_zeros_field(MAX_HIDDEN_COUNT)
    context: Floats = make_zeros_field(MAX_HIDDEN_COUNT)
    """The hidden activations of the previous step."""
    traits: Floats = make_zeros_field(TRAIT_COUNT)
    """Random constants that make individuals differ."""
    previous_action: int = STAY


def make_law(step: Callable[..., int], step_s: float) -> ControlLaw:
    """Create the law of a policy whose kernel `step` chooses an action every `step_s` s."""
    return ControlLaw(step, _make_state, ("has_walls",), lambda walls: PolicyParams(walls, step_s))


def make_robot_settings(config: MazeConfig, weights: Floats | None) -> ControllerSettings:
    """Select the controller's settings. `weights` is None unless the controller is built in."""
    facts = {} if weights is None else {"weights": tuple(weights.tolist())}
    return make_controller_settings(config, ROBOT_NUMBER, facts, node_keys=("maze", "motion"))


def _make_state(params: PolicyParams, settings: ControllerSettings) -> PolicyState:
    state = PolicyState(
        make_rng(settings.seed, settings.robot), np.array(settings.facts["weights"])
    )
    draw_traits(state.rng, state.traits)
    return state


@kernel
def draw_traits(rng: RngState, traits: Floats) -> None:
    """Fill `traits` from a uniform distribution with mean 0 and standard deviation 1."""
    for index in range(TRAIT_COUNT):
        traits[index] = math.sqrt(3.0) * (2.0 * draw_uniform(rng) - 1.0)
