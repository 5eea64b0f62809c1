"""The search space, initial design and operators of the `robust` preset.

A point in this space encodes the paper's 116 genes, using prior knowledge. The problem is
symmetric from left to right, so mirrored rules share a coordinate. Precision matters most near the
target, so vertices are on a sinh scale. An asymmetric output triangle acts as a gain with an
offset, so it is parameterized by its peak, its offset and an extra half-width.
"""

import numpy as np
from numpy.random import Generator

from ethobot_core.evolution import GeneBounds
from ethobot_core.types import Floats
from gfs_cable.fuzzy.genome import OUTPUT_SET_NAMES, decode_genome
from gfs_cable.fuzzy.rule_base import ANTECEDENTS, RuleBase

_SPANS = (0.1, 3.2, 0.3, 2.0, 20.0)
"""The output spans twice the supply voltage, so that a rule at half strength can saturate it."""
_SINH_SCALE = 5.0
_ERROR, _TOWARD, _ANGLE, _ACROSS = slice(0, 5), slice(5, 10), slice(10, 12), slice(12, 14)
_OUTPUTS = slice(14, 29)
_RULES = slice(_OUTPUTS.stop, None)
# Mirroring a rule swaps the negative and positive sets of `angle` and `speed_across`.
_FREE_RULES, _FREE_RULE_INDICES = np.unique(
    [min((e, a, t, c), (e, 2 - a, t, 2 - c)) for e, a, t, c in ANTECEDENTS],
    axis=0,
    return_inverse=True,
)
_IS_RULE = np.arange(_RULES.start + len(_FREE_RULES)) >= _RULES.start
POINT_BOUNDS = GeneBounds(
    np.where(_IS_RULE, 0.0, -1.0), np.where(_IS_RULE, len(OUTPUT_SET_NAMES) - 1.0, 1.0), _IS_RULE
)

_INITIAL_STEP, _FINAL_STEP = 0.025, 0.008
_RULE_MUTATION_RATE = 0.15
"""The initial probability that a block of a child's rules changes. It is 0 from halfway on."""
_RULE_RESET_RATE = 0.15
"""The probability that a rule reverts to the initial design, so only useful changes persist."""


def decode_point(point: Floats, defuzzifier: str) -> RuleBase:
    peak, offset, extra_width = point[_OUTPUTS].reshape(-1, 3).T
    center = _from_sinh_scale(offset)
    half_width = np.abs(peak - center) + np.maximum(extra_width, 0)
    vertices = (
        _from_sinh_scale(point[_ERROR]),
        _mirror_vertices(*point[_ANGLE]),
        _from_sinh_scale(point[_TOWARD]),
        _mirror_vertices(*point[_ACROSS]),
        np.column_stack([center - half_width, peak, center + half_width]).ravel(),
    )
    rules = point[_RULES][_FREE_RULE_INDICES.ravel()]
    genome = np.append(np.clip(np.concatenate(vertices), -1, 1), rules)
    return decode_genome(genome, defuzzifier, _SPANS)


def sample_initial_points(count: int, rng: Generator) -> Floats:
    """Return `count` mutations of the initial design."""
    return MirroredMutation()(np.tile(_make_initial_design(), (count, 1)), POINT_BOUNDS, 0.0, rng)


def _make_initial_design() -> Floats:
    """Return a point with essentially four rules, one per quadrant of error and speed.

    A winch follows the effector: fast when it moves toward the target, and slowly when it moves
    away. This damps the cables' oscillation, because a winch lags. A small offset keeps them taut.
    """
    release_fast, release, hold, pull, pull_fast = range(5)
    by_error_and_speed = np.array(
        [[release_fast, release_fast, pull], [hold] * 3, [release, pull_fast, pull_fast]]
    )
    peaks = np.array([-10.0, -8.5, 0.1, 4.5, 16.0]) / _SPANS[-1]
    offsets = np.array([0.1, 0.1, 0.1, 0.1, 0.2]) / _SPANS[-1]
    narrow_sets = _to_sinh_scale(np.array([0.0, -0.005, 0.0, 0.005, 0.0]))
    outputs = np.column_stack([peaks, _to_sinh_scale(offsets), np.zeros(len(peaks))])
    error_set, _, speed_set, _ = _FREE_RULES.T
    rules = by_error_and_speed[error_set, speed_set]
    return np.concatenate([narrow_sets, narrow_sets, [0.5, 1.0] * 2, outputs.ravel(), rules])


class MeanCrossover:
    """Sets the vertices to the mean of all parents, which averages out the scenario noise."""

    identity = "recombine"

    def __call__(self, first: Floats, second: Floats, rng: Generator) -> Floats:
        rules = np.where(rng.random(first.shape) < _RULE_RESET_RATE, _make_initial_design(), first)
        return np.where(_IS_RULE, rules, np.concatenate([first, second]).mean(axis=0))


class MirroredMutation:
    """Adds antithetic pairs of decaying Gaussian steps, and sometimes changes a block of rules."""

    identity = "mutate"

    def __call__(
        self, genomes: Floats, bounds: GeneBounds, progress: float, rng: Generator
    ) -> Floats:
        step_size = _INITIAL_STEP * (_FINAL_STEP / _INITIAL_STEP) ** progress
        steps = np.repeat(step_size * rng.standard_normal(genomes.shape), 2, axis=0)[: len(genomes)]
        steps[1::2] *= -1
        mutants = np.where(bounds.is_integer, genomes, genomes + steps)
        for mutant in mutants:
            if rng.random() < _RULE_MUTATION_RATE * (1 - 2 * progress):
                # A block is all rules that match a random rule in the inputs that `mask` selects.
                mask = np.array([True, rng.random() < 0.7, True, rng.random() < 0.3])
                in_block = np.all(rng.choice(_FREE_RULES)[mask] == _FREE_RULES[:, mask], axis=1)
                mutant[_RULES][in_block] = rng.integers(len(OUTPUT_SET_NAMES))
        return mutants


def _mirror_vertices(foot: float, half_width: float) -> Floats:
    return np.array([-foot, -half_width, 0.0, half_width, foot])


def _from_sinh_scale(coordinates: Floats) -> Floats:
    return np.asarray(np.sinh(_SINH_SCALE * coordinates) / np.sinh(_SINH_SCALE))


def _to_sinh_scale(fractions: Floats) -> Floats:
    return np.asarray(np.arcsinh(fractions * np.sinh(_SINH_SCALE)) / _SINH_SCALE)
