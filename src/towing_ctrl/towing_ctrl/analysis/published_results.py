"""Summary statistics of the authors' hardware trials under our metrics, 10 trials per team.

The data is ACSLaboratory/robot_towing_data_set, by Wilson, Buffin, Pratt and Berman.
"""

from typing import NamedTuple

from ethobot_core.types import Row
from towing_ctrl.analysis.metrics import PEAK, ROTATION, SPEED

LEARNER_TEAMS: tuple[tuple[float, ...], ...] = (
    (0.04, 0.12),
    (0.04, 0.08, 0.12),
    (0.04, 0.06, 0.09, 0.12),
)
STEPPING_SPEED = 0.08
STEPPING_MASS_PER_ROBOT = 0.5


class HardwareResult(NamedTuple):
    """Mean and standard deviation, in the units of each measure's label."""

    speed: tuple[float, float]
    rotation: tuple[float, float]
    peak: tuple[float, float]

    def format_cells(self) -> Row:
        """Format the values as table cells, keyed by the measures' labels."""
        measures = (SPEED, ROTATION, PEAK)
        return {m.label: f"{mean:g} ± {sd:g}" for m, (mean, sd) in zip(measures, self, strict=True)}


_HARDWARE_RESULTS: dict[tuple[str, tuple[float, ...]], HardwareResult] = {
    ("paper", (0.04, 0.12)): HardwareResult((3.69, 0.39), (16, 7), (26, 10)),
    ("paper", (0.04, 0.08, 0.12)): HardwareResult((4.11, 0.50), (18, 10), (30, 11)),
    ("paper", (0.04, 0.06, 0.09, 0.12)): HardwareResult((4.41, 0.42), (13, 10), (24, 14)),
    ("paper", (0.06, 0.12)): HardwareResult((4.82, 0.61), (17, 11), (29, 15)),
    ("paper", (0.06, 0.09, 0.12)): HardwareResult((5.13, 0.63), (14, 9), (26, 14)),
    ("paper", (0.06, 0.08, 0.10, 0.12)): HardwareResult((5.53, 0.49), (11, 5), (19, 8)),
    ("stepping", (STEPPING_SPEED,) * 2): HardwareResult((2.72, 0.90), (15, 6), (32, 9)),
    ("stepping", (STEPPING_SPEED,) * 3): HardwareResult((3.69, 0.18), (12, 4), (26, 6)),
    ("stepping", (STEPPING_SPEED,) * 4): HardwareResult((3.06, 0.26), (7, 2), (19, 5)),
}


def find_hardware_result(controller: str, max_speeds: tuple[float, ...]) -> HardwareResult | None:
    """Return the authors' result for this controller and team, or None if they did not run it."""
    return _HARDWARE_RESULTS.get((controller, tuple(sorted(max_speeds))))


def format_team(max_speeds: tuple[float, ...]) -> str:
    """Format a team's maximum speeds, as in `4, 12 cm/s`."""
    if len(max_speeds) > 8:
        return (
            f"{len(max_speeds)} robots, {100 * min(max_speeds):g} to {100 * max(max_speeds):g} cm/s"
        )
    return ", ".join(f"{100 * speed:g}" for speed in max_speeds) + " cm/s"
