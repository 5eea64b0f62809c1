"""Summary statistics of real pairs, and the distances of other pairs from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from ethobot_core.kernels.structured_arrays import make_zeros_field
from ethobot_core.types import Floats
from rat_td.analysis.behaviour_labels import compute_time_shares, label_behaviours
from rat_td.analysis.kinematics import Motion, Pair, compute_layout
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT

VARIABLES = ("speed", "turn_rate", "bend", "distance")  # Turn rate and bend are absolute values.
QUANTILE_LEVELS = (np.arange(400) + 0.5) / 400
_BIN_COUNT = 4  # for the partner's distance, and for its |bearing|
_MIN_DEVIATION = 1e-3


@dataclass(frozen=True)
class Reference:
    """Statistics of the held-out animals. A model stores them, so scoring needs no recordings."""

    quantiles: Floats = make_zeros_field(len(VARIABLES), len(QUANTILE_LEVELS))
    deviations: Floats = make_zeros_field(len(VARIABLES))
    distance_quartiles: Floats = make_zeros_field(_BIN_COUNT - 1)
    layout: Floats = make_zeros_field(_BIN_COUNT, _BIN_COUNT)
    """Fraction of time by the partner's distance quartile and 45° sector of |bearing|."""
    behaviours: Floats = make_zeros_field(BEHAVIOUR_COUNT)


class Profile(NamedTuple):
    """The quantiles of some pairs, and their layout histogram in the bins of a reference."""

    quantiles: Floats
    layout: Floats


def compute_reference(pairs: Sequence[Pair]) -> Reference:
    """Compute the reference statistics of pairs of animals."""
    samples = collect_samples(pairs)
    quartiles = np.quantile(samples[VARIABLES.index("distance")], [0.25, 0.5, 0.75])
    return Reference(
        np.array([_compute_quantiles(values) for values in samples]),
        np.array([max(values.std(), _MIN_DEVIATION) for values in samples]),
        quartiles,
        _compute_layout_histogram(pairs, quartiles),
        compute_time_shares(np.concatenate([label_behaviours(rat) for rat in _list_scored(pairs)])),
    )


def compute_profile(pairs: Sequence[Pair], reference: Reference) -> Profile:
    """Compute the distributions that are compared with `reference`."""
    quantiles = np.array([_compute_quantiles(values) for values in collect_samples(pairs)])
    return Profile(quantiles, _compute_layout_histogram(pairs, reference.distance_quartiles))


def pool_profiles(profiles: Sequence[Profile]) -> Profile:
    """Merge the profiles of trials of equal duration."""
    quantiles = np.hstack([profile.quantiles for profile in profiles])
    layout = np.mean([profile.layout for profile in profiles], axis=0)
    return Profile(np.array([_compute_quantiles(values) for values in quantiles]), layout)


def compare_profile(profile: Profile, reference: Reference) -> dict[str, float]:
    """Return the Wasserstein distances in standard deviations, and the JS divergence in bits."""
    distances = np.abs(profile.quantiles - reference.quantiles).mean(axis=1) / reference.deviations
    mixture = (profile.layout + reference.layout) / 2
    nats = (rel_entr(profile.layout, mixture) + rel_entr(reference.layout, mixture)).sum() / 2
    return {
        "own_motion_w1": float(distances[:-1].mean()),
        "partner_distance_w1": float(distances[-1]),
        "partner_layout_js": float(nats / math.log(2)),
        **{f"{name}_w1": float(w1) for name, w1 in zip(VARIABLES[:-1], distances, strict=False)},
    }


def collect_samples(pairs: Sequence[Pair]) -> list[Floats]:
    """Return all finite samples of each of `VARIABLES`."""
    rats = _list_scored(pairs)
    samples = (
        np.concatenate([rat.speed for rat in rats]),
        np.abs(np.concatenate([rat.turn_rate for rat in rats])),
        np.abs(np.concatenate([rat.bend for rat in rats])),
        np.concatenate([np.abs(first.position - second.position) for first, second in pairs]),
    )
    return [values[np.isfinite(values)] for values in samples]


def collect_layout_samples(pairs: Sequence[Pair]) -> Floats:
    """Return all finite samples of the partner's distance and |bearing|, as two rows."""
    views = [view for pair in pairs for view in (pair, pair[::-1])[: count_scored(pair)]]
    samples = np.concatenate([compute_layout(own, partner) for own, partner in views], axis=1)
    return np.asarray(samples[:, np.isfinite(samples).all(axis=0)])


def count_scored(pair: Pair) -> int:
    """Return how many rats of a pair are scored: a robot's animal partner is not."""
    return 1 if pair[0].joints is not None and pair[1].joints is None else 2


def _list_scored(pairs: Sequence[Pair]) -> list[Motion]:
    return [rat for pair in pairs for rat in pair[: count_scored(pair)]]


def _compute_layout_histogram(pairs: Sequence[Pair], quartiles: Floats) -> Floats:
    distance, bearing = collect_layout_samples(pairs)
    sector = (bearing / np.pi * _BIN_COUNT).astype(np.intp).clip(0, _BIN_COUNT - 1)
    cells = np.searchsorted(quartiles, distance) * _BIN_COUNT + sector
    counts = np.bincount(cells, minlength=_BIN_COUNT**2).reshape(_BIN_COUNT, _BIN_COUNT)
    return np.asarray(counts / (len(cells) or np.nan))


def _compute_quantiles(values: Floats) -> Floats:
    if len(values) == 0:
        return QUANTILE_LEVELS * np.nan
    return np.asarray(np.sort(values)[(QUANTILE_LEVELS * len(values)).astype(np.intp)])
