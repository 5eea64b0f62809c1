"""Representational similarity analysis (RSA) of two motions, and the reward of eq. 3."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ethobot_core.types import Floats
from rat_td.analysis.kinematics import SPEED_CHANNEL

_MIN_TICK_COUNT = 5
_MIN_DEVIATION = 1e-3  # A channel with a lower standard deviation counts as constant.


def compute_similarity_matrix(robot: Floats, real: Floats) -> Floats:
    """Figure 2: return Pearson's r of each robot channel (row) with each real channel (column).

    Both arguments are [..., tick, channel]. Ticks at which either speed is NaN are excluded. A
    constant or missing channel has r = 0.
    """
    is_valid = np.isfinite(robot[..., [SPEED_CHANNEL]] + real[..., [SPEED_CHANNEL]])
    count = is_valid.sum(axis=-2, keepdims=True)
    first, second = (_standardize_channels(values, is_valid, count) for values in (robot, real))
    return np.asarray(first.swapaxes(-1, -2) @ second / count.clip(1) * (count >= _MIN_TICK_COUNT))


def compute_reward(matrix: Floats, off_diagonal_weight: float) -> Floats:
    """Eq. 3: return the trace minus m times the sum of the absolute off-diagonal elements."""
    diagonal = np.diagonal(matrix, axis1=-2, axis2=-1)
    off_diagonal = np.abs(matrix).sum(axis=(-2, -1)) - np.abs(diagonal).sum(axis=-1)
    return np.asarray(diagonal.sum(axis=-1) - off_diagonal_weight * off_diagonal)


def _standardize_channels(
    values: Floats, is_valid: NDArray[np.bool_], count: NDArray[Any]
) -> Floats:
    is_valid = is_valid & np.isfinite(values)
    total = np.where(is_valid, values, 0.0).sum(axis=-2, keepdims=True)
    centred = np.where(is_valid, values - total / is_valid.sum(axis=-2, keepdims=True).clip(1), 0.0)
    deviation = np.sqrt((centred**2).sum(axis=-2, keepdims=True) / count.clip(1))
    return np.asarray(centred / np.where(deviation > _MIN_DEVIATION, deviation, np.inf))
