"""Scoring of a simulated or real trial against the model's held-out animals."""

import numpy as np

from ethobot_core.experiment import Measure
from ethobot_core.experiment.trial import Trial
from ethobot_core.types import Row
from rat_td.analysis.behaviour_labels import compute_time_shares, label_behaviours
from rat_td.analysis.kinematics import Pair, compute_pair_motion
from rat_td.analysis.reference_data import Reference, compare_profile, compute_profile, count_scored
from rat_td.analysis.transfer_entropy import compute_shuffled_entropy, compute_transfer_entropy
from rat_td.config import RatsConfig
from rat_td.controllers.behaviours import BEHAVIOUR_NAMES
from rat_td.model import get_model

ENTROPY = Measure("transfer_entropy_bits", "Transfer entropy (millibits)", 1000)
SHUFFLED_ENTROPY = Measure("transfer_entropy_shuffled_bits", "The same, shuffled (millibits)", 1000)
MEASURES = (
    Measure("own_motion_w1", "Own motion (W1 / sd)"),
    Measure("partner_distance_w1", "Partner distance (W1 / sd)"),
    Measure("partner_layout_js", "Partner layout (JS, millibits)", 1000),
    ENTROPY,
    SHUFFLED_ENTROPY,
)
SHARE_COLUMNS = tuple(f"{name}_share" for name in BEHAVIOUR_NAMES)


def score_trial(trial: Trial[RatsConfig]) -> Row:
    """Return a trial's row of `trials.csv`."""
    return score_pairs([compute_pair_motion(trial)], get_model(trial.config).reference)


def score_pairs(pairs: list[Pair], reference: Reference) -> Row:
    """Return one row of scores for the pooled pairs."""
    labels = [(label_behaviours(first), label_behaviours(second)) for first, second in pairs]
    scored = [np.hstack(labels[index][: count_scored(pair)]) for index, pair in enumerate(pairs)]
    return {
        **compare_profile(compute_profile(pairs, reference), reference),
        ENTROPY.column: compute_transfer_entropy(labels),
        SHUFFLED_ENTROPY.column: compute_shuffled_entropy(labels),
        **dict(zip(SHARE_COLUMNS, compute_time_shares(np.hstack(scored)).tolist(), strict=True)),
    }
