"""A study, from its design to its report."""

import contextlib
import dataclasses
import functools
import itertools
import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ethobot.backends.base import load_backend
from ethobot.runtime.ros_check import require_ros
from ethobot.workflows.request import Request
from ethobot.workflows.results import add_resume_hint, write_results
from ethobot_core.analysis.comparison import (
    compare_conditions,
    make_means_table,
    order_columns,
    summarize_failures,
    summarize_measures,
)
from ethobot_core.config import Config, apply_overrides
from ethobot_core.config.backend_keys import GAZEBO_OPTIONS, check_backend_keys, reset_ignored_keys
from ethobot_core.config.file_references import get_file_settings, get_referenced_file
from ethobot_core.errors import InputError, RunError
from ethobot_core.experiment import Condition, Experiment, Outcomes
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Section
from ethobot_core.io.files import check_file
from ethobot_core.output_directory import (
    CONDITIONS_DIRECTORY,
    INPUTS_DIRECTORY,
    STUDY_CHECKPOINT_FILE,
    OutputDirectory,
    create_output_directory,
    has_results,
    is_unstarted,
    lock_output_directory,
)
from ethobot_core.study import design, runner
from ethobot_core.study.checkpoint import open_checkpoint
from ethobot_core.study.executors import open_executor
from ethobot_core.study.reader import get_condition_file
from ethobot_core.types import Row


def run_study(
    request: Request,
    resume_directory: Path | None,
    scheduler: str | None,
    thread_count: int | None,
    *,
    is_interactive: bool = False,
) -> Path:
    """Run or resume a study, keeping a checkpoint until its report is written.

    Return the output directory. Raise `RunError` if every trial failed.
    """
    if resume_directory:
        request = request.resume_from(resume_directory / STUDY_CHECKPOINT_FILE)
    experiment, overrides = request.experiment, request.merge_overrides()
    base_directory = None if "study.vary" in request.overrides else request.config_directory
    config = design.map_factor_files(experiment.make_config(overrides), base_directory or Path())
    if config.is_hardware_backend:
        if not is_interactive:
            raise InputError("backend: a study on `hardware` prompts; use `ethobot study`")
        from ethobot.workflows.hardware_study import run_hardware_study

        return run_hardware_study(request, config, resume_directory)
    config, conditions = _choose_design(request, config, overrides.keys())
    # Repeating the command with the same output directory also resumes the study.
    path = resume_directory or request.output_directory
    can_resume = path and ((path / STUDY_CHECKPOINT_FILE).is_file() or is_unstarted(path))
    resumed = path if can_resume else None
    earlier_directory = resumed or request.config_directory
    inputs = earlier_directory and earlier_directory / INPUTS_DIRECTORY
    configs = [design.make_condition_config(experiment, config, c, inputs) for c in conditions]
    if not all(config.is_builtin_backend for config in configs):
        # In a comparison of back ends, these apply to the trials in Gazebo alone.
        configs = [reset_ignored_keys(config, GAZEBO_OPTIONS) for config in configs]
    _check_configs(experiment, configs)
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(
            lock_output_directory(resumed)
            if resumed
            else create_output_directory(path, f"{experiment.name}_study")
        )
        if not has_results(directory.path):
            _write_configs(directory, config, conditions, configs)
        checkpoint = open_checkpoint(directory.path, configs, request.note)
        count, warnings = len(checkpoint.read_outcomes()), checkpoint.list_warnings()
        if resumed:
            logging.getLogger(__name__).warning("resuming after %d finished trials", count)
        stack.enter_context(add_resume_hint(checkpoint.path))
        with open_executor(scheduler, thread_count) as executor:
            outcomes = runner.run_study(
                experiment,
                config,
                conditions,
                config.study.trials or 0,
                executor,
                configs=configs,
                checkpoint=checkpoint,
                check_inputs=directory.watch_controllers(configs),
                run_on_graph=functools.partial(_run_on_graph, experiment, directory.path),
            )
        note = request.note or checkpoint.header["note"]
        rows = _write_report(directory, experiment, config, outcomes, note, warnings)
        checkpoint.path.unlink(missing_ok=True)
    if not any(row["completed"] for row in rows):
        raise RunError(f"every trial failed, the first because {rows[0]['error']}")
    return directory.path


def _choose_design(
    request: Request, config: Config, explicit_keys: Collection[str]
) -> tuple[Config, Sequence[Condition]]:
    """Return the config with `study.design` and `study.trials` resolved, and the conditions."""
    experiment, name = request.experiment, config.study.design
    paper_conditions = experiment.study.conditions(config) if experiment.study else ()
    paper_keys = {key for condition in paper_conditions for key in condition.changes}
    if not paper_conditions:
        name = "custom"
    elif name == "auto":
        # A model determines the controller.
        keys = {*explicit_keys, "controller"} if "model" in explicit_keys else set(explicit_keys)
        is_custom = config.study.vary or config.robot_controllers or paper_keys & keys
        name = "custom" if is_custom else "paper"
    elif name == "paper" and (config.study.vary or paper_keys & request.overrides.keys()):
        raise InputError(
            f"study.design is `paper`, which sets {', '.join(sorted(paper_keys))} itself and "
            "varies nothing else; add --set study.design=custom"
        )
    trial_count = config.study.trials or experiment.default_trial_count
    config = apply_overrides(config, {"study.design": name, "study.trials": trial_count})
    conditions = paper_conditions if name == "paper" else design.make_factorial_conditions(config)
    design.list_seeds(config, len(conditions), trial_count)  # Checks the limits early.
    return config, conditions


def _check_configs(experiment: Experiment[Any], configs: Sequence[Config]) -> None:
    if any(config.is_hardware_backend for config in configs):
        raise InputError(
            "--vary backend: run `--backend hardware` as a separate study, then compare it with "
            "the simulation using `ethobot analyze`"
        )
    values = {value for config in configs for value in get_file_settings(config).values()}
    for file in filter(None, map(get_referenced_file, values)):
        check_file(file)
    for config in configs:
        check_backend_keys(config)
        if config.needs_ros:
            require_ros()
            load_backend(experiment, config)


def _write_configs(
    directory: OutputDirectory,
    config: Config,
    conditions: Sequence[Condition],
    configs: Sequence[Config],
) -> None:
    """Write `config.yaml`, which repeats the study, and a file per condition for single trials."""
    (directory.path / CONDITIONS_DIRECTORY).mkdir(exist_ok=True)
    for stale_file in (directory.path / CONDITIONS_DIRECTORY).glob("*.yaml"):
        stale_file.unlink()
    directory.write_config(design.map_factor_files(config, Path(), directory.copy_input))
    for index, (condition, condition_config) in enumerate(zip(conditions, configs, strict=True)):
        model = getattr(condition_config, "model", None)
        if model and condition.changes.get("model", getattr(config, "model", None)) is None:
            directory.copy_input(model, design.SHIPPED_MODELS_DIRECTORY / model.name)
        trial_config = apply_overrides(condition_config, {"study": type(config.study)()})
        directory.write_config(trial_config, get_condition_file(index))


def _run_on_graph(
    experiment: Experiment[Any], study_directory: Path, condition_index: int, config: Config
) -> Trial[Any]:
    from ethobot.workflows.trial import record_complete_trial

    path = study_directory / "trials" / f"condition_{condition_index + 1}_seed_{config.seed}"
    retries = (Path(f"{path}_try_{attempt}") for attempt in itertools.count(2))
    unused = next(itertools.filterfalse(Path.exists, itertools.chain([path], retries)))
    return record_complete_trial(experiment, config, unused)


def _write_report(
    directory: OutputDirectory,
    experiment: Experiment[Any],
    config: Config,
    outcomes: Outcomes,
    note: str,
    warnings: list[str],
) -> list[Row]:
    groups = {
        label: [outcome.row | {"config": get_condition_file(index)} for outcome in outcomes[label]]
        for index, label in enumerate(outcomes)
    }
    rows = order_columns([row for group in groups.values() for row in group])
    if failed := [row for row in rows if not row["completed"]]:
        warnings.append(
            f"{len(failed)} of {len(rows)} trials failed. They are marked in trials.csv and "
            f"excluded from the means. The first ({failed[0]['condition']}, seed "
            f"{failed[0]['seed']}): {failed[0]['error']}"
        )
    failed_seeds = {row["seed"] for row in failed}
    paired = {
        label: [outcome for outcome in outcomes[label] if outcome.row["seed"] not in failed_seeds]
        for label in outcomes
    }
    if experiment.study and config.study.design == "paper" and all(paired.values()):
        findings = experiment.study.describe(config, paired)
        if failed:
            warnings.append("The paper's comparisons exclude a failed seed from every condition.")
            section = Section("Failure rates", [make_means_table(groups, experiment.measures)])
            findings = dataclasses.replace(findings, sections=[section, *findings.sections])
    else:
        factors = {key: len(levels) for key, levels in design.parse_factors(config).items()}
        findings = compare_conditions(groups, experiment.measures, factors)
    means = {label: summarize_measures(groups[label], experiment.measures) for label in groups}
    summary: dict[str, Any] = {"note": note, "failed": len(failed), "conditions": means}
    summary |= summarize_failures(groups)
    write_results(directory, experiment, rows, findings, warnings, command="study", **summary)
    return rows
