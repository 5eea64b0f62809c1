"""Run trials on the ROS graph, on any back end, each into its own output directory."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ethobot.backends.base import Appendix, Backend, load_backend
from ethobot.runtime.ros_check import require_ros
from ethobot.runtime.rviz import open_rviz
from ethobot.runtime.trial_status import TrialOutcome
from ethobot.workflows.gain_report import build_gain_appendix
from ethobot.workflows.guard_report import build_guard_appendix
from ethobot.workflows.results import write_results
from ethobot_core.analysis.bag_trial import read_bag_trial
from ethobot_core.bags import Bag, check_recording_space
from ethobot_core.config import Config
from ethobot_core.errors import InputError, RunError
from ethobot_core.experiment import Experiment, ScoredTrial
from ethobot_core.experiment.quality import Quality
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Findings
from ethobot_core.graph import MAX_PROCESSES
from ethobot_core.graph.simulation import warm_up_graph
from ethobot_core.graph.standard_channels import list_external_poses
from ethobot_core.output_directory import (
    BAG_DIRECTORY,
    OutputDirectory,
    check_output_unused,
    create_output_directory,
)
from ethobot_core.ros.shared_memory import remove_orphaned_segments
from ethobot_core.study.isolation import run_isolated
from ethobot_core.types import Row


class RecordedTrial(NamedTuple):
    """A trial that was recorded and scored, whether or not it completed."""

    directory: OutputDirectory
    trial: Trial[Any]
    row: Row
    outcome: TrialOutcome
    appendix: Appendix

    def format_warnings(self) -> list[str]:
        """Return the run's warnings, and what the plausibility stage changed in its tracks."""
        quality = self.trial.quality or Quality()
        changes = [f"Tracking: {text}." for text in (*quality.warnings, quality.error) if text]
        return [*self.outcome.format_warnings(), *changes]

    def build_findings(self, experiment: Experiment[Any]) -> Findings:
        """Build the experiment's findings, followed by the guard's and the back end's."""
        findings = experiment.describe([ScoredTrial(self.trial, self.row)])
        return dataclasses.replace(
            findings,
            sections=[*findings.sections, *self.appendix.sections],
            summary={**findings.summary, **self.appendix.summary},
        )


@dataclasses.dataclass(frozen=True)
class TrialRunner:
    """Records one trial per call, on a back end whose session is open."""

    backend: Backend
    process_count: int

    def __call__(self, config: Config, output_directory: Path | None) -> RecordedTrial:
        """Record and score a trial. Raise `RunError` if too little was recorded to score."""
        backend, experiment = self.backend, self.backend.experiment
        config = experiment.add_shipped_model(config)
        graph = experiment.graph(config)
        graph.check_ros_size()
        if config.has_user_controller:
            run_isolated(functools.partial(warm_up_graph, graph), config.timeout)
        else:
            warm_up_graph(graph)
        graph = backend.adapt_graph(graph)
        has_camera = config.camera or not backend.IS_SIMULATED
        check_recording_space(output_directory or Path("runs"), graph, camera=has_camera)
        with create_output_directory(output_directory, f"{experiment.name}_run") as directory:
            directory.write_config(config)
            bag_path = directory.path / BAG_DIRECTORY
            for topic in list_external_poses(graph):
                logging.getLogger(__name__).info("Your tracker must publish %s", topic)
            with open_rviz(graph) if config.rviz else contextlib.nullcontext():
                outcome = backend.run_trial(config, graph, directory, self.process_count)
            if bag_path.exists():
                summary = {"experiment": experiment.name, "run": outcome.to_summary()}
                directory.write_summary(summary)
            if outcome.tick_count < 2:
                outcome.raise_for_status()
                raise RunError("the task was already finished on the first tick")
            try:
                bag = Bag(bag_path)
                for topic in list_external_poses(graph):
                    if not any(bag.messages([topic])):
                        raise RunError(f"nothing was published on {topic} during the trial")
                trial = read_bag_trial(bag, experiment, config)
                scores = experiment.score(trial)
            except InputError:
                outcome.raise_for_status(f"{outcome.reason}\nToo little was recorded to score.")
                raise
        row = {"seed": config.seed, "controller": config.controller, **scores}
        row |= trial.quality.to_row() if trial.quality else {}
        row["completed"] = outcome.is_completed and not trial.quality_error
        if not row["completed"]:
            row["error"] = (outcome.reason or trial.quality_error).splitlines()[0]
        parts = (
            build_guard_appendix(bag_path, outcome),
            build_gain_appendix(bag, graph),
            backend.build_appendix(trial, directory),
        )
        appendix = Appendix(
            [section for part in parts for section in part.sections],
            {key: value for part in parts for key, value in part.summary.items()},
        )
        return RecordedTrial(directory, trial, row, outcome, appendix)


def run_trial(
    experiment: Experiment[Any],
    config: Config,
    output_directory: Path | None = None,
    *,
    note: str = "",
    process_count: int = 1,
) -> Path:
    """Run one trial, and write its bag, scores and report.

    Args:
        experiment: The experiment to run.
        config: Its settings, which also select the back end.
        output_directory: A new or empty directory; by default, a new one in `runs/`.
        note: Text to store with the result.
        process_count: The maximum number of processes over which to spread the nodes.

    Returns:
        The output directory.

    Raises:
        InputError: An argument or a file is invalid.
        RunError: The trial did not complete. Whatever was recorded is kept and scored.
        KeyboardInterrupt: The trial was interrupted. The recording is kept likewise.
    """
    check_output_unused(output_directory)
    with open_trial_runner(experiment, config, process_count) as record_trial:
        recorded = record_trial(config, output_directory)
    directory, outcome = recorded.directory, recorded.outcome
    findings, warnings = recorded.build_findings(experiment), recorded.format_warnings()
    summary = outcome.to_summary()
    write_results(directory, experiment, [recorded.row], findings, warnings, note=note, run=summary)
    bag_path = directory.path / BAG_DIRECTORY
    outcome.raise_for_status(f"the trial did not complete; what was recorded is in {bag_path}")
    return directory.path


def record_complete_trial(
    experiment: Experiment[Any], config: Config, output_directory: Path
) -> Trial[Any]:
    """Record one trial in its own session, without a report. Raise unless it completes."""
    with open_trial_runner(experiment, config) as record_trial:
        recorded = record_trial(config, output_directory)
    recorded.outcome.raise_for_status()
    return recorded.trial


@contextlib.contextmanager
def open_trial_runner(
    experiment: Experiment[Any], config: Config, process_count: int = 1
) -> Iterator[TrialRunner]:
    """Open a session on `config.backend`. On hardware, the drivers run throughout it."""
    if not 1 <= process_count <= MAX_PROCESSES:
        raise InputError(
            f"process_count (--processes) is {process_count}; expected 1 to {MAX_PROCESSES}"
        )
    if threading.current_thread() is not threading.main_thread():
        raise RunError("run trials on the main thread: they set signal handlers and os.environ")
    require_ros()
    backend = load_backend(experiment, config)
    remove_orphaned_segments()
    with backend.open_session():
        yield TrialRunner(backend, process_count)


@contextlib.contextmanager
def open_training_runner(
    experiment: Experiment[Any], training_directory: Path
) -> Iterator[Callable[[Config], Trial[Any]]]:
    """Yield a function that records a trial under `trials/`, and raises unless it completes.

    The session opens on the first call, so training that never calls it does not need ROS.
    """
    paths = (training_directory / "trials" / f"{number:05d}" for number in itertools.count(1))
    unused_paths = itertools.filterfalse(Path.exists, paths)
    runner: TrialRunner | None = None
    with contextlib.ExitStack() as stack:

        def record_trial(config: Config) -> Trial[Any]:
            nonlocal runner
            runner = runner or stack.enter_context(open_trial_runner(experiment, config))
            recorded = runner(config, next(unused_paths))
            recorded.outcome.raise_for_status()
            return recorded.trial

        yield record_trial
