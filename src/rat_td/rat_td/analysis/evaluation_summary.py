"""Summary statistics that a model stores, so that the study's figures need no recordings."""

from dataclasses import dataclass

from ethobot_core.kernels.structured_arrays import make_nan_field
from ethobot_core.types import Floats
from rat_td.analysis.kinematics import CHANNELS
from rat_td.analysis.transfer_entropy import FRAGMENT_COUNT
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT

# Names of the control conditions.
BLIND, ON_NOISE, RANDOM = "imitation, blind", "paper, trained on noise", "random"
HELD_OUT, SHIFTED, OTHER_RATS = "held-out animals", "time-shifted real pair", "real against real"
DISTANCE_COLUMNS = ("own_motion_w1", "partner_distance_w1", "partner_layout_js")
SCORE_COLUMNS = (*DISTANCE_COLUMNS, "transfer_entropy_bits", "transfer_entropy_shuffled_bits")
REWARD_BIN_COUNT = 40
SIMILARITY_BIN_S, SIMILARITY_BIN_COUNT = 5.0, 24
SHIFT_S = 30.0


@dataclass(frozen=True)
class EvaluationSummary:
    """A policy or control condition compared with the held-out animals; NaN if not applicable."""

    scores: Floats = make_nan_field(len(SCORE_COLUMNS))
    behaviours: Floats = make_nan_field(BEHAVIOUR_COUNT)
    iterations: Floats = make_nan_field(REWARD_BIN_COUNT)
    rewards: Floats = make_nan_field(REWARD_BIN_COUNT)  # figure 5B
    similarity: Floats = make_nan_field(len(CHANNELS), len(CHANNELS))  # figure 6A
    short_similarity: Floats = make_nan_field(SIMILARITY_BIN_COUNT)  # figure 6B
    fragment_bits: Floats = make_nan_field(FRAGMENT_COUNT)  # figure 7

    @property
    def scores_by_column(self) -> dict[str, float]:
        """`scores`, keyed by `SCORE_COLUMNS`."""
        return dict(zip(SCORE_COLUMNS, self.scores.tolist(), strict=True))
