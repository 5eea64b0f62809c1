"""Fit of the `imitation` preferences, so that the robots' executed motion matches the animals'.

Wheels and collision avoidance change the outcome of a movement. Each round therefore simulates two
kinematic robots, and moves each preference by the log-ratio of the animals' and the robots'
occupancy of its bin. This is iterative scaling of a maximum-entropy model.
"""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from ethobot_core.messages import X, Y
from ethobot_core.progress import make_progress_bar
from ethobot_core.types import Floats
from rat_td.analysis import reference_data
from rat_td.analysis.behaviour_labels import UNKNOWN, compute_time_shares, label_behaviours
from rat_td.analysis.kinematics import Pair, compute_robot_motion
from rat_td.config import ImitationSettings, RatsConfig
from rat_td.controllers import imitation
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT
from rat_td.controllers.imitation import PARTNER_DISTANCE, WALL_DISTANCE, ImitationModel
from rat_td.model import Model
from rat_td.rig import compute_arena_size
from rat_td.training.fitting import PERIOD_TICKS
from rat_td.training.recordings import Recordings

_KNOT_LEVELS = np.array([0.01, 0.06, 0.17, 0.32, 0.5, 0.68, 0.83, 0.94, 0.99])
_ROLLOUT_COUNT = 2  # per round
_VARIABLE_GAIN, _LAYOUT_GAIN, _BEHAVIOUR_GAIN, _EXIT_GAIN = 0.5, 1.5, 0.2, 0.3
_PSEUDO_OCCUPANCY = 2e-3  # limits the step for a rarely occupied bin
_WEIGHT_DECAY = 0.02  # bounds the preference for a bin that the robot cannot reach


class Occupancy(NamedTuple):
    """The fraction of time in each bin that the model has a parameter for."""

    variables: Floats
    layout: Floats
    behaviours: Floats
    exit_probabilities: Floats
    """By behaviour: the probability that it has ended one decision period later."""


def fit_preferences(
    fitted: ImitationModel, recordings: Recordings, config: RatsConfig, executor: Executor
) -> tuple[ImitationModel, list[dict[str, float]]]:
    """Return the model with preferences, and each round's distances from the training animals."""
    pairs, centre_range = recordings.training, recordings.centre_range
    reference = reference_data.compute_reference(pairs)
    knots = np.array([np.quantile(v, _KNOT_LEVELS) for v in _collect_samples(pairs, centre_range)])
    # The added ramp keeps the knots strictly increasing where many samples are equal.
    fitted = dataclasses.replace(fitted, knots=knots + _KNOT_LEVELS * 1e-3)
    target = _compute_occupancy(pairs, fitted.knots, centre_range)
    round_count, history = config.imitation.rounds, []
    seeds = np.random.default_rng(config.seed).integers(2**32, size=(round_count, _ROLLOUT_COUNT))
    config = dataclasses.replace(
        config,
        duration=config.imitation.rehearsal / _ROLLOUT_COUNT,
        arena=compute_arena_size(centre_range),
        partner="robot",
        imitation=ImitationSettings(blind=False),
    )
    with make_progress_bar(round_count, "iterative scaling", "round") as progress:
        for index, round_seeds in enumerate(seeds.tolist()):
            model = Model("imitation", centre_range, reference, fitted)
            configs = [dataclasses.replace(config, seed=seed) for seed in round_seeds]
            jobs = [executor.submit(_measure_rollout, model, seeded) for seeded in configs]
            occupancies, scores = zip(*(job.result() for job in jobs), strict=True)
            actual = Occupancy(*(np.mean(part, axis=0) for part in zip(*occupancies, strict=True)))
            history.append({key: float(np.mean([row[key] for row in scores])) for key in scores[0]})
            fitted = _update_model(
                fitted, target, actual, min(1.0, 2.2 * (1 - index / round_count))
            )
            progress.update()
    return fitted, history


def _measure_rollout(model: Model, config: RatsConfig) -> tuple[Occupancy, dict[str, float]]:
    from rat_td.simulation.compiled_trial import simulate_rollout

    poses, joints, _, _ = simulate_rollout(config, model, is_kinematic=True)
    first, second = (compute_robot_motion(poses[:, rat], joints[:, rat]) for rat in range(2))
    occupancy = _compute_occupancy([(first, second)], model.imitation.knots, model.centre_range)
    profile = reference_data.compute_profile([(first, second)], model.reference)
    return occupancy, reference_data.compare_profile(profile, model.reference)


def _update_model(
    model: ImitationModel, target: Occupancy, actual: Occupancy, step_size: float
) -> ImitationModel:
    variables, layout, behaviours, exits = (
        step_size * np.log((animals + _PSEUDO_OCCUPANCY) / (robots + _PSEUDO_OCCUPANCY))
        for animals, robots in zip(target, actual, strict=True)
    )
    decay = 1 - step_size * _WEIGHT_DECAY
    return dataclasses.replace(
        model,
        transitions=model.transitions + _BEHAVIOUR_GAIN * behaviours,
        persistence=model.persistence - _EXIT_GAIN * exits[:, None],
        preferences=decay * model.preferences + _VARIABLE_GAIN * variables,
        layout_preferences=decay * model.layout_preferences + _LAYOUT_GAIN * layout,
    )


def _collect_samples(pairs: Sequence[Pair], centre_range: Floats) -> list[Floats]:
    """Return the samples for each row of `ImitationModel.knots`."""
    samples = reference_data.collect_samples(pairs)
    positions = np.concatenate([rat.position for pair in pairs for rat in pair])
    positions, bounds = positions[np.isfinite(positions)], centre_range / 2
    distances = np.minimum(bounds[X] - np.abs(positions.real), bounds[Y] - np.abs(positions.imag))
    samples.insert(WALL_DISTANCE, distances.clip(0))
    return samples


def _compute_occupancy(pairs: Sequence[Pair], knots: Floats, centre_range: Floats) -> Occupancy:
    samples = _collect_samples(pairs, centre_range)[:PARTNER_DISTANCE]
    variables = [weights.mean(axis=0) for weights in map(_compute_knot_weights, samples, knots)]
    distance, bearing = reference_data.collect_layout_samples(pairs)
    sectors = _compute_knot_weights(bearing, np.linspace(0, np.pi, imitation.BEARING_KNOT_COUNT))
    layout = _compute_knot_weights(distance, knots[PARTNER_DISTANCE]).T @ sectors / len(sectors)
    labels = np.concatenate([label_behaviours(rat) for pair in pairs for rat in pair])
    current, following = labels[:-PERIOD_TICKS], labels[PERIOD_TICKS:]
    is_valid = (current != UNKNOWN) & (following != UNKNOWN)
    exit_counts = np.bincount(current[is_valid], (current != following)[is_valid], BEHAVIOUR_COUNT)
    exits = (exit_counts + 1) / (np.bincount(current[is_valid], minlength=BEHAVIOUR_COUNT) + 2)
    return Occupancy(np.array(variables), layout, compute_time_shares(labels), exits)


def _compute_knot_weights(values: Floats, knots: Floats) -> Floats:
    """Return the linear interpolation weights as [value, knot]."""
    indices = np.interp(values, knots, np.arange(len(knots)))
    return np.asarray((1 - np.abs(indices[:, None] - np.arange(len(knots)))).clip(0))
