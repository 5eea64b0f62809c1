"""Replay of a recording through the controllers, in an isolated ROS domain or without ROS."""

import contextlib
import functools
import importlib.util
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ethobot.backends.base import open_simulation_domain
from ethobot.registry import list_experiments, load_experiment
from ethobot.runtime.lockstep import run_lockstep_trial
from ethobot.runtime.ros_check import require_ros
from ethobot.runtime.trial_status import TrialOutcome
from ethobot.workflows.request import Request
from ethobot.workflows.results import write_results
from ethobot_core.bags import Bag, check_recording_space
from ethobot_core.bags.signals import read_channels
from ethobot_core.config import Config, read_overrides
from ethobot_core.config.file_references import merge_overrides
from ethobot_core.errors import InputError, RunError
from ethobot_core.experiment import Experiment
from ethobot_core.graph import Graph
from ethobot_core.graph.simulation import simulate_graph
from ethobot_core.io.csv_writer import write_columns
from ethobot_core.output_directory import (
    BAG_DIRECTORY,
    CONFIG_FILE,
    check_output_unused,
    create_output_directory,
    find_output_directory,
    read_summary,
)
from ethobot_core.replay import comparison
from ethobot_core.replay.playback import prepare_playback
from ethobot_core.ros.shared_memory import remove_orphaned_segments
from ethobot_core.study.isolation import run_isolated
from ethobot_core.types import Signal

# These keys describe the recorded session, and do not carry over to its replay.
_SESSION_KEYS = ("domain", "real_time", "gui", "rviz", "rig")


def find_experiment(path: Path, name: str | None) -> Experiment[Any]:
    """Load the experiment `name`, or else the one that recorded `path`."""
    source = find_output_directory(path)
    if name := name or (read_summary(source).get("experiment") if source else None):
        return load_experiment(str(name))
    # A killed run has no summary, so only its config keys identify the experiment.
    for candidate in list_experiments() if source else ():
        with contextlib.suppress(InputError):
            experiment = load_experiment(candidate)
            _read_recorded_keys(experiment, source)
            return experiment
    raise InputError(
        f"{Bag(path).path}: the experiment is not recorded; "
        f"add --experiment with one of {', '.join(list_experiments())}"
    )


def replay_recording(
    request: Request,
    path: Path,
    remap: Mapping[str, str],
    *,
    use_ros: bool,
    tracker_file: Path | None,
    camera_file: Path | None,
    arena_file: Path | None,
) -> Path:
    """Replay the bag at `path` and compare the commands. Return the output directory.

    If a tracker, camera or arena file is given, the poses are re-tracked from the recorded images.
    """
    experiment, overrides = request.experiment, request.merge_overrides()
    bag, source = Bag(path, remap), find_output_directory(path)
    overrides.pop("backend", None)
    keys = merge_overrides(_read_recorded_keys(experiment, source), overrides)
    config = experiment.add_shipped_model(experiment.make_config(keys))
    check_output_unused(request.output_directory)
    if config.has_external_controller:
        if not use_ros:
            raise InputError("--no-ros: an `external` controller is a ROS node")
        require_ros()
    use_ros = use_ros and importlib.util.find_spec("rclpy") is not None
    retracker = None
    if tracker_file or camera_file or arena_file:
        from ethobot.workflows.retrack import BagRetracker

        retracker = BagRetracker(bag, source, tracker_file, camera_file, arena_file)
    playback = prepare_playback(
        experiment.graph(config),
        bag,
        use_ros=use_ros,
        is_lockstep=source is not None and config.is_builtin_backend,
        max_duration_s=overrides.get("duration"),
        replacements=retracker.signals if retracker else {},
        fixed_keys=request.overrides.keys(),
    )
    warnings = [*bag.warnings, *playback.warnings]
    if source is None and not request.config_path:
        warnings.append(
            "This bag has no config.yaml, so the replay used the default team and controller. "
            "Give the recorded ones with --config or --set."
        )
    with create_output_directory(
        request.output_directory, f"{experiment.name}_replay"
    ) as directory:
        directory.write_config(config)
        if use_ros:
            replayed, outcome = _run_nodes(config, playback.graph, directory.path)
        else:
            replayed, outcome = _simulate_nodes(config, playback.graph), None
        commands = comparison.compare_commands(playback, replayed)
        columns = comparison.make_command_columns(commands, playback.time)
        write_columns(directory.path / "commands.csv", columns)
        sections = []
        if retracker:
            sections.append(retracker.write_comparison(experiment, config, directory))
            warnings += retracker.warnings
        if outcome and not outcome.is_completed:
            warnings.append(f"The replay ended early: {outcome.reason}")
        row = {"source": str(path), **comparison.summarize_replay(commands, playback)}
        findings = comparison.describe_replay(commands, playback, sections)
        summary: dict[str, Any] = {"command": "replay", "note": request.note, "measures": {}}
        write_results(directory, experiment, [row], findings, warnings, **summary)
    if outcome:
        outcome.raise_for_status(f"the replay did not complete: {outcome.reason}")
    return directory.path


def _read_recorded_keys(experiment: Experiment[Any], source: Path | None) -> dict[str, Any]:
    keys = read_overrides(experiment.config_type, source and source / CONFIG_FILE, [])
    return {key: value for key, value in keys.items() if key not in _SESSION_KEYS}


def _simulate_nodes(config: Config, graph: Graph) -> dict[str, Signal]:
    if config.has_user_controller:
        return run_isolated(functools.partial(simulate_graph, graph), config.timeout)
    return simulate_graph(graph)


def _run_nodes(
    config: Config, graph: Graph, directory: Path
) -> tuple[dict[str, Signal], TrialOutcome]:
    """Return the command topics that the nodes published, and how the replay ended."""
    if threading.current_thread() is not threading.main_thread():
        raise RunError("replay on the main thread, or without ROS: the nodes need signal handlers")
    graph.check_ros_size()
    check_recording_space(directory, graph)
    remove_orphaned_segments()
    with open_simulation_domain(config.domain):
        outcome = run_lockstep_trial(config, graph, directory / BAG_DIRECTORY)
    if outcome.tick_count < 2:
        outcome.raise_for_status()
        raise RunError("the replay ended before its second tick")
    channels = [c for command in graph.commands for c in (command.channel, command.request)]
    signals = read_channels(Bag(directory / BAG_DIRECTORY), {c.topic: c for c in channels})
    return signals, outcome
