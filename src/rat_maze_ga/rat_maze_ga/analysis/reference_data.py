"""Summary statistics of a group of trials: the target of training, and the measure of fit."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ethobot_core.types import Floats
from rat_maze_ga.analysis.areas import CENTRE
from rat_maze_ga.analysis.transition_counts import COUNTS_SHAPE, STATISTIC_NAMES, compute_statistics
from rat_maze_ga.analysis.visits import Visits

MODELS_DIRECTORY = Path(__file__).parents[1] / "models"
MIN_SD = 1.0
MAX_LOOP_LENGTH = 30
"""The last bin of `loop_histogram` also holds all longer round trips."""


@dataclass(frozen=True)
class GroupSummary:
    """Aggregate statistics of the trials of animals or of a model. It holds no single trial."""

    trial_count: int
    duration: float
    has_walls: bool
    sd: Floats
    """The standard deviations of the nine statistics; 0 for a single trial."""
    counts: Floats
    """The mean transition counts per trial."""
    loop_histogram: Floats
    """The mean number of round trips from the centre per trial, indexed by their move count."""

    @property
    def mean(self) -> Floats:
        return compute_statistics(self.counts)

    @property
    def error_scale(self) -> Floats:
        return np.maximum(self.sd, MIN_SD)

    def compute_error(self, means: Floats) -> Floats:
        """Compute the RMS of `(means - mean) / error_scale` over the nine statistics."""
        return np.asarray(np.sqrt(np.mean(((means - self.mean) / self.error_scale) ** 2, axis=-1)))

    def compute_spread(self, other: "GroupSummary") -> float:
        """Compute the median of `other.sd / sd` over the statistics that vary in this group."""
        varies = self.sd > 0
        return float(np.median(other.sd[varies] / self.sd[varies])) if varies.any() else np.nan

    def scale_to_duration(self, duration: float) -> "GroupSummary":
        """Extrapolate linearly to trials of `duration` s."""
        factor = duration / self.duration
        scaled = {name: getattr(self, name) * factor for name in ("sd", "counts", "loop_histogram")}
        return replace(self, duration=duration, **scaled)

    def to_dict(self) -> dict[str, Any]:
        """Convert to the `animals` entry of a model file. Checkpoints depend on the key order."""
        arrays = {"sd": self.sd, "tally": self.counts, "loops": self.loop_histogram}
        header = {"count": self.trial_count, "duration": self.duration, "has_walls": self.has_walls}
        return header | {key: array.round(5).tolist() for key, array in arrays.items()}


def summarize_group(trials: Sequence[Visits]) -> GroupSummary:
    """Aggregate the visits of one or more trials."""
    counts = np.array([visits.count_transitions() for visits in trials])
    loops = np.concatenate([np.diff(np.flatnonzero(visits.areas == CENTRE)) for visits in trials])
    return GroupSummary(
        len(trials),
        round(float(np.mean([visits.times[-1] for visits in trials])), 3),
        trials[0].has_walls,
        compute_statistics(counts).std(axis=0, ddof=min(1, len(trials) - 1)),
        counts.mean(axis=0),
        np.bincount(loops.clip(max=MAX_LOOP_LENGTH), minlength=MAX_LOOP_LENGTH + 1) / len(trials),
    )


def parse_group(content: Mapping[str, Any]) -> GroupSummary:
    """Invert `GroupSummary.to_dict`. Invalid content raises KeyError, TypeError or ValueError."""
    shapes = {"sd": (len(STATISTIC_NAMES),), "tally": COUNTS_SHAPE, "loops": (MAX_LOOP_LENGTH + 1,)}
    arrays = [np.array(content[key], float).reshape(shape) for key, shape in shapes.items()]
    if not all(np.isfinite(array).all() and array.min() >= 0 for array in arrays):
        raise ValueError("sd, tally and loops must be finite and non-negative")
    return GroupSummary(
        int(content["count"]), float(content["duration"]), bool(content["has_walls"]), *arrays
    )


def load_shipped_rats(has_walls: bool) -> GroupSummary:
    """Load the summary of the four rats. Without walls, all their arms are scored as open."""
    content = json.loads((MODELS_DIRECTORY / "rats.json").read_text(encoding="utf-8"))
    return parse_group(content["standard" if has_walls else "open"])
