"""An output directory as data frames, for scripts and notebooks."""

import functools
import html
import os
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from ethobot.registry import load_experiment
from ethobot_core.analysis.trial_loader import TrialLoader
from ethobot_core.bags import Bag
from ethobot_core.bags.csv_export import export_csv
from ethobot_core.bags.image_compression import COMPRESSED_IMAGE_TYPE, IMAGE_TYPE
from ethobot_core.bags.signals import read_channels
from ethobot_core.config import apply_overrides, read_overrides
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.experiment.tracks import Tracks
from ethobot_core.messages import NANOSECONDS_PER_SECOND, POSE
from ethobot_core.output_directory import BAG_DIRECTORY, CONFIG_FILE, read_summary

StrPath = str | os.PathLike[str]

_TEXT_COLUMNS = ("source", "condition", "controller", "config", "error", "note", "decision")
_TRACK_COLUMNS = {"x_m": "x", "y_m": "y", "z_m": "z", "yaw_rad": "yaw"}
_NO_RECORDING_HINTS = {
    "study": "pass a row's `config` file and `seed` to run_trial, or load a directory in trials/",
    "train": "pass this directory to run_trial as the key `model`",
    "analyze": "pass a row's `source` to load_result",
    "replay": "pass the row's `source` to load_result",
}


class Result:
    """The output directory of a trial, study, training, analysis or replay.

    Attributes:
        directory: Its absolute path.
        summary: The content of `summary.json`, in SI units.
        warnings: The warnings that the command line would print.
    """

    def __init__(self, directory: Path, summary: dict[str, Any]) -> None:
        self.directory = directory
        self.summary = summary
        self.warnings: list[str] = summary.get("warnings", [])
        # A trial that ended before it could be scored has no `command`.
        self._command = str(summary.get("command", "run")).partition(" ")[0]

    @functools.cached_property
    def trials(self) -> pl.DataFrame:
        """`trials.csv` as a data frame, with null for a missing value."""
        if not (file := self.directory / "trials.csv").is_file():
            raise InputError(f"{self.directory}: no trials.csv; the command did not finish")
        return _read_csv(file)

    def get_tracks(self) -> pl.DataFrame:
        """Read the tracks of a trial, or of every readable trial of an analysis.

        An analysis stores no tracks, so its source files are read again.

        Returns:
            The columns `time_s`, `body`, `keypoint`, `x`, `y`, `z` (m) and `yaw` (rad), with null
            for what was not measured. An analysis adds `source`, which matches `trials`.

        Raises:
            InputError: The result has no tracks, or a source is no longer readable.
        """
        if self._command == "analyze":
            return self._read_analyzed_tracks()
        if self._command != "run":
            raise self._make_no_recording_error("tracks")
        (loaded,) = TrialLoader(self._load_experiment(), {}).load_trials([self.directory])
        if loaded.trial is None:
            raise InputError(loaded.error)
        return _make_track_frame(loaded.trial.tracks)

    def get_topic(self, name: str) -> pl.DataFrame:
        """Read a topic from the bag of a trial or replay.

        Args:
            name: The topic, such as `/load/pose`.

        Returns:
            One row per message, with `time_s` on the clock of `get_tracks`. A topic that
            `ethobot keys` lists has the values named there, in SI units: `x`, `y`, `z` and `yaw`
            for a pose. Any other topic has one column per message field.

        Raises:
            InputError: The result has no bag, the bag has no such topic, or it carries images.
        """
        if not (self.directory / BAG_DIRECTORY).is_dir():
            raise self._make_no_recording_error("bag")
        bag, name = Bag(self.directory / BAG_DIRECTORY), f"/{name.removeprefix('/')}"
        if name not in bag.topics:
            raise InputError(f"{bag.path}: no topic {name}; found {', '.join(sorted(bag.topics))}")
        if bag.topics[name] in (IMAGE_TYPE, COMPRESSED_IMAGE_TYPE):
            raise InputError(f"{name} carries images; `ethobot export` writes them as files")
        experiment = self._load_experiment()
        config = apply_overrides(experiment.config_type(), self._read_keys(experiment))
        channels = experiment.graph(config).channels
        # Read all channels, because the time origin is that of the earliest message.
        is_other_pose = name not in channels and bag.topics[name] == POSE.ros_type
        signals = read_channels(bag, channels, include_all_poses=is_other_pose)
        if name not in signals:
            return _read_message_fields(bag, name)
        time, values = signals[name]
        names = channels[name].codec.names if name in channels else _TRACK_COLUMNS.values()
        columns = {"time_s": time, **dict(zip(names, values.T, strict=True))}
        return pl.DataFrame(columns, nan_to_null=True)

    def __repr__(self) -> str:
        lines = [f"Result({str(self.directory)!r})", self.summary.get("result", ""), *self.warnings]
        return "\n".join(filter(None, lines))

    def _repr_html_(self) -> str | None:
        """Embed the report in a sandboxed frame, which keeps its styles out of the notebook."""
        if not (file := self.directory / "report.html").is_file():
            return None
        page = html.escape(file.read_text(encoding="utf-8"))
        style = "width: 100%; height: 640px; border: 0"
        return f'<iframe title="Report" sandbox="" style="{style}" srcdoc="{page}"></iframe>'

    def _load_experiment(self) -> Experiment[Any]:
        return load_experiment(str(self.summary.get("experiment")))

    def _read_keys(self, experiment: Experiment[Any]) -> dict[str, Any]:
        return read_overrides(experiment.config_type, self.directory / CONFIG_FILE, [])

    def _make_no_recording_error(self, missing: str) -> InputError:
        hint = _NO_RECORDING_HINTS.get(self._command, "see its CSV files")
        return InputError(f"{self.directory}: `{self._command}` stored no {missing}; {hint}")

    def _read_analyzed_tracks(self) -> pl.DataFrame:
        experiment, summary = self._load_experiment(), self.summary
        # An analysis by version 0.1.0 stored neither `remap` nor `working_directory`.
        arena = self.directory / summary["arena"] if summary.get("arena") else None
        loader = TrialLoader(experiment, self._read_keys(experiment), arena, summary.get("remap"))
        frames = []
        rows = self.trials.select("source", "completed").unique("source", maintain_order=True)
        for source, is_completed in rows.iter_rows():
            try:
                loaded = loader.load_trials([Path(summary.get("working_directory", ""), source)])[0]
                if loaded.trial is not None:
                    frames.append(_make_track_frame(loaded.trial.tracks, source=source))
                elif loaded.scores is None:
                    raise InputError(loaded.error)
            except InputError:
                if is_completed:
                    raise
        if not frames:
            raise InputError(f"{self.directory}: none of the analyzed trials has tracks")
        return pl.concat(frames)


def load_result(directory: StrPath) -> Result:
    """Open an output directory that the command line or the Python API wrote.

    Args:
        directory: The directory that contains `summary.json`.

    Returns:
        The result. Its tables are read on first use.

    Raises:
        InputError: The directory has no valid `summary.json`.
    """
    path = Path(directory).expanduser().absolute()
    if not path.is_dir():
        raise InputError(f"{directory}: no such directory")
    if not (summary := read_summary(path)):
        raise InputError(f"{directory}: no valid summary.json; expected a finished result")
    return Result(path, summary)


def _read_csv(file: Path) -> pl.DataFrame:
    """Infer the column types. Zero-padded IDs stay text, and empty measures become floats."""
    data = file.read_bytes()
    types: dict[str, type[pl.DataType]] = {}
    for column in pl.read_csv(data, infer_schema=False):
        if column.name in _TEXT_COLUMNS or column.str.contains(r"^0\d").any():
            types[column.name] = pl.String
        elif column.is_null().all():
            types[column.name] = pl.Float64
    return pl.read_csv(data, schema_overrides=types, infer_schema_length=None)


def _make_track_frame(tracks: Tracks, **labels: str) -> pl.DataFrame:
    frame = pl.DataFrame(tracks.to_columns(), nan_to_null=True).rename(_TRACK_COLUMNS)
    return frame.with_columns(pl.lit(value).alias(name) for name, value in labels.items())


def _read_message_fields(bag: Bag, topic: str) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as directory:
        (file,), _ = export_csv(bag, Path(directory), [topic])
        frame = _read_csv(file)
    time_ns = pl.col("log_time_ns")
    if "header.stamp.sec" in frame.columns:
        time_ns = pl.col("header.stamp.sec") * NANOSECONDS_PER_SECOND + pl.col(
            "header.stamp.nanosec"
        )
    return frame.select((time_ns / NANOSECONDS_PER_SECOND - bag.origin_s).alias("time_s"), pl.all())
