"""The metrics of a simulated or recorded cable trial."""

import math
from typing import NamedTuple

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment import Measure
from ethobot_core.experiment.quality import TrackLimits
from ethobot_core.experiment.trial import Trial
from ethobot_core.kernels.jit import kernel
from ethobot_core.types import Floats, Row
from gfs_cable.channels import CONSTRAINTS, EFFECTOR, GROUND_TRUTH, TARGET
from gfs_cable.config import CableConfig

COST = Measure("cost", "Cost (m s)")
ARRIVAL = Measure("arrival_s", "Arrival time (s)")
FINAL_ERROR = Measure("final_error_m", "Final error (mm)", 1000)
ARRIVED = Measure("arrived", "Arrived (%)", 100)
HELD = Measure("held", "Held (%)", 100)
MEASURES = (COST, ARRIVAL, FINAL_ERROR, ARRIVED, HELD)

TARGET_RADIUS_M = 0.02
PENALTY = 50.0
"""P in eq. 10: the cost of each second by which a trial ends early."""
FINAL_WINDOW_S = 2.0

_MAX_SPEED, _POSITION_TOLERANCE_M = 5.0, 0.04
_END_TOLERANCE_S = 0.25
"""A free-running recording may end this much early and still count as complete."""


class Trajectory(NamedTuple):
    """The time in s and the (x, y) of the effector and the target in m, one row per sample."""

    time: Floats
    effector: Floats
    target: Floats

    @property
    def distance(self) -> Floats:
        """The distance from the effector to the target, in m."""
        x, y = (self.effector - self.target).T
        return np.asarray(np.sqrt(x * x + y * y))


def get_track_limits(trial: Trial[CableConfig]) -> dict[str, TrackLimits]:
    """Return the effector's limits. A simulation is scored on its true positions instead."""
    is_scored = GROUND_TRUTH.topic not in trial.signals
    return {EFFECTOR: TrackLimits(_MAX_SPEED, _POSITION_TOLERANCE_M)} if is_scored else {}


def score_trial(trial: Trial[CableConfig]) -> Row:
    """Return a trial's metrics. One that ended early incurs eq. 10's penalty and has not held."""
    config, trajectory = trial.config, read_trajectory(trial)
    time, distance = trajectory.time, trajectory.distance
    integral, final_error = integrate_distance(time, distance, FINAL_WINDOW_S)
    violation = _find_violated_constraint(trial)
    remaining_s = max(config.duration - time[-1], 0.0) if trial.is_key_known("duration") else 0.0
    is_complete = violation is None and remaining_s <= _END_TOLERANCE_S
    arrival_times = time[distance <= TARGET_RADIUS_M]
    is_team_known = trial.is_key_known("robots") or trial.is_key_known("anchors")
    topology = "given" if config.anchors else config.topology
    return {
        "robots": config.team_size if is_team_known else None,
        "topology": topology if trial.is_key_known("topology") or config.anchors else None,
        ARRIVED.column: len(arrival_times) > 0,
        ARRIVAL.column: float(arrival_times[0]) if len(arrival_times) else math.nan,
        COST.column: integral + (0.0 if is_complete else PENALTY * float(remaining_s)),
        FINAL_ERROR.column: final_error,
        HELD.column: bool(is_complete and final_error < TARGET_RADIUS_M),
        "broken_constraint": violation,
    }


def read_trajectory(trial: Trial[CableConfig]) -> Trajectory:
    """Return the simulator's true positions if they were recorded, or else the tracked ones."""
    if (truth := trial.signals.get(GROUND_TRUTH.topic)) is not None and len(truth.time):
        time, effector = truth.time, truth.values[:, :2]
    else:
        track = trial.tracks.of(EFFECTOR).drop_missing()
        time, effector = track.time, np.column_stack([track.x, track.y])
    if len(time) < 2:
        raise InputError(f"scoring requires at least 2 effector poses, got {len(time)}")
    elapsed = time - time[0]
    if TARGET in trial.tracks.bodies and len(track := trial.tracks.of(TARGET).drop_missing()):
        latest = np.maximum(np.searchsorted(track.time, time, "right") - 1, 0)
        return Trajectory(elapsed, effector, np.column_stack([track.x[latest], track.y[latest]]))
    if not trial.is_key_known("target"):
        raise InputError("the recording has no target; specify it with --set target=[X,Y]")
    center = trial.config.make_scenario().target
    return Trajectory(elapsed, effector, trial.config.circle.compute_path(center, elapsed))


def _find_violated_constraint(trial: Trial[CableConfig]) -> str | None:
    truth = trial.signals.get(GROUND_TRUTH.topic)
    if truth is None or not len(truth.time):
        return None
    peaks = dict(zip(GROUND_TRUTH.codec.names, truth.values[-1], strict=True))
    limits = trial.config.limits
    return next((name for name in CONSTRAINTS if peaks[name] >= getattr(limits, name)), None)


@kernel
def integrate_distance(time: Floats, distance: Floats, window_s: float) -> tuple[float, float]:
    """Return the integral of eq. 10 in m s, and the mean distance over the last `window_s`."""
    integral = window_sum = window_count = 0.0
    for row in range(len(time)):
        if row > 0:
            integral += (time[row] - time[row - 1]) * (distance[row] + distance[row - 1]) / 2
        if time[row] >= time[-1] - window_s - 1e-9:
            window_sum, window_count = window_sum + distance[row], window_count + 1
    return integral, window_sum / window_count
