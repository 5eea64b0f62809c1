"""The paper's two explanations of why larger ant teams tow more slowly (section 3)."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ethobot_core.errors import InputError
from ethobot_core.tables import read_table
from ethobot_core.types import Floats
from towing_ctrl.config import AntSettings

MAX_TEAM_SIZE = 100

_SPEED_UNITS = {"m/s": 1.0, "cm/s": 0.01, "mm/s": 0.001}
_TRUNCATION_MARGIN = 1.05
_INTEGRATION_RANGE_SD = 8.0


class AntSpeeds(NamedTuple):
    """A user's measurements. Speeds are in m/s."""

    team_size: Floats
    speed: Floats


def compute_order_statistic(ants: AntSettings, rank: int, team_size: int) -> tuple[float, float]:
    """Return the mean and sd of the speed of a team's `rank`-th slowest ant, in m/s.

    Eqs. 3.1 to 3.4, with the coefficient n! / ((r - 1)! (n - r)!) that the paper misprints.
    """
    low = max(0.0, min(ants.mean, ants.top) - _INTEGRATION_RANGE_SD * ants.sd)
    high = min(ants.top, ants.mean + _INTEGRATION_RANGE_SD * ants.sd)
    nodes, weights = special.roots_legendre(400)
    speed = low + (high - low) * (nodes + 1) / 2
    cdf_low, cdf_high = special.ndtr((np.array([0.0, ants.top]) - ants.mean) / ants.sd)
    if cdf_high - cdf_low < 1e-9:
        raise InputError(
            f"ants.top={ants.top} m/s truncates the whole distribution "
            f"(ants.mean={ants.mean}, ants.sd={ants.sd}); increase ants.top"
        )
    z = (speed - ants.mean) / ants.sd
    cdf = (special.ndtr(z) - cdf_low) / (cdf_high - cdf_low)
    density = np.exp(-z * z / 2) / (ants.sd * math.sqrt(2 * math.pi) * (cdf_high - cdf_low))
    coefficient = rank * math.comb(team_size, rank)
    rank_density = coefficient * (1 - cdf) ** (team_size - rank) * cdf ** (rank - 1) * density
    probability = rank_density * weights * (high - low) / 2
    mean = float(probability @ speed)
    return mean, math.sqrt(probability @ (speed - mean) ** 2)


def fit_single_ants(ants: AntSettings, speeds: Floats) -> AntSettings:
    """Fit a normal distribution, truncated slightly above the maximum speed, as the paper does."""
    if len(speeds) < 2 or np.ptp(speeds) == 0:
        raise InputError(f"{ants.file}: the fit needs two or more different speeds of single ants")
    mean, sd, top = speeds.mean(), speeds.std(ddof=1), _TRUNCATION_MARGIN * speeds.max()
    return dataclasses.replace(ants, mean=float(mean), sd=float(sd), top=float(top))


def read_ants(ants: AntSettings) -> tuple[AntSettings, AntSpeeds | None]:
    """Return the model's constants, fitted to `ants.file` if it is set, and that file's speeds."""
    if ants.file is None:
        return ants, None
    size_headings = ("team_size", "group_size", "team", "ants", "n_ants", "number_of_ants", "n")
    columns = {"speed": ("speed", "velocity"), "team_size": size_headings}
    table = read_table(ants.file, columns, optional=("team_size",))
    speed = table.parse_numbers("speed") * table.get_unit_factor(
        "speed", _SPEED_UNITS, _SPEED_UNITS["cm/s"]
    )
    size = (
        table.parse_numbers("team_size") if "team_size" in table.headings else np.ones(len(speed))
    )
    if (speed < 0).any():
        raise table.make_cell_error(int(np.argmax(speed < 0)), "speed", "is negative")
    if not (is_valid := np.isin(size, range(1, MAX_TEAM_SIZE + 1))).all():
        raise table.make_cell_error(
            int(np.argmin(is_valid)), "team_size", f"is not from 1 to {MAX_TEAM_SIZE}"
        )
    measured = AntSpeeds(size[np.isfinite(speed)], speed[np.isfinite(speed)])
    return fit_single_ants(ants, measured.speed[measured.team_size == 1]), measured


def compute_intermittent_speed(
    free_speed: float, drag: float, team_size: int, gain: float, duty: float = 1.0
) -> float:
    """Return the load's steady speed in m/s, if each member pulls for a time fraction `duty`.

    Eq. 3.11, which is eq. 3.9 for a duty of 1. `drag` is μmg in N, and `gain` is K of eq. 3.6, in
    N per m/s. A team that cannot overcome the friction stands still.
    """
    return max(0.0, free_speed - drag / (duty * team_size * gain))
