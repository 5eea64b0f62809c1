"""An interactive study on hardware, in which the operator starts and reviews each trial."""

import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ethobot.hardware.keyboard import flush_keyboard_input
from ethobot.workflows.request import Request
from ethobot.workflows.results import write_results
from ethobot.workflows.trial import TrialRunner, open_trial_runner
from ethobot_core.analysis.comparison import compare_conditions, order_columns, summarize_measures
from ethobot_core.config import Config, apply_overrides
from ethobot_core.config.backend_keys import check_backend_keys
from ethobot_core.errors import EthobotError, InputError, RunError
from ethobot_core.experiment import Experiment
from ethobot_core.output_directory import (
    OutputDirectory,
    check_output_unused,
    create_output_directory,
)
from ethobot_core.study import design
from ethobot_core.study.checkpoint import StudyCheckpoint
from ethobot_core.types import Row

DEFAULT_TRIAL_COUNT = 10
KEEP, REDO, DISCARD = "keep", "redo", "discard"

_logger = logging.getLogger(__name__)


def run_hardware_study(request: Request, config: Config, resume_directory: Path | None) -> Path:
    """Start or resume the study. Whenever the operator quits, report all trials so far."""
    if config.study.design == "paper":
        raise InputError("study.design: on hardware, give the conditions with --set and --vary")
    experiment, note = request.experiment, request.note
    trial_count = config.study.trials or DEFAULT_TRIAL_COUNT
    config = apply_overrides(config, {"study.design": "custom", "study.trials": trial_count})
    if fixed_keys := design.parse_factors(config).keys() & {"backend", "rig"}:
        raise InputError(f"--vary {fixed_keys.pop()}: a study on hardware has one rig")
    header = {"rig": str(config.rig), "note": note}
    if resume_directory:
        checkpoint = StudyCheckpoint(resume_directory, header)
        note = note or checkpoint.header["note"]
        _check_attempts(checkpoint)
        if "rig" not in request.overrides:
            # Use the lab's rig file, with its current calibration, and not the stored copy.
            config = dataclasses.replace(config, rig=Path(checkpoint.header["rig"]))
    check_output_unused(request.output_directory)
    conditions = design.make_factorial_conditions(config)
    configs = {c.label: design.make_condition_config(experiment, config, c) for c in conditions}
    for condition_config in configs.values():
        check_backend_keys(condition_config)
    # Interleave the conditions, so that drift (battery charge, floor friction) biases none.
    schedule = list(
        itertools.product(design.list_seeds(config, len(configs), trial_count), configs)
    )
    with contextlib.ExitStack() as stack:
        runner = stack.enter_context(open_trial_runner(experiment, configs[conditions[0].label]))
        if resume_directory:
            directory = OutputDirectory(resume_directory)
        else:
            name = f"{experiment.name}_study"
            directory = stack.enter_context(create_output_directory(request.output_directory, name))
            directory.write_config(design.map_factor_files(config, Path(), directory.copy_input))
            checkpoint = StudyCheckpoint(directory.path, header)
            checkpoint.append([], sync=True)
        with contextlib.suppress(KeyboardInterrupt, EOFError):
            for number, (seed, label) in enumerate(schedule, 1):
                while (seed, label) not in _find_finished_trials(checkpoint):
                    _prompt_start(f"Trial {number} of {len(schedule)} ({label}), seed {seed}")
                    trial_config = dataclasses.replace(configs[label], seed=seed)
                    _run_attempt(runner, trial_config, label, checkpoint, note)
    remaining_count = len(set(schedule) - _find_finished_trials(checkpoint))
    rows = list(checkpoint.read_entries())
    _write_report(directory, experiment, config, rows, note, remaining_count)
    if remaining_count:
        command = f"ethobot study {experiment.name} --resume {directory.path}"
        _logger.info("%d to go: %s", remaining_count, command)
    else:
        checkpoint.path.unlink()
    return directory.path


def _check_attempts(checkpoint: StudyCheckpoint) -> None:
    columns = {"condition", "seed", "decision", "completed"}
    if not all(isinstance(row, dict) and columns <= {*row} for row in checkpoint.read_entries()):
        raise InputError(
            f"{checkpoint.path}: corrupt; expected {', '.join(sorted(columns))} on each line. "
            f"`ethobot analyze` still reads the trials in {checkpoint.path.parent}"
        )
    for warning in checkpoint.list_warnings():
        _logger.warning(warning)


def _find_finished_trials(checkpoint: StudyCheckpoint) -> set[tuple[int, str]]:
    rows = checkpoint.read_entries()
    return {(row["seed"], row["condition"]) for row in rows if row["decision"] != REDO}


def _prompt_start(title: str) -> None:
    answer = input(f"\n{title}. Reset the rig and press Enter, or q to leave: ")
    if answer.strip().casefold() in ("q", "quit"):
        raise KeyboardInterrupt


def _run_attempt(
    runner: TrialRunner, config: Config, label: str, checkpoint: StudyCheckpoint, study_note: str
) -> None:
    """Record one attempt, and store it with the operator's decision even if they interrupt."""
    sources = (f"trials/{number:03}" for number in itertools.count(1))
    source = next(name for name in sources if not (checkpoint.path.parent / name).exists())
    try:
        recorded = runner(config, checkpoint.path.parent / source)
    except EthobotError as error:
        _logger.error("%s", error)
        return
    experiment, outcome = runner.backend.experiment, recorded.outcome
    findings, warnings = recorded.build_findings(experiment), recorded.format_warnings()
    _logger.info("\n".join([*warnings, findings.headline]))
    decision, note = REDO, "left undecided"
    try:
        decision, note = _prompt_decision(default=KEEP if outcome.is_completed else REDO)
    finally:
        excluded = "" if decision == KEEP else f"{decision}: {note or 'no note'}"
        reason = excluded or outcome.reason or recorded.trial.quality_error
        row = {"condition": label, **recorded.row, "decision": decision, "note": note}
        row |= {"completed": not reason, "error": reason, "source": source}
        checkpoint.append([row], sync=True)
        summary: dict[str, Any] = {"run": outcome.to_summary(), "excluded": excluded}
        summary["note"] = note or study_note
        write_results(recorded.directory, experiment, [recorded.row], findings, warnings, **summary)


def _prompt_decision(default: str) -> tuple[str, str]:
    flush_keyboard_input()
    while True:
        answer = input(f"keep, redo or discard, then any note [{default}]: ").strip()
        word, _, note = (answer or default).partition(" ")
        for decision in (KEEP, REDO, DISCARD):
            if word.casefold().rstrip(",:") in (decision, decision[0]):
                return decision, note.strip()


def _write_report(
    directory: OutputDirectory,
    experiment: Experiment[Any],
    config: Config,
    rows: Sequence[Row],
    note: str,
    remaining_count: int,
) -> None:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if row["decision"] != REDO:
            groups.setdefault(str(row["condition"]), []).append(row)
    if not groups:
        raise RunError(f"no trial was kept; continue with --resume {directory.path}")
    warnings = []
    if remaining_count:
        findings = compare_conditions(groups, experiment.measures, same_seeds=False)
        warnings.append(f"The study is unfinished, with {remaining_count} trials to go.")
    else:
        factors = {key: len(levels) for key, levels in design.parse_factors(config).items()}
        findings = compare_conditions(groups, experiment.measures, factors)
    if failed_count := sum(not row["completed"] for row in rows):
        warnings.append(
            f"{failed_count} of {len(rows)} attempts were redone, discarded or aborted. They are "
            "marked in trials.csv and excluded from the means."
        )
    means = {label: summarize_measures(groups[label], experiment.measures) for label in groups}
    summary: dict[str, Any] = {"note": note, "failed": failed_count, "conditions": means}
    rows = order_columns(rows)
    write_results(directory, experiment, rows, findings, warnings, command="study", **summary)
