"""Evaluation of a genome in a trial on the ROS graph, as the paper did on its physical robot."""

import dataclasses
import logging
from collections.abc import Callable

import numpy as np

from ethobot_core.errors import RunError
from ethobot_core.experiment.trial import Trial
from ethobot_core.types import Floats
from rat_maze_ga.analysis.metrics import analyze_trial
from rat_maze_ga.channels import INTERNALS
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.model import replace_weights

RunTrial = Callable[[MazeConfig], Trial[MazeConfig]]

_MAX_MISSING_S = 0.5
"""The time that may be missing at the end of a trial, or elapse before the genome arrives."""


def evaluate_on_robot(
    run_trial: RunTrial, config: MazeConfig, weights: Floats, seed: int
) -> Floats:
    """Return the transition counts of one valid trial. A failed trial is retried, never scored."""
    config = replace_weights(config, weights)
    attempt_count = config.evolution.retries + 1
    for attempt in range(attempt_count):
        try:
            trial = run_trial(dataclasses.replace(config, seed=(seed + attempt) % 2**32))
            _check_trial(trial, weights)
            return analyze_trial(trial).visits.count_transitions()
        except RunError as error:
            fault = str(error)
            if attempt + 1 < attempt_count:
                logging.getLogger("ethobot").warning("retrying a failed trial: %s", fault)
    raise RunError(f"paused after {attempt_count} failed trials (`evolution.retries`): {fault}")


def _check_trial(trial: Trial[MazeConfig], weights: Floats) -> None:
    internals = trial.signals.get(INTERNALS.topic)
    if internals is None or not len(internals.time):
        raise RunError(f"no message on {INTERNALS.topic}")
    reported_sums = internals.values[:, INTERNALS.codec.names.index("weights_sum")]
    has_genome = np.isclose(reported_sums, weights.sum())
    if not has_genome[-1] or not has_genome[internals.time > _MAX_MISSING_S].all():
        raise RunError(f"the robot did not confirm the genome (weights_sum={weights.sum():g})")
    end_s, duration = analyze_trial(trial).visits.times[-1], trial.config.duration
    if end_s < duration - _MAX_MISSING_S:
        raise RunError(f"the robot's track ends at {end_s:.1f} s; duration is {duration:g} s")
