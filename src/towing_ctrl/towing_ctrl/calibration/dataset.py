"""Reading the authors' trials that have both a camera file and a log of each robot."""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ethobot_core.experiment import AnalysisRequest
from ethobot_core.experiment.tracks import Track
from ethobot_core.experiment.trial import Trial
from ethobot_core.tables import read_table
from ethobot_core.types import Floats
from towing_ctrl.analysis.metrics import get_robot_bodies
from towing_ctrl.analysis.published_results import STEPPING_MASS_PER_ROBOT
from towing_ctrl.analysis.readers import read_camera_file
from towing_ctrl.config import TowingConfig
from towing_ctrl.simulation.sensors import FULL_SCALE_COUNTS

_COLUMNS = {name: (name,) for name in ("velocity", "time", "force", "potentiometer")}
_MAX_SPEED = 0.15
_CANDIDATE_DELAYS_S = np.arange(2.0, 4.0, 0.05)
_ALIGNMENT_END_S = 15.0


@dataclass(frozen=True)
class RobotLog:
    """One robot's log."""

    time: Floats
    speed: Floats
    """The commanded speed in m/s."""
    force_counts: Floats
    pot_counts: Floats

    def sample_speed(self, time: Floats) -> Floats:
        """Return the speed of the row nearest to each time, or 0 outside the log."""
        nearest = np.searchsorted((self.time[1:] + self.time[:-1]) / 2, time)
        return np.where((time < self.time[0]) | (time > self.time[-1]), 0.0, self.speed[nearest])


@dataclass(frozen=True)
class LoggedTrial:
    """A trial's camera data, with its robots' tracks and logs from left to right."""

    number: int
    is_stepping: bool
    measured: Trial[TowingConfig]
    robots: tuple[Track, ...]
    logs: tuple[RobotLog, ...]
    """On the camera's clock."""

    @property
    def config(self) -> TowingConfig:
        """The config that simulates this trial's rig."""
        count = len(self.logs)
        mass = STEPPING_MASS_PER_ROBOT * count if self.is_stepping else None
        return TowingConfig(max_speeds=(_MAX_SPEED,) * count, places="listed", load_mass=mass)


def read_logged_trials(directory: Path) -> Iterator[LoggedTrial]:
    """Read a directory with the authors' layout of `OHCData` and `RobotData`."""
    defaults = TowingConfig()
    for camera_file in sorted((directory / "OHCData").rglob("experiment*.csv")):
        number = int(re.findall(r"\d+", camera_file.name)[0])
        log_directory = (
            directory / "RobotData" / camera_file.parent.relative_to(directory / "OHCData")
        )
        prefix = f"experiment{number}"
        names = (
            camera_file.name.replace(prefix, f"{prefix}Bot{tag:02}") for tag in defaults.robot_tags
        )
        files = [log_directory / name for name in names if (log_directory / name).exists()]
        if not files:
            continue
        measured = read_camera_file(camera_file, AnalysisRequest(defaults, frozenset()))
        tracks = [measured.tracks.of(body) for body in get_robot_bodies(measured)]
        pairs = sorted(zip(tracks, files, strict=True), key=lambda pair: -pair[0].y[:30].mean())
        logs = tuple(_align_to_camera_clock(read_log(file), track) for track, file in pairs)
        robots = tuple(track for track, _ in pairs)
        yield LoggedTrial(number, "Stepping" in camera_file.name, measured, robots, logs)


def read_log(path: Path) -> RobotLog:
    """Read a log, dropping the rows that the radio link corrupted."""
    table = read_table(path, _COLUMNS)
    speed, time, force, pot = (table.parse_numbers(name) for name in _COLUMNS)
    speed, time = np.abs(speed) / 100, time / 1000
    is_valid = (speed <= _MAX_SPEED) & (force <= FULL_SCALE_COUNTS) & (pot <= FULL_SCALE_COUNTS)
    median_time = np.median(
        np.lib.stride_tricks.sliding_window_view(np.pad(time, 2, "edge"), 5), axis=1
    )
    is_valid &= time == median_time
    return RobotLog(time[is_valid], speed[is_valid], force[is_valid], pot[is_valid])


def _align_to_camera_clock(log: RobotLog, track: Track) -> RobotLog:
    """Shift a log by the delay at which its initial speeds best match the camera's."""
    time = np.arange(track.time[0], _ALIGNMENT_END_S, 0.25)
    measured = np.diff(np.interp(time, track.time, track.x)) / 0.25
    commanded = log.sample_speed(time[:-1] + 0.125 - _CANDIDATE_DELAYS_S[:, None])
    delay = _CANDIDATE_DELAYS_S[np.argmin(np.abs(commanded - measured).sum(axis=1))]
    return dataclasses.replace(log, time=log.time + delay)
