"""The random initial values of the built-in laws."""

from typing import NamedTuple

import numpy as np

from ethobot_core.graph.controller import ControllerSettings
from ethobot_core.kernels.rng import RngState, draw_uniform, make_rng
from ethobot_core.types import Floats

_WEIGHT_COUNT = 8


class InitialSamples(NamedTuple):
    """Uniform samples from [0, 1), and the robot's generator after drawing them."""

    weights: Floats
    phase: float
    rng: RngState


def draw_initial_samples(settings: ControllerSettings) -> InitialSamples:
    """Draw from the start of a robot's stream. A change of order changes every seeded result."""
    rng = make_rng(settings.seed, settings.robot)
    weights = np.array([draw_uniform(rng) for _ in range(_WEIGHT_COUNT)])
    return InitialSamples(weights, draw_uniform(rng), rng)
