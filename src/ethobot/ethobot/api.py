"""The public Python API: each command as a function that returns a `Result`."""

import contextlib
import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ethobot.registry import load_experiment
from ethobot.result import Result, StrPath, load_result
from ethobot.workflows import analysis, replay, study, training, trial
from ethobot.workflows.request import Request, check_mapping, parse_keys
from ethobot_core.bags.reader import parse_remaps
from ethobot_core.errors import InputError, RunError
from ethobot_core.experiment import Experiment
from ethobot_core.io.serialization import to_builtins

Keys = Mapping[str, Any]

# Without a handler, `logging` would print warnings to standard error.
logging.getLogger("ethobot").addHandler(logging.NullHandler())


@contextlib.contextmanager
def _convert_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(str(error)) from error


@_convert_os_errors()
def run_trial(
    experiment: str,
    keys: Keys | None = None,
    *,
    config_file: StrPath | None = None,
    output_directory: StrPath | None = None,
    note: str = "",
) -> Result:
    """Run and record one trial on the ROS graph, like `ethobot run`. Call it on the main thread.

    Args:
        experiment: The experiment's name, such as `towing`.
        keys: Config values in SI units, by dotted or nested key; `ethobot keys` lists them.
        config_file: A YAML file or an earlier output directory, which `keys` override.
        output_directory: A new or empty directory. The default is a new one in `runs/`.
        note: Text to store with the result.

    Returns:
        The result, with one row in `trials`, and with tracks and topics.

    Raises:
        InputError: A key, value or file is invalid, or `output_directory` is not empty.
        RunError: The trial did not complete. What was recorded is kept for `load_result`.
    """
    request = _make_request(load_experiment(experiment), keys, config_file, output_directory, note)
    config = request.experiment.make_config(request.merge_overrides())
    if "rig" in request.overrides and config.rig and not config.is_hardware_backend:
        raise InputError("rig: set `backend` to `hardware`, or omit `rig` to simulate")
    return load_result(
        trial.run_trial(request.experiment, config, request.output_directory, note=note)
    )


@_convert_os_errors()
def run_study(
    experiment: str,
    keys: Keys | None = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    trial_count: int | None = None,
    config_file: StrPath | None = None,
    output_directory: StrPath | None = None,
    note: str = "",
    resume_directory: StrPath | None = None,
    thread_count: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Simulate every condition on the same seeds, like `ethobot study`.

    Args:
        experiment: The experiment's name, such as `towing`.
        keys: Config values in SI units, by dotted or nested key.
        vary: The values to compare, by key. Several keys are crossed.
        trial_count: The number of trials per condition. The default depends on the experiment.
        config_file: A YAML file or an earlier output directory, which `keys` override.
        output_directory: A new or empty directory, or that of the same study if interrupted.
            The default is a new one in `runs/`.
        note: Text to store with the result.
        resume_directory: An interrupted study to resume with its stored config.
        thread_count: The number of local threads. The default is one per core.
        scheduler: The address of a Dask scheduler to use in place of local threads.

    Returns:
        The result, with one row per trial in `trials`. A failed trial has `completed` false.

    Raises:
        InputError: An argument is invalid, or the back end is `hardware`, which needs a terminal.
        RunError: Every trial failed, or the cluster was lost.
    """
    study_keys: dict[str, Any] = {} if trial_count is None else {"study.trials": trial_count}
    if vary is not None:
        factors = check_mapping("vary", vary).items()
        study_keys["study.vary"] = [_format_factor(key, levels) for key, levels in factors]
    keys = {**check_mapping("keys", keys), **study_keys}
    request = _make_request(load_experiment(experiment), keys, config_file, output_directory, note)
    resume_path = _to_path(resume_directory)
    return load_result(study.run_study(request, resume_path, scheduler, thread_count))


@_convert_os_errors()
def train_model(
    experiment: str,
    keys: Keys | None = None,
    *,
    data: StrPath | Iterable[StrPath] = (),
    arena_file: StrPath | None = None,
    config_file: StrPath | None = None,
    output_directory: StrPath | None = None,
    note: str = "",
    resume_directory: StrPath | None = None,
    thread_count: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Train a controller and write `model.json`, like `ethobot train`.

    Args:
        experiment: The experiment's name, such as `maze`.
        keys: Config values in SI units, by dotted or nested key.
        data: The tracking files to fit, or directories of them.
        arena_file: The arena geometry in the tracking files.
        config_file: A YAML file or an earlier output directory, which `keys` override.
        output_directory: A new or empty directory. The default is a new one in `runs/`.
        note: Text to store with the result.
        resume_directory: An interrupted training to resume with its stored config and data.
        thread_count: The number of local threads. The default is one per core.
        scheduler: The address of a Dask scheduler to use in place of local threads.

    Returns:
        The result. Its `directory` is a valid value of the key `model`.

    Raises:
        InputError: An argument or data file is invalid, or the experiment has no model.
        RunError: A trial on the ROS graph failed, or the cluster was lost.
    """
    request = _make_request(load_experiment(experiment), keys, config_file, output_directory, note)
    paths = _to_paths(data), _to_path(arena_file), _to_path(resume_directory)
    return load_result(training.train_model(request, *paths, scheduler, thread_count))


@_convert_os_errors()
def analyze_files(
    experiment: str,
    paths: StrPath | Iterable[StrPath],
    keys: Keys | None = None,
    *,
    group_by: str | Iterable[str] = (),
    arena_file: StrPath | None = None,
    remap: Mapping[str, str] | None = None,
    config_file: StrPath | None = None,
    output_directory: StrPath | None = None,
    note: str = "",
) -> Result:
    """Score recorded trials, like `ethobot analyze`.

    Args:
        experiment: The experiment's name, such as `maze`.
        paths: Bags, output directories, tracking files, or directories of these.
        keys: Config values in SI units. A recorded trial keeps the keys that it ran with.
        group_by: The config keys or `trials` columns by which to compare the trials.
        arena_file: The arena geometry in the tracking files.
        remap: The expected topic name, by recorded topic name.
        config_file: A YAML file or an earlier output directory, which `keys` override.
        output_directory: A new or empty directory. The default is a new one in `runs/`.
        note: Text to store with the result.

    Returns:
        The result, with one row per trial. An aborted or unreadable trial has `completed` false.

    Raises:
        InputError: An argument is invalid, or `paths` contain no readable trial.
        RunError: The results could not be written.
    """
    request = _make_request(load_experiment(experiment), keys, config_file, output_directory, note)
    if not (sources := _to_paths(paths)):
        raise InputError("paths: expected at least one file or directory")
    group_keys = [group_by] if isinstance(group_by, str) else list(group_by)
    arena = _to_path(arena_file)
    return load_result(
        analysis.analyze_files(request, sources, group_keys, arena, _to_remap(remap))
    )


@_convert_os_errors()
def replay_recording(
    path: StrPath,
    keys: Keys | None = None,
    *,
    experiment: str | None = None,
    use_ros: bool = True,
    remap: Mapping[str, str] | None = None,
    tracker_file: StrPath | None = None,
    camera_file: StrPath | None = None,
    arena_file: StrPath | None = None,
    config_file: StrPath | None = None,
    output_directory: StrPath | None = None,
    note: str = "",
) -> Result:
    """Feed recorded sensor data through the controllers, like `ethobot replay`.

    Args:
        path: An output directory or a bag.
        keys: Config values in SI units, which override the recorded ones.
        experiment: The experiment's name, for a bag outside an output directory.
        use_ros: Whether to run the nodes and record a bag, which needs the main thread.
        remap: The expected topic name, by recorded topic name.
        tracker_file: A `tracker.yaml` with which to re-track the recorded images.
        camera_file: A camera calibration with which to re-track the recorded images.
        arena_file: An arena calibration with which to re-track the recorded images.
        config_file: A YAML file or an earlier output directory, which `keys` override.
        output_directory: A new or empty directory. The default is a new one in `runs/`.
        note: Text to store with the result.

    Returns:
        The result, whose one row in `trials` compares the replayed and recorded commands.

    Raises:
        InputError: An argument is invalid, or the bag lacks a topic that a controller needs.
        RunError: The replay did not complete.
    """
    source = Path(path).expanduser()
    definition = replay.find_experiment(source, experiment)
    request = _make_request(definition, keys, config_file, output_directory, note)
    if request.overrides.keys() & {"backend", "rig"}:
        raise InputError("a replay moves nothing, so it takes neither `backend` nor `rig`")
    directory = replay.replay_recording(
        request,
        source,
        _to_remap(remap),
        use_ros=use_ros,
        tracker_file=_to_path(tracker_file),
        camera_file=_to_path(camera_file),
        arena_file=_to_path(arena_file),
    )
    return load_result(directory)


def _make_request(
    experiment: Experiment[Any],
    keys: Keys | None,
    config_file: StrPath | None,
    output_directory: StrPath | None,
    note: str,
) -> Request:
    overrides = parse_keys(experiment.config_type, keys)
    return Request(experiment, overrides, _to_path(config_file), _to_path(output_directory), note)


def _format_factor(key: str, levels: Any) -> str:
    """Format an entry of `study.vary`, as `KEY=A,B`."""
    if isinstance(levels, str | Mapping) or not isinstance(levels, Iterable):
        raise InputError(f"vary: expected a list of values for `{key}`, got {levels!r:.80}")
    return f"{key}={json.dumps(to_builtins(list(levels)), ensure_ascii=False)[1:-1]}"


def _to_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _to_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    items = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [Path(path).expanduser() for path in items]


def _to_remap(remap: Mapping[str, str] | None) -> dict[str, str]:
    rules = check_mapping("remap", remap).items()
    return parse_remaps([f"{recorded}:={expected}" for recorded, expected in rules])
