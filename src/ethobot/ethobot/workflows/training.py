"""Training of an experiment's controller."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ethobot.workflows.request import Request
from ethobot.workflows.results import add_resume_hint, write_results
from ethobot.workflows.trial import open_training_runner
from ethobot_core.analysis.trial_loader import TrialLoader
from ethobot_core.errors import InputError
from ethobot_core.experiment import TrainingRequest
from ethobot_core.io.model_file import MODEL_FILE, write_model
from ethobot_core.output_directory import (
    TRAINING_CHECKPOINT_FILE,
    check_output_unused,
    create_output_directory,
    is_unstarted,
    lock_output_directory,
)
from ethobot_core.study.executors import open_executor


def train_model(
    request: Request,
    data_paths: Sequence[Path],
    arena_file: Path | None,
    resume_directory: Path | None,
    scheduler: str | None,
    thread_count: int | None,
) -> Path:
    """Train, keeping a checkpoint until the model is written. Return the output directory."""
    experiment = request.experiment
    if experiment.training is None:
        raise InputError(f"`{experiment.name}` has no model to train; try `ethobot study`")
    if resume_directory:
        request = request.resume_from(resume_directory / TRAINING_CHECKPOINT_FILE)
    overrides = request.merge_overrides()
    earlier_data_paths, earlier_arena_file = request.find_earlier_inputs()
    arena_file = arena_file or earlier_arena_file
    loader = TrialLoader(experiment, overrides, arena_file)
    if loader.config.robot_controllers:
        raise InputError("robot_controllers: training fits one controller for the whole team")
    path = resume_directory or request.output_directory
    reused_path = path if path and (resume_directory or is_unstarted(path)) else None
    if not reused_path:
        check_output_unused(path)
    config, data = loader.config, loader.load_complete_trials(data_paths or earlier_data_paths)
    with (
        lock_output_directory(reused_path)
        if reused_path
        else create_output_directory(path, f"{experiment.name}_train")
    ) as directory:
        inputs: dict[str, Any] = {
            "arena": arena_file and str(directory.copy_input(arena_file)),
            "data": [str(path.absolute()) for path in data],
        }
        if not resume_directory:
            directory.write_summary({"experiment": experiment.name, **inputs})
            directory.write_config(config)
        checkpoint = directory.path / TRAINING_CHECKPOINT_FILE
        with (
            add_resume_hint(checkpoint),
            open_executor(scheduler, thread_count) as executor,
            open_training_runner(experiment, directory.path) as run_trial,
        ):
            result = experiment.training.train(
                TrainingRequest(config, frozenset(overrides), data, checkpoint, executor, run_trial)
            )
        write_model(directory.path / MODEL_FILE, experiment.name, config.controller, result.model)
        summary: dict[str, Any] = {"command": "train", "note": request.note, **inputs}
        write_results(directory, experiment, result.rows, result.findings, **summary)
        checkpoint.unlink(missing_ok=True)
    logging.getLogger(__name__).info("Model: %s", (directory.path / MODEL_FILE).absolute())
    return directory.path
