"""What an experiment may add to the learning environments that derive from its graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ethobot_core.config import AnyConfig
from ethobot_core.types import Floats


class Transition(NamedTuple):
    """One step, as a reward function receives it. Each array's first axis is the environment."""

    before: Mapping[str, Floats]
    """By topic, [env, value]: everything that the simulator published, sensed by a robot or not."""
    after: Mapping[str, Floats]
    actions: Floats
    """[env, robot, value], before the guard."""
    dt: float
    """The control period in s."""
    remaining_s: Floats
    """The unused part of `duration` if this step terminated the episode, and otherwise 0."""
    has_failed: NDArray[np.bool_]
    """Whether the guard stopped the robots, or the plant diverged."""


Reward = Callable[[Transition], ArrayLike]
"""Returns the team's reward as [env], or each robot's as [env, robot]."""


@dataclass(frozen=True)
class VectorPlant(Generic[AnyConfig]):
    """A plant's kernels. Their `state` stacks the results of `make_state`, one row per trial."""

    make_state: Callable[[AnyConfig], tuple[Any, ...]]
    """Returns one trial's initial state, as records or arrays whose types no seed changes."""
    advance: Callable[..., None]
    """`advance(state, commands, trials, dt)` simulates a tick of the rows `trials`, under
    `commands[trial, robot, value]`."""
    sense: Callable[..., bool]
    """`sense(state, trial, signals)` fills `signals[trial]` with the outputs of the graph's plant
    and then of its other nodes, and returns whether the task has ended."""
    is_graph_seeded: bool = False
    """Whether the seed changes the guard's rules or a robot's facts."""


@dataclass(frozen=True)
class Learning(Generic[AnyConfig]):
    """The learning interface of an experiment whose graph accepts `controller=external`."""

    reward: Reward
    vector_plant: VectorPlant[AnyConfig] | None = None


def compute_survival_reward(transition: Transition) -> Floats:
    """Return the control period in s, or 0 on a failure. The default without `Learning`."""
    return np.where(transition.has_failed, 0.0, transition.dt)
