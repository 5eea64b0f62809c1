"""Maximum-likelihood fit of the `imitation` policy to the animals' motion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from ethobot_core.kernels.jit import kernel
from ethobot_core.messages import X, Y
from ethobot_core.types import Floats
from rat_td.analysis.behaviour_labels import UNKNOWN, label_behaviours
from rat_td.analysis.kinematics import Motion, Pair
from rat_td.config import RATE_HZ
from rat_td.controllers import imitation
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT
from rat_td.controllers.imitation import AGE_COUNT, FEATURE_COUNT, HEADING, MOVEMENT_SIZE, Z_SCORES
from rat_td.training.recordings import POSTURE_CHANNELS, Recordings

PERIOD_TICKS = round(imitation.DECISION_PERIOD * RATE_HZ)
_QUANTILE_LEVELS = special.ndtr(Z_SCORES)
_RIDGE = 1.0
_MIN_TICK_COUNT = 20
_MIRROR = np.array([1.0, -1.0, -1.0])
"""Left-right symmetry: each sample is also used with turn rate and bend negated."""


class Transitions(NamedTuple):
    """Samples of two consecutive decision periods."""

    behaviour: NDArray[np.intp]
    bout_age: NDArray[np.intp]
    features: Floats
    next_behaviour: NDArray[np.intp]
    movement: Floats
    next_movement: Floats


def fit_imitation_model(recordings: Recordings) -> imitation.ImitationModel:
    """Fit all parameters except the preferences, which `fit_preferences` adds."""
    pairs = recordings.training
    by_rat = [_extract_transitions(*pair[::order]) for pair in pairs for order in (1, -1)]
    samples = Transitions(*map(np.concatenate, zip(*by_rat, strict=True)))
    quantiles = _fit_movement_quantiles(pairs)
    postures = [recordings.postures.get(name, np.zeros(1)) for name in POSTURE_CHANNELS]
    return imitation.ImitationModel(
        *_fit_behaviour_logits(samples),
        quantiles,
        *_fit_copula(samples, quantiles),
        np.array([np.quantile(angles, _QUANTILE_LEVELS) for angles in postures]),
    )


def _stack_movements(rat: Motion) -> Floats:
    return np.column_stack([rat.speed, rat.turn_rate, rat.bend])


def _stack_poses(rat: Motion) -> Floats:
    return np.column_stack([rat.position.real, rat.position.imag, rat.heading])


def _extract_transitions(own: Motion, partner: Motion) -> Transitions:
    """Sample the features at the start of each decision period, and the motion at its middle."""
    starts = np.arange(PERIOD_TICKS, len(own) - PERIOD_TICKS, PERIOD_TICKS)
    middles = starts + PERIOD_TICKS // 2
    labels, movements = (
        label_behaviours(own)[middles].astype(np.intp),
        _stack_movements(own)[middles],
    )
    features = _compute_features(_stack_poses(own), _stack_poses(partner), starts)
    periods = np.arange(len(starts))
    bout_starts = np.maximum.accumulate(np.where(np.diff(labels, prepend=UNKNOWN), periods, 0))
    ages = np.minimum(periods - bout_starts, AGE_COUNT - 1)
    rows = np.flatnonzero((labels[:-1] != UNKNOWN) & (labels[1:] != UNKNOWN))
    return Transitions(
        labels[rows], ages[rows], features[rows + 1], labels[rows + 1], *movements[[rows, rows + 1]]
    )


@kernel
def _compute_features(own: Floats, partner: Floats, ticks: NDArray[np.intp]) -> Floats:
    features = np.empty((len(ticks), FEATURE_COUNT))
    for row, tick in enumerate(ticks):
        previous = _get_pose(partner, tick - PERIOD_TICKS)
        poses = _get_pose(own, tick), _get_pose(partner, tick), previous
        features[row] = imitation.compute_partner_features(*poses)
    return features


@kernel
def _get_pose(poses: Floats, tick: int) -> imitation.PlanarPose:
    return poses[tick, X], poses[tick, Y], poses[tick, HEADING]


def _fit_behaviour_logits(samples: Transitions) -> tuple[Floats, Floats, Floats, Floats]:
    """Fit a multinomial logit. A tracking gap resets a bout's age, but is not a transition."""
    current, features, is_valid = samples.behaviour, samples.features, np.isfinite(samples.features)
    means = np.where(is_valid, features, 0).sum(axis=0) / is_valid.sum(axis=0).clip(1)
    inputs = np.hstack([np.eye(BEHAVIOUR_COUNT)[current], np.where(is_valid, features - means, 0)])
    rows, age_cells = np.arange(len(inputs)), current * AGE_COUNT + samples.bout_age
    linear_count, age_cell_count = inputs.shape[1] * BEHAVIOUR_COUNT, BEHAVIOUR_COUNT * AGE_COUNT

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        logits = inputs @ weights[:linear_count].reshape(-1, BEHAVIOUR_COUNT)
        logits[rows, current] += weights[linear_count:][age_cells]
        log_probabilities = special.log_softmax(logits, axis=1)
        errors = np.exp(log_probabilities)
        errors[rows, samples.next_behaviour] -= 1
        age_gradient = np.bincount(age_cells, errors[rows, current], age_cell_count)
        gradient = np.concatenate([(inputs.T @ errors).ravel(), age_gradient]) + _RIDGE * weights
        log_likelihood = log_probabilities[rows, samples.next_behaviour].sum()
        return _RIDGE * weights @ weights / 2 - log_likelihood, gradient

    initial = np.zeros(linear_count + age_cell_count)
    weights = optimize.minimize(compute_loss, initial, jac=True, method="L-BFGS-B").x
    linear = weights[:linear_count].reshape(-1, BEHAVIOUR_COUNT)
    persistence = weights[linear_count:].reshape(-1, AGE_COUNT)
    return linear[:BEHAVIOUR_COUNT], persistence, means, linear[BEHAVIOUR_COUNT:]


def _fit_movement_quantiles(pairs: Sequence[Pair]) -> Floats:
    """Fit each behaviour's quantiles. One with too few samples uses those of all behaviours."""
    labels = np.concatenate([label_behaviours(rat) for pair in pairs for rat in pair])
    movements = np.concatenate([_stack_movements(rat) for pair in pairs for rat in pair])
    tables = []
    for behaviour in range(BEHAVIOUR_COUNT):
        has_samples = np.count_nonzero(labels == behaviour) >= _MIN_TICK_COUNT
        values = movements[labels == behaviour if has_samples else labels != UNKNOWN]
        tables.append(
            np.quantile(np.vstack([values, values * _MIRROR]), _QUANTILE_LEVELS, axis=0).T
        )
    return np.array(tables)


def _fit_copula(samples: Transitions, quantiles: Floats) -> tuple[Floats, Floats]:
    """Fit a first-order autoregressive Gaussian copula for each behaviour, by ridge regression."""
    inputs = _compute_z_scores(samples.movement, samples.behaviour, quantiles)
    outputs = _compute_z_scores(samples.next_movement, samples.next_behaviour, quantiles)
    ridge = _RIDGE * np.eye(MOVEMENT_SIZE)
    carry_over, spread = [], []
    for behaviour in range(BEHAVIOUR_COUNT):
        x, y = (z_scores[samples.next_behaviour == behaviour] for z_scores in (inputs, outputs))
        x, y = np.vstack([x, x * _MIRROR]), np.vstack([y, y * _MIRROR])
        weights = np.linalg.solve(x.T @ x + ridge, x.T @ y)
        residuals = y - x @ weights
        carry_over.append(weights.T)
        spread.append(np.linalg.cholesky((residuals.T @ residuals + ridge) / (len(y) + _RIDGE)))
    return np.array(carry_over), np.array(spread)


def _compute_z_scores(movements: Floats, labels: NDArray[np.intp], quantiles: Floats) -> Floats:
    z_scores = np.zeros_like(movements)
    for behaviour, tables in enumerate(quantiles):
        rows = labels == behaviour
        for column, table in enumerate(tables):
            # A stationary animal gives tied values, which take the midpoint of their z-scores.
            upper = np.interp(movements[rows, column], table, Z_SCORES)
            lower = -np.interp(-movements[rows, column], -table[::-1], Z_SCORES)
            z_scores[rows, column] = (upper + lower) / 2
    return z_scores
