"""Evaluation of a trained policy and its control conditions against the held-out animals."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ethobot_core.analysis.statistics import get_column
from ethobot_core.types import Floats
from rat_td.analysis import evaluation_summary, kinematics
from rat_td.analysis.evaluation_summary import SIMILARITY_BIN_COUNT, EvaluationSummary
from rat_td.analysis.kinematics import CHANNELS, SPEED_CHANNEL, Motion, Pair
from rat_td.analysis.metrics import SHARE_COLUMNS, score_pairs
from rat_td.analysis.reference_data import Reference
from rat_td.analysis.similarity import compute_similarity_matrix
from rat_td.analysis.transfer_entropy import average_finite, compute_fragment_entropies
from rat_td.config import RATE_HZ, RatsConfig
from rat_td.model import Model
from rat_td.rig import compute_arena_size
from rat_td.training.recordings import Recordings

_SEGMENT_TICKS = round(evaluation_summary.SIMILARITY_BIN_S * SIMILARITY_BIN_COUNT * RATE_HZ)
_WINDOW_TICKS = round(RATE_HZ)  # the 1 s window of figure 6B


def simulate_pair(model: Model, config: RatsConfig) -> Pair:
    """Simulate two robots in the built-in plant, in an arena that matches the model's animals."""
    from rat_td.simulation.compiled_trial import run_compiled_trial

    arena = compute_arena_size(model.centre_range)
    config = dataclasses.replace(config, partner="robot", replay=None, arena=arena)
    return kinematics.compute_pair_motion(run_compiled_trial(config, model))


def evaluate_animals(recordings: Recordings, reference: Reference) -> dict[str, EvaluationSummary]:
    """Evaluate the held-out pairs, the same pairs with one rat delayed, and the training pairs."""
    held_out = recordings.held_out
    shifted = [(first, _delay_motion(second)) for first, second in held_out]
    both_delayed = [(_delay_motion(first), _delay_motion(second)) for first, second in held_out]
    return {
        evaluation_summary.HELD_OUT: evaluate_pairs(held_out, [], reference),
        evaluation_summary.SHIFTED: dataclasses.replace(
            evaluate_pairs(shifted, [], reference), **_compute_similarities(both_delayed, held_out)
        ),
        evaluation_summary.OTHER_RATS: evaluate_pairs(recordings.training, held_out, reference),
    }


def evaluate_pairs(
    pairs: list[Pair], held_out: list[Pair], reference: Reference
) -> EvaluationSummary:
    """Score the pooled pairs, and compute their similarity to `held_out` unless that is empty."""
    row = score_pairs(pairs, reference)
    entropies = [compute_fragment_entropies(segment) for segment in _split_segments(pairs)]
    return EvaluationSummary(
        np.concatenate([get_column([row], name) for name in evaluation_summary.SCORE_COLUMNS]),
        np.concatenate([get_column([row], name) for name in SHARE_COLUMNS]),
        fragment_bits=average_finite(np.array(entropies)),
        **(_compute_similarities(pairs, held_out) if held_out else {}),
    )


def _delay_motion(rat: Motion) -> Motion:
    delay_ticks = min(round(evaluation_summary.SHIFT_S * RATE_HZ), len(rat) // 2)
    return rat[np.roll(np.arange(len(rat)), delay_ticks)]


def _split_segments(pairs: Sequence[Pair]) -> list[Pair]:
    """Split recordings into segments of two minutes, the time span of figures 6 and 7."""
    return [
        (first[start : start + _SEGMENT_TICKS], second[start : start + _SEGMENT_TICKS])
        for first, second in pairs
        for start in range(0, max(len(first) - _SEGMENT_TICKS // 2, 1), _SEGMENT_TICKS)
    ]


def _compute_similarities(pairs: Sequence[Pair], held_out: Sequence[Pair]) -> dict[str, Floats]:
    """Figure 6: correlate each rat with the same rat of a held-out pair, segment by segment."""
    groups = [
        np.array([[_pad_variables(rat) for rat in pair] for pair in _split_segments(group)])
        for group in (pairs, held_out)
    ]
    indices = np.arange(max(map(len, groups)))  # The shorter group is repeated.
    tested, real = (group[indices % len(group)].reshape(-1, len(CHANNELS)) for group in groups)
    has_data = np.isfinite(real).any(axis=0)
    is_defined = np.outer(np.isfinite(tested).any(axis=0), has_data)
    matrix = np.where(is_defined, compute_similarity_matrix(tested, real), np.nan)
    # [segment and rat, time bin, window, tick, channel]
    shape = 2 * len(indices), SIMILARITY_BIN_COUNT, -1, _WINDOW_TICKS, len(CHANNELS)
    tested, real = tested.reshape(shape), real.reshape(shape)
    diagonals = np.diagonal(compute_similarity_matrix(tested, real), axis1=-2, axis2=-1)
    means = diagonals[..., has_data].sum(axis=-1) / max(has_data.sum(), 1)
    is_complete = np.isfinite(tested[..., SPEED_CHANNEL] + real[..., SPEED_CHANNEL]).all(axis=-1)
    by_bin = np.where(is_complete, means, np.nan).swapaxes(1, 2).reshape(-1, SIMILARITY_BIN_COUNT)
    return {"similarity": matrix, "short_similarity": average_finite(by_bin)}


def _pad_variables(rat: Motion) -> Floats:
    padding = (0, _SEGMENT_TICKS - len(rat)), (0, 0)
    return np.pad(kinematics.compute_motion_variables(rat), padding, constant_values=np.nan)
