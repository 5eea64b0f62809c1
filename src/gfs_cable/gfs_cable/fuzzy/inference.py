"""Exact Mamdani inference: defuzzification is analytic, without sampling the output range.

A `mask` is an integer whose bit i selects set i of a variable.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from gfs_cable.fuzzy.rule_base import INPUT_COUNT, MAX_OUTPUT_SETS, NO_RULE, RuleBase

Grades = tuple[float, float, float]
"""The membership of one input value in each of its sets."""

_TOLERANCE = 1e-12
"""Firing strengths that differ by less are equal, and a smaller one is zero."""
_MAX_SLOPE = 1e100
_LOWEST_BIT = np.array([(mask & -mask).bit_length() - 1 for mask in range(2**MAX_OUTPUT_SETS)])
# Indices into the arrays of `Engine`.
_OUTPUT = INPUT_COUNT
_MAX_INPUT = 1e9
"""Bounds an unclamped input, so that its product with a slope is finite."""
_LOW, _HIGH = range(2)
_LEFT_FOOT, _LEFT_SHOULDER, _RIGHT_SHOULDER, _RIGHT_FOOT = range(4)
_LEFT_SLOPE, _RIGHT_SLOPE = _LEFT_FOOT, _RIGHT_FOOT


@dataclass(frozen=True)
class Engine:
    """A rule base as arrays for the inference kernels."""

    ranges: Floats
    """The range of each input, then of the output."""
    input_sets: Floats
    """The corners of each input's sets, with each foot replaced by the slope of its edge."""
    output_sets: Floats
    """The corners of each output set."""
    consequent_masks: NDArray[np.uint8]
    """Indexed by one mask per input: the mask of the consequents of all matching rules."""
    is_centroid: bool


def make_engine(rule_base: RuleBase) -> Engine:
    """Precompute the arrays of `rule_base`. Kernels take the result as a record."""
    input_sets = np.array([[corners for _, corners in v.sets] for v in rule_base.inputs], float)
    edge_widths = np.diff(input_sets)[..., ::2]
    input_sets[..., [_LEFT_SLOPE, _RIGHT_SLOPE]] = 1 / np.maximum(edge_widths, 1 / _MAX_SLOPE)
    output_sets = np.zeros((MAX_OUTPUT_SETS, 4))
    output_sets[: len(rule_base.output.sets)] = [corners for _, corners in rule_base.output.sets]
    rule_masks = [0 if index == NO_RULE else 1 << index for index in rule_base.consequents]
    masks = np.array(rule_masks, np.uint8).reshape([len(v.sets) for v in rule_base.inputs])
    # Each pass replaces the first axis, indexed by set, with a last axis that is indexed by mask.
    for _ in range(INPUT_COUNT):
        unions = [np.zeros_like(masks[0])]
        for masks_of_set in masks:
            unions += [union | masks_of_set for union in unions]
        masks = np.stack(unions, axis=-1)
    ranges = np.array([(variable.low, variable.high) for variable in rule_base.variables], float)
    if not rule_base.clamps_inputs:
        ranges[:_OUTPUT] = -_MAX_INPUT, _MAX_INPUT
    return Engine(ranges, input_sets, output_sets, masks, rule_base.defuzzifier == "centroid")


def evaluate(rule_base: RuleBase, inputs: ArrayLike) -> Floats:
    """Compute the output of a rule base for an array of inputs.

    Args:
        rule_base: The fuzzy system.
        inputs: An array whose last axis is `distance_error` (m), `angle` (rad), `speed_toward`
            and `speed_across` (m/s).

    Returns:
        The voltages in V, in the shape of `inputs` without its last axis; 0 where no rule fires.

    Raises:
        ValueError: The last axis does not have 4 values, or a value is NaN.
    """
    rows = np.ascontiguousarray(inputs, dtype=np.float64)
    if rows.shape[-1] != INPUT_COUNT or np.isnan(rows).any():
        raise ValueError(f"inputs must have shape (..., {INPUT_COUNT}) and contain no NaN")
    engine = as_record(make_engine(rule_base))
    return _infer_rows(engine, rows.reshape(-1, INPUT_COUNT)).reshape(rows.shape[:-1])


@kernel
def _infer_rows(engine: Engine, rows: Floats) -> Floats:
    outputs = np.empty(len(rows))
    for i in range(len(rows)):
        outputs[i] = infer_output(engine, (rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3]))
    return outputs


@inline_kernel
def infer_output(engine: Engine, inputs: tuple[float, float, float, float]) -> float:
    """Return the crisp output, or 0 if no rule fires."""
    grades = (
        _fuzzify_input(engine, 0, inputs[0]),
        _fuzzify_input(engine, 1, inputs[1]),
        _fuzzify_input(engine, 2, inputs[2]),
        _fuzzify_input(engine, 3, inputs[3]),
    )
    # In a complete rule base, the strongest rule combines the highest grade of each input.
    strength = min(max(grades[0]), max(grades[1]), max(grades[2]), max(grades[3]))
    if strength <= _TOLERANCE:
        return 0.0
    mask = _find_consequents(engine, grades, strength)
    if engine.is_centroid or mask == 0:
        return _infer_from_all_rules(engine, grades)
    if mask & (mask - 1):  # Several output sets tie for the maximum.
        return _average_plateaus(engine, mask, strength)
    left, right = _find_plateau(engine, _LOWEST_BIT[mask], strength)
    return (left + right) / 2


@inline_kernel
def _fuzzify_input(engine: Engine, variable: int, value: float) -> Grades:
    value = min(max(value, engine.ranges[variable, _LOW]), engine.ranges[variable, _HIGH])
    return (
        _compute_grade(engine, variable, 0, value),
        _compute_grade(engine, variable, 1, value),
        _compute_grade(engine, variable, 2, value),
    )


@inline_kernel
def _compute_grade(engine: Engine, variable: int, index: int, value: float) -> float:
    """Return the membership in set `index`. Outside the set it is negative rather than 0."""
    sets = engine.input_sets
    below = (sets[variable, index, _LEFT_SHOULDER] - value) * sets[variable, index, _LEFT_SLOPE]
    above = (value - sets[variable, index, _RIGHT_SHOULDER]) * sets[variable, index, _RIGHT_SLOPE]
    return float(1.0 - max(below, above, 0.0))


@inline_kernel
def _find_consequents(engine: Engine, grades: tuple[Grades, ...], strength: float) -> int:
    """Return the mask of the consequents of the rules that fire with at least `strength`."""
    threshold = strength - _TOLERANCE
    return np.int64(  # type: ignore[return-value]
        engine.consequent_masks[
            _make_mask(grades[0], threshold),
            _make_mask(grades[1], threshold),
            _make_mask(grades[2], threshold),
            _make_mask(grades[3], threshold),
        ]
    )


@inline_kernel
def _make_mask(grades: Grades, threshold: float) -> int:
    return (grades[0] >= threshold) + 2 * (grades[1] >= threshold) + 4 * (grades[2] >= threshold)


@inline_kernel
def _find_plateau(engine: Engine, index: int, strength: float) -> tuple[float, float]:
    """Return the interval on which output set `index`, clipped at `strength`, is flat."""
    sets = engine.output_sets
    left_foot, right_foot = sets[index, _LEFT_FOOT], sets[index, _RIGHT_FOOT]
    left = left_foot + strength * (sets[index, _LEFT_SHOULDER] - left_foot)
    right = right_foot + strength * (sets[index, _RIGHT_SHOULDER] - right_foot)
    return max(left, engine.ranges[_OUTPUT, _LOW]), min(right, engine.ranges[_OUTPUT, _HIGH])


@kernel
def _average_plateaus(engine: Engine, mask: int, strength: float) -> float:
    """Return the centroid of the union of the plateaus, or their mean if all are single points."""
    length = moment = point_sum = point_count = 0.0
    covered_until = -np.inf
    while mask:
        leftmost_bit, left, right = 0, np.inf, np.inf
        candidates = mask
        while candidates:
            start, end = _find_plateau(engine, _LOWEST_BIT[candidates], strength)
            if start < left:
                leftmost_bit, left, right = candidates & -candidates, start, end
            candidates &= candidates - 1
        mask ^= leftmost_bit
        if right > covered_until + _TOLERANCE:
            left, covered_until = max(left, covered_until), right
            length += right - left
            moment += (right - left) * (right + left) / 2
            point_sum, point_count = point_sum + right, point_count + 1
    return moment / length if length > 1e3 * _TOLERANCE else point_sum / point_count


@kernel
def _infer_from_all_rules(engine: Engine, grades: tuple[Grades, ...]) -> float:
    """Defuzzify from every output set's strength, for the centroid or an incomplete rule base."""
    strengths = np.zeros(MAX_OUTPUT_SETS)
    max_strength, max_mask = 0.0, 0
    # A rule's strength equals one of the twelve grades, so only those levels are tested.
    for variable in range(INPUT_COUNT):
        for level in grades[variable]:
            mask = _find_consequents(engine, grades, level) if level > 2 * _TOLERANCE else 0
            if mask and level > max_strength:
                max_strength, max_mask = level, mask
            while mask:
                strengths[_LOWEST_BIT[mask]] = max(strengths[_LOWEST_BIT[mask]], level)
                mask &= mask - 1
    if max_mask == 0:
        return 0.0
    if engine.is_centroid:
        area, moment = _integrate_aggregate(engine, strengths)
        if area > 0:
            return moment / area
    return _average_plateaus(engine, max_mask, max_strength)


@kernel
def _integrate_aggregate(engine: Engine, strengths: Floats) -> tuple[float, float]:
    """Return the area and first moment of the aggregate, one linear segment at a time."""
    area = moment = 0.0
    x, high = engine.ranges[_OUTPUT, _LOW], engine.ranges[_OUTPUT, _HIGH]
    while x < high:
        # Probing slightly beyond x selects the upper segment where two intersect at x.
        probe = x + 1e-11 * (high - engine.ranges[_OUTPUT, _LOW])
        height, slope, end = 0.0, 0.0, high
        for index in range(MAX_OUTPUT_SETS):
            set_height, set_slope, set_end = _find_segment(engine, index, strengths[index], probe)
            end = min(end, set_end)
            if set_height > height:
                height, slope = set_height, set_slope
        for index in range(MAX_OUTPUT_SETS):
            set_height, set_slope, _ = _find_segment(engine, index, strengths[index], probe)
            if set_slope > slope:
                end = min(end, probe + (height - set_height) / (set_slope - slope))
        width, middle = end - x, (end + x) / 2
        mean_height = height + slope * (middle - probe)
        area += width * mean_height
        moment += width * (middle * mean_height + slope * width * width / 12)
        x = max(end, np.nextafter(x, np.inf))
    return area, moment


@inline_kernel
def _find_segment(
    engine: Engine, index: int, strength: float, x: float
) -> tuple[float, float, float]:
    """Return the height, slope and end of the segment at `x` of a set clipped at `strength`."""
    sets = engine.output_sets
    left_foot, right_foot = sets[index, _LEFT_FOOT], sets[index, _RIGHT_FOOT]
    if strength == 0 or x >= right_foot:
        return 0.0, 0.0, np.inf
    if x < left_foot:
        return 0.0, 0.0, left_foot
    left, right = _find_plateau(engine, index, strength)
    if x < left:
        slope = 1 / (sets[index, _LEFT_SHOULDER] - left_foot)
        return slope * (x - left_foot), slope, left
    if x < right or right_foot == sets[index, _RIGHT_SHOULDER]:
        return strength, 0.0, max(right, x)
    slope = -1 / (right_foot - sets[index, _RIGHT_SHOULDER])
    return slope * (x - right_foot), slope, right_foot
