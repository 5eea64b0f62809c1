"""A random generator whose state fits in a record, so nodes and compiled loops draw alike.

The algorithm is SplitMix64 (Steele, Lea and Flood, 2014), seeded through NumPy's SeedSequence.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ethobot_core.kernels.jit import inline_kernel

RngState: TypeAlias = NDArray[np.uint64]

PLANT_STREAM = 0
"""The plant's stream number. A robot uses its own number, from 1."""

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def make_rng(seed: int, stream: int) -> RngState:
    """Create the state of one independent stream of the trial with this seed."""
    return np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64).astype(np.uint64)


@inline_kernel
def draw_uniform(rng: RngState) -> float:
    """Draw a sample from [0, 1)."""
    rng[0] += _INCREMENT
    bits = rng[0]
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    bits ^= bits >> np.uint64(31)
    return float(bits >> np.uint64(11)) * 2.0**-53


@inline_kernel
def draw_normal_pair(rng: RngState) -> tuple[float, float]:
    """Draw two independent standard normal samples, by Marsaglia's polar method."""
    while True:
        u = 2.0 * draw_uniform(rng) - 1.0
        v = 2.0 * draw_uniform(rng) - 1.0
        square = u * u + v * v
        if 0.0 < square < 1.0:
            scale = math.sqrt(-2.0 * math.log(square) / square)
            return u * scale, v * scale
