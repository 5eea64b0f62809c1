"""Recompute a bag's poses from its images, with a different tracker calibration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ethobot_core.analysis.bag_trial import screen_trial
from ethobot_core.bags import Bag
from ethobot_core.bags.signals import read_channels, shift_to_bag_clock
from ethobot_core.config import Config
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.experiment.tracks import wrap_angle
from ethobot_core.experiment.trial import make_trial_from_signals
from ethobot_core.findings import Section, Table
from ethobot_core.io.csv_writer import write_columns
from ethobot_core.output_directory import INPUTS_DIRECTORY, OutputDirectory
from ethobot_core.types import Row, Signal
from tag_tracker.config import read_config, write_setup
from tag_tracker.pipeline import track_bag


class BagRetracker:
    """Tracks a bag's images with the recording's tracker config; the file arguments override it."""

    def __init__(
        self,
        bag: Bag,
        recording_directory: Path | None,
        tracker_file: Path | None,
        camera_file: Path | None,
        arena_file: Path | None,
    ) -> None:
        if tracker_file is None and recording_directory is not None:
            tracker_file = next(recording_directory.rglob("tracker.yaml"), None)
        if tracker_file is None:
            raise InputError(f"{bag.path}: the recording has no tracker.yaml; pass --tracker FILE")
        config = read_config(tracker_file).replace_calibration(camera_file, arena_file)
        if not config.bodies:
            raise InputError(f"{tracker_file}: no `bodies` to track")
        self._bag, self._setup = bag, config.load_setup()
        self.signals, self.warnings = track_bag(bag.path, self._setup, config.topic)
        missing = {f"/{body.name}/pose" for body in self._setup.bodies} - self.signals.keys()
        # Otherwise the replay would use the recorded poses, and report them as retracked.
        if lost := missing and read_channels(bag, {}, include_all_poses=True).keys() & missing:
            raise InputError(
                f"{bag.path}: this set-up finds no {min(lost)} in any frame.\n{self.warnings[0]}"
            )

    def write_comparison(
        self, experiment: Experiment[Any], config: Config, output: OutputDirectory
    ) -> Section:
        """Write the tracker setup and tracks.csv; return a comparison with the recorded poses."""
        write_setup(self._setup, output.path / INPUTS_DIRECTORY / "tracker")
        channels = experiment.graph(config).channels
        recorded = read_channels(self._bag, channels, include_all_poses=True)
        retracked = shift_to_bag_clock(self._bag, self.signals)
        tracks = make_trial_from_signals(config, recorded | retracked).tracks
        write_columns(output.path / "tracks.csv", tracks.to_columns())
        poses = [
            _compare_poses(topic, recorded.get(topic), new) for topic, new in retracked.items()
        ]
        measures = [
            {"Poses": label, **_score_signals(experiment, config, signals)}
            for label, signals in (("recorded", recorded), ("tracked again", recorded | retracked))
        ]
        tables = [
            Table("The new poses (tracks.csv) compared with the recorded poses.", poses, "poses"),
            Table("The trial's measures from each set of poses.", measures, "measures"),
        ]
        return Section("Tracked again", tables)


def _compare_poses(topic: str, recorded: Signal | None, retracked: Signal) -> Row:
    row: Row = {"Topic": topic, "Poses": len(retracked.time)}
    if recorded is None or not len(retracked.time):
        return row
    (x, y, _, yaw), (new_x, new_y, _, new_yaw) = recorded.values.T, retracked.values.T
    position = np.interp(retracked.time, recorded.time, x + 1j * y)
    heading = np.angle(np.interp(retracked.time, recorded.time, np.exp(1j * yaw)))
    distance, yaw_difference = np.abs(new_x + 1j * new_y - position), wrap_angle(new_yaw - heading)
    return row | {
        "RMS shift (mm)": 1000 * float(np.sqrt(np.nanmean(distance**2))),
        "RMS turn (°)": float(np.degrees(np.sqrt(np.nanmean(yaw_difference**2)))),
    }


def _score_signals(
    experiment: Experiment[Any], config: Config, signals: Mapping[str, Signal]
) -> Row:
    try:
        return experiment.score(screen_trial(make_trial_from_signals(config, signals), experiment))
    except InputError as error:
        return {"error": str(error)}
