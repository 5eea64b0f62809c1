"""Tuning of numeric config keys, with a checkpoint after each generation."""

import contextlib
import dataclasses
import itertools
import json
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple

from ethobot.workflows.request import Request
from ethobot.workflows.results import add_resume_hint, write_results
from ethobot_core.analysis.tuning_report import describe_tuning
from ethobot_core.config import MAX_TRIALS, Config, apply_overrides
from ethobot_core.errors import InputError, RunError
from ethobot_core.experiment import Condition, Experiment
from ethobot_core.io.files import write_text_atomically
from ethobot_core.output_directory import (
    FORMAT,
    TRAINING_CHECKPOINT_FILE,
    check_output_unused,
    create_output_directory,
    lock_output_directory,
)
from ethobot_core.progress import make_progress_bar
from ethobot_core.study.executors import open_executor
from ethobot_core.study.runner import ControllerProcesses, run_study
from ethobot_core.study.tuning import Candidate, Values, search_parameters
from ethobot_core.study.tuning_problem import Objective, Score, parse_parameters, parse_requirement
from ethobot_core.types import Row

TUNED_FILE = "tuned.yaml"
_MIN_VALIDATION_TRIALS = 100
_MAX_GENERATIONS = 10_000

_History = list[list[Candidate]]


class TuningOptions(NamedTuple):
    """The arguments of `ethobot tune`, as the checkpoint stores them."""

    parameters: Sequence[str] = ()
    minimize: str | None = None
    maximize: str | None = None
    requirements: Sequence[str] = ()
    trial_count: int = 20
    generation_count: int = 30


@dataclasses.dataclass(frozen=True)
class _Evaluator:
    experiment: Experiment[Any]
    config: Config
    executor: Executor
    processes: ControllerProcesses

    def run_candidates(
        self, candidates: Mapping[str, Values], trial_count: int, seed_offset: int = 0
    ) -> list[list[Row]]:
        """Return each candidate's rows. The candidates are keyed by their condition's label."""
        config = apply_overrides(self.config, {"seed": self.config.seed + seed_offset})
        conditions = list(itertools.starmap(Condition, candidates.items()))
        outcomes = run_study(
            self.experiment,
            config,
            conditions,
            trial_count,
            self.executor,
            processes=self.processes,
        )
        return [[outcome.row for outcome in outcomes[label]] for label in candidates]


def tune_parameters(
    request: Request,
    options: TuningOptions,
    resume_directory: Path | None,
    scheduler: str | None,
    thread_count: int | None,
) -> Path:
    """Search, validate on fresh seeds and write `tuned.yaml`. Return the output directory."""
    experiment, history = request.experiment, _History()
    if resume_directory:
        if options != TuningOptions():
            raise InputError("--resume uses the stored search; give no --param or other options")
        request = request.resume_from(resume_directory / TRAINING_CHECKPOINT_FILE)
        options, history = _read_checkpoint(resume_directory / TRAINING_CHECKPOINT_FILE)
    config = experiment.add_shipped_model(experiment.make_config(request.merge_overrides()))
    if config.needs_ros:
        raise InputError(
            "tuning needs the `fast` back end, and a controller that is not `external`"
        )
    parameters, objective = parse_parameters(config, options.parameters), _make_objective(options)
    check_output_unused(request.output_directory)
    with contextlib.ExitStack() as stack:
        if resume_directory:
            directory = stack.enter_context(lock_output_directory(resume_directory))
        executor = stack.enter_context(open_executor(scheduler, thread_count))
        processes = stack.enter_context(contextlib.closing(ControllerProcesses()))
        evaluator = _Evaluator(experiment, config, executor, processes)
        (start_rows,) = evaluator.run_candidates({"start": {}}, options.trial_count)
        if not any(
            row.keys() & {item.column for item in experiment.measures} for row in start_rows
        ):
            raise RunError(f"every trial fails with the starting values: {start_rows[0]['error']}")
        objective.check_columns(start_rows)
        if not resume_directory:
            label = f"{experiment.name}_tune"
            directory = stack.enter_context(
                create_output_directory(request.output_directory, label)
            )
            directory.write_config(config)
        checkpoint = directory.path / TRAINING_CHECKPOINT_FILE
        _write_checkpoint(checkpoint, options, history)
        stack.enter_context(add_resume_hint(checkpoint))
        check_controller = directory.watch_controllers([config])

        def score_candidates(candidates: Sequence[Values]) -> list[Score]:
            return _score_generation(evaluator, objective, candidates, options.trial_count)

        search = search_parameters(parameters, score_candidates, config.seed, list(history))
        with make_progress_bar(options.generation_count, "tune", "generation") as bar:
            bar.update(len(history))
            for generation in itertools.islice(search, options.generation_count - len(history)):
                check_controller()
                history.append(generation)
                _write_checkpoint(checkpoint, options, history)
                bar.update()
        start = Candidate([], {}, objective.score_rows(start_rows))
        tuned = min([start, *itertools.chain(*history)], key=lambda item: item.score).values
        directory.write_config(apply_overrides(config, tuned), TUNED_FILE)
        validation_count = max(_MIN_VALIDATION_TRIALS, options.trial_count)
        before, after = evaluator.run_candidates(
            {"start": {}, "tuned": tuned}, validation_count, seed_offset=options.trial_count
        )
        check_controller()
        findings, warnings = describe_tuning(parameters, objective, history, tuned, before, after)
        summary: dict[str, Any] = {"note": request.note, "search": options._asdict()}
        rows = before + after
        write_results(directory, experiment, rows, findings, warnings, command="tune", **summary)
        checkpoint.unlink()
    logging.getLogger(__name__).info("Config: %s", (directory.path / TUNED_FILE).absolute())
    return directory.path


def _make_objective(options: TuningOptions) -> Objective:
    if bool(options.minimize) == bool(options.maximize):
        raise InputError("give either --minimize COLUMN or --maximize COLUMN")
    for name, count, limit in (
        ("--trials", options.trial_count, MAX_TRIALS // 100),
        ("--generations", options.generation_count, _MAX_GENERATIONS),
    ):
        if not 1 <= count <= limit:
            raise InputError(f"{name} {count}: expected 1 to {limit}")
    requirements = tuple(map(parse_requirement, options.requirements))
    return Objective(options.minimize or options.maximize or "", not options.minimize, requirements)


def _score_generation(
    evaluator: _Evaluator, objective: Objective, candidates: Sequence[Values], trial_count: int
) -> list[Score]:
    """Score each candidate. One that a check across keys rejects counts as failing every trial."""
    valid = {}
    for index, values in enumerate(candidates):
        with contextlib.suppress(InputError):
            evaluator.experiment.graph(apply_overrides(evaluator.config, values))
            valid[str(index)] = values
    rows = dict(zip(valid, evaluator.run_candidates(valid, trial_count), strict=True))
    failures: list[Row] = [{"completed": False}] * trial_count
    return [objective.score_rows(rows.get(str(i), failures)) for i in range(len(candidates))]


def _write_checkpoint(path: Path, options: TuningOptions, history: _History) -> None:
    content = {"format": FORMAT, "options": options._asdict(), "history": history}
    write_text_atomically(path, json.dumps(content))


def _read_checkpoint(path: Path) -> tuple[TuningOptions, _History]:
    try:
        content = json.loads(path.read_bytes())
        history = [
            [Candidate(fractions, values, Score(*score)) for fractions, values, score in generation]
            for generation in content["history"]
        ]
        return TuningOptions(**content["options"]), history
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a valid checkpoint of `ethobot tune` ({error})") from None
