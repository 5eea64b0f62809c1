"""The interaction information entropy of eq. 1, and the bias of its estimate."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy.special import xlogy

from ethobot_core.types import Floats
from rat_td.analysis.behaviour_labels import UNKNOWN, Labels, label_behaviours
from rat_td.analysis.kinematics import Pair
from rat_td.config import RATE_HZ
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT

LabelPair: TypeAlias = tuple[Labels, Labels]

FRAGMENT_S, FRAGMENT_COUNT = 10.0, 12
_LAG_TICKS = round(0.25 * RATE_HZ)  # from B to B'
_SHUFFLE_SHIFTS = [tenths / 10 for tenths in range(1, 10)]


def compute_transfer_entropy(pairs: Sequence[LabelPair], shifts: Sequence[float] = (0.0,)) -> float:
    """Eq. 1 in bits, read as Σ p(B2', B2, B1') log2 [p(B2' | B2, B1') / p(B2' | B2)].

    Counts are pooled over the pairs. The result is averaged over both directions and over `shifts`,
    which rotate the source rat's valid samples by a fraction of their number.
    """
    bits, shape = [], (BEHAVIOUR_COUNT,) * 3
    for order in (1, -1):
        counts = np.zeros((len(shifts), BEHAVIOUR_COUNT**3))
        for source, target in (pair[::order] for pair in pairs):
            triples = np.array([target[_LAG_TICKS:], target[:-_LAG_TICKS], source[_LAG_TICKS:]])
            future, past, other = triples[:, (triples != UNKNOWN).all(axis=0)].astype(np.intp)
            own_cells = (future * BEHAVIOUR_COUNT + past) * BEHAVIOUR_COUNT
            for row, shift in zip(counts, shifts, strict=True):
                cells = own_cells + np.roll(other, int(shift * len(other)))
                row += np.bincount(cells, minlength=len(row))
        bits += [_compute_conditional_information(row.reshape(shape)) for row in counts]
    return float(np.mean(bits))


def compute_shuffled_entropy(pairs: Sequence[LabelPair]) -> float:
    """Estimate the bias of eq. 1 in bits, from time-shifted pairs with the same sample count."""
    return compute_transfer_entropy(pairs, _SHUFFLE_SHIFTS)


def compute_fragment_entropies(pair: Pair) -> Floats:
    """Figure 7: return eq. 1 for the first twelve 10 s fragments; NaN if under half is tracked."""
    tick_count, labels = round(FRAGMENT_S * RATE_HZ), [label_behaviours(rat) for rat in pair]
    bits = np.full(FRAGMENT_COUNT, np.nan)
    for index in range(FRAGMENT_COUNT):
        first, second = (rat[index * tick_count : (index + 1) * tick_count] for rat in labels)
        if np.count_nonzero((first != UNKNOWN) & (second != UNKNOWN)) >= tick_count / 2:
            bits[index] = compute_transfer_entropy([(first, second)])
    return bits


def average_finite(rows: Floats) -> Floats:
    """Return `np.nanmean` of each column, without its warning for a column of NaN."""
    counts = np.isfinite(rows).sum(axis=0)
    return np.asarray(np.nansum(rows, axis=0) / np.where(counts > 0, counts, np.nan))


def _compute_conditional_information(counts: Floats) -> float:
    """Return I(future; other | past) in bits, from counts as [future, past, other]."""
    if not counts.any():
        return np.nan
    joint = counts / counts.sum()
    marginals = joint, joint.sum(axis=(0, 2)), joint.sum(axis=0), joint.sum(axis=2)
    total, past, past_other, future_past = (xlogy(p, p).sum() for p in marginals)
    return max(float(total + past - past_other - future_past) / np.log(2), 0.0)
