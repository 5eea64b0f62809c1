"""The interface between an experiment package and the workflows."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple

from ethobot_core.config import AnyConfig, apply_overrides, parse_overrides
from ethobot_core.config.base import is_policy_file
from ethobot_core.errors import InputError
from ethobot_core.experiment.quality import TrackLimits
from ethobot_core.experiment.trial import Trial, make_trial_from_signals, raise_for_fault
from ethobot_core.findings import Findings
from ethobot_core.graph import Graph
from ethobot_core.graph.faults import find_fault
from ethobot_core.graph.simulation import run_ticks
from ethobot_core.io.model_file import read_model
from ethobot_core.types import Row
from ethobot_core.watchdog import USER_CALLS

_DEFAULT_TRIAL_COUNT = 20


class Measure(NamedTuple):
    """A column of `trials.csv` for which studies and analyses report statistics."""

    column: str
    label: str
    scale: float = 1.0
    """The factor from the column's SI unit to the unit in the label."""


@dataclass(frozen=True)
class ScoredTrial(Generic[AnyConfig]):
    """A trial with its row of `trials.csv`."""

    trial: Trial[AnyConfig]
    row: Row


@dataclass(frozen=True)
class Condition:
    """One arm of a study: validated values by dotted key, which override the study's config."""

    label: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    trace: Callable[[Trial[Any]], Any] | None = None
    """Extracts the data that figures need from a trial, because a study discards the trial."""


class Outcome(NamedTuple):
    """The row and the trace that a study stores for one trial."""

    row: Row
    trace: Any


Outcomes = Mapping[str, Sequence[Outcome]]
"""A study's outcomes, by the condition's label."""


@dataclass(frozen=True)
class PaperStudy(Generic[AnyConfig]):
    """The study that reproduces the paper."""

    conditions: Callable[[AnyConfig], Sequence[Condition]]
    trial_count: int
    """The default number of trials per condition."""
    describe: Callable[[AnyConfig, Outcomes], Findings]


@dataclass(frozen=True)
class AnalysisRequest(Generic[AnyConfig]):
    """The arguments of `ethobot analyze` that a file reader needs."""

    config: AnyConfig
    explicit_keys: frozenset[str]
    arena: Path | None = None
    group_by: Sequence[str] = ()
    """Column names. A reader adds those that its file's header has to the trial's labels."""


@dataclass(frozen=True)
class LabFiles(Generic[AnyConfig]):
    """The reader for a lab's own tracking files."""

    suffixes: tuple[str, ...]
    read: Callable[[Path, AnalysisRequest[AnyConfig]], Trial[AnyConfig]]
    """Raises `WrongKindError` for another type of file, which a directory scan skips."""


@dataclass(frozen=True)
class TrainingRequest(Generic[AnyConfig]):
    """The arguments of `ethobot train`, and the executors for its work."""

    config: AnyConfig
    explicit_keys: frozenset[str]
    data: Mapping[Path, Trial[AnyConfig]]
    """The trials under each `--data`, read as `ethobot analyze` reads them."""
    checkpoint: Path
    """The checkpoint file. If it exists, training resumes from it."""
    executor: Executor
    """May be a cluster, so jobs must be picklable. The result must not depend on it."""
    run_trial: Callable[[AnyConfig], Trial[AnyConfig]] | None = None
    """Runs a whole trial on the ROS graph, on the main thread, or raises `RunError`."""


@dataclass(frozen=True)
class TrainingResult:
    """The content of `model.json` below its header, the rows of `trials.csv`, and the report."""

    model: Mapping[str, Any]
    rows: Sequence[Row]
    findings: Findings


@dataclass(frozen=True)
class Training(Generic[AnyConfig]):
    """The training functions of an experiment whose config has the key `model`."""

    train: Callable[[TrainingRequest[AnyConfig]], TrainingResult]
    get_shipped_model: Callable[[AnyConfig], Path | None]
    """Returns the package's model for the config's controller, or None if it uses no model."""
    export: Callable[[Path, Path], Sequence[Path]] | None = None
    """Converts a model file into other formats in a directory, and returns the new files."""
    graph_overrides: Mapping[str, Any] = field(default_factory=dict)
    """The keys that `--backend` sets. If empty, training on the ROS graph is not supported."""


@dataclass(frozen=True)
class Experiment(Generic[AnyConfig]):
    """An experiment's definition. Register it in the entry point group `ethobot.experiments`."""

    name: str
    title: str
    config_type: type[AnyConfig]
    graph: Callable[[AnyConfig], Graph]
    score: Callable[[Trial[AnyConfig]], Row]
    measures: tuple[Measure, ...]
    describe: Callable[[Sequence[ScoredTrial[AnyConfig]]], Findings]
    """Builds the report on a run, or on analysed files."""
    compiled_trial: Callable[[AnyConfig], Trial[AnyConfig]] | None = None
    """Runs the same trial as the graph in a compiled loop, for the built-in controllers."""
    study: PaperStudy[AnyConfig] | None = None
    lab_files: LabFiles[AnyConfig] | None = None
    training: Training[AnyConfig] | None = None
    scoring_keys: tuple[str, ...] = ()
    """The keys that an analysis may override in a recorded config. The others describe the run."""
    length_column: str | None = None
    """For cumulative measures, the column of a trial's length. Means exclude short trials."""
    track_limits: Callable[[Trial[AnyConfig]], Mapping[str, TrackLimits]] | None = None
    """Returns the limits of a bag's measured bodies, by name. By default no speed is checked."""
    compiled_batch: Callable[[Sequence[AnyConfig]], Sequence[Trial[AnyConfig]]] | None = None
    """Gives the results of `compiled_trial` faster, for configs that differ only in their seed."""
    learning: str | None = None
    """`MODULE:NAME` of its `Learning`, which only `ethobot.envs` imports."""

    @property
    def default_trial_count(self) -> int:
        """A study's default number of trials per condition."""
        return self.study.trial_count if self.study else _DEFAULT_TRIAL_COUNT

    def make_config(self, changes: Mapping[str, Any]) -> AnyConfig:
        """Apply validated values, by dotted key, to the default config."""
        return apply_overrides(self.config_type(), self.add_model_controller(changes))

    def add_model_controller(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Add the controller of the key `model`, unless `changes` sets a controller."""
        model = changes.get("model")
        if model is not None and model.suffix.lower() == ".json":
            return {"controller": read_model(model, self.name)["controller"], **changes}
        return changes

    def config(self, keys: Mapping[str, Any]) -> AnyConfig:
        """Validate config keys and apply them to the defaults.

        Args:
            keys: Values by nested or dotted key, as in a config file.

        Returns:
            The experiment's config.

        Raises:
            InputError: A key is unknown, or a value is not valid.
        """
        return self.make_config(parse_overrides(self.config_type, keys, Path()))

    def add_shipped_model(self, config: AnyConfig) -> AnyConfig:
        """Set an empty `model` to the shipped model, so that the result holds a copy of it."""
        if self.training is None or getattr(config, "model", None) is not None:
            return config
        return apply_overrides(config, {"model": self.training.get_shipped_model(config)})

    def simulate(self, config: AnyConfig) -> Trial[AnyConfig]:
        """Run one trial in the built-in simulator, without ROS.

        Args:
            config: The trial's config, which alone determines the result.

        Returns:
            The trial's tracks and signals, in SI units.

        Raises:
            InputError: The controller is `external`, or its file is not valid.
            RunError: The controller failed, the guard stopped the robots or the plant diverged.
        """
        if config.has_external_controller:
            raise InputError("controller: `external` is a ROS node, so it needs the ROS graph")
        graph = self.graph(config)
        if trial := self._try_compiled_trial(config):
            fault = find_fault(graph, trial.signals)
        else:
            signals, fault = run_ticks(graph, graph.last_tick)
            trial = make_trial_from_signals(config, signals)
        raise_for_fault(trial, fault)
        return trial

    def simulate_batch(
        self, config: AnyConfig, seeds: Sequence[int]
    ) -> Callable[[AnyConfig], Trial[AnyConfig]]:
        """Run these seeds together, if possible. Return an equivalent of `simulate` for them."""
        try:
            if not self.compiled_batch or len(seeds) < 2 or self.find_compile_obstacle(config):
                return self.simulate
            configs = [dataclasses.replace(config, seed=seed) for seed in seeds]
            trials = dict(zip(seeds, self.compiled_batch(configs), strict=True))
        except Exception:
            USER_CALLS.end_call()
            return self.simulate  # It raises the error again, for only the seeds that cause it.

        def check_trial(seeded_config: AnyConfig) -> Trial[AnyConfig]:
            trial = trials[seeded_config.seed]
            raise_for_fault(trial, find_fault(self.graph(seeded_config), trial.signals))
            return trial

        return check_trial

    def needs_process(self, config: AnyConfig) -> bool:
        """Return whether `simulate` may hang in a user's code, or hold the GIL throughout."""
        return config.controller_file is not None or bool(config.robot_controllers)

    def find_compile_obstacle(self, config: AnyConfig) -> str:
        """Return why `simulate` must interpret the controllers, or "" if they are compiled."""
        if self.compiled_trial is None:
            return f"`{self.name}` has no compiled loop"
        if config.robot_controllers:
            return "the robots have different controllers"
        if config.controller_file is None:
            return ""
        if is_policy_file(config.controller):
            return "ONNX Runtime evaluates the policy"
        from ethobot_core.experiment.compilation import find_compile_obstacle

        return find_compile_obstacle(config, self.graph, self.compiled_trial)

    def _try_compiled_trial(self, config: AnyConfig) -> Trial[AnyConfig] | None:
        if self.compiled_trial is None or self.find_compile_obstacle(config):
            return None
        try:
            return self.compiled_trial(config)
        except Exception:
            if config.controller_file is None:
                raise
            # The interpreted trial fails in the same way, and can name the line and the value.
            USER_CALLS.end_call()
            return None
