"""Conversion of ADC counts to SI values, and fitting of force curves to known weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ethobot_core.config import read_section
from ethobot_core.errors import InputError
from ethobot_core.settings import setting
from ethobot_core.types import Floats
from ethobot_drivers.rig.config import AnalogInput
from ethobot_drivers.serial.protocol import ADC_MAX

RAIL_MARGIN_COUNTS = 4
"""Readings this close to 0 V or 5 V are invalid, unless the sensor's range reaches them."""
_SATURATION_FACTOR = 1.05
"""Margin above the largest calibrated force, so that noise is not reported as saturation."""
_MIN_SPAN_COUNTS = 30
_ALL_COUNTS = np.arange(ADC_MAX + 1.0)

ForceCurve = tuple[tuple[float, float], ...]
Scale = Callable[[Floats], Floats]


@dataclass(frozen=True, kw_only=True)
class SensorCalibration:
    """The calibration of one sensor."""

    curve: ForceCurve = setting((), "force sensor: [counts, N] pairs", "", 0, 1e4)
    zero: float | None = setting(None, "angle sensor: ADC counts at 0 rad", "", 0, ADC_MAX)

    def __post_init__(self) -> None:
        curve = self.curve
        if curve and (
            len(curve) < 2 or np.diff(curve, axis=0).min() <= 0 or curve[-1][0] >= ADC_MAX
        ):
            raise InputError(
                "`curve` needs two or more [counts, N] pairs, strictly increasing in both, "
                f"with counts below {ADC_MAX}; got {curve}"
            )


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The content of the file that `ethobot calibrate force` writes."""

    sensors: dict[str, SensorCalibration] = setting({}, "sensor calibrations by ROBOT/INPUT")


def read_calibration(path: Path | None) -> Calibration:
    """Read a calibration file. Return an empty calibration if it does not exist."""
    return read_section(Calibration, path) if path and path.exists() else Calibration()


class SensorLookupTable:
    """Maps ADC counts to SI values; NaN means that the sensor is disconnected or saturated."""

    def __init__(self, name: str, sensor: AnalogInput, calibration: Calibration) -> None:
        measured = calibration.sensors.get(name, SensorCalibration())
        if sensor.kind == "force" and measured.curve:
            values = _compute_force_table(measured.curve)
        elif sensor.kind == "angle" and measured.zero is not None:
            values = (_ALL_COUNTS - measured.zero) * sensor.travel / ADC_MAX
        elif sensor.points and sensor.kind in ("range", "floor"):
            values = np.interp(_ALL_COUNTS, *np.array(sorted(sensor.points)).T)
        else:
            raise InputError(f"{name} is not calibrated; run `ethobot calibrate force --rig FILE`")
        for rail in (slice(RAIL_MARGIN_COUNTS + 1), slice(-RAIL_MARGIN_COUNTS - 1, None)):
            if not _is_valid_at_rail(sensor, _ALL_COUNTS[rail], values[rail]):
                values[rail] = math.nan
        self.values: list[float] = values.tolist()
        self._min_valid_counts = int(np.argmax(np.isfinite(values)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SensorLookupTable) and np.array_equal(
            self.values, other.values, equal_nan=True
        )

    def get_fault(self, counts: int) -> str:
        """Return "disconnected" or "saturated" if `counts` is invalid, otherwise ""."""
        if not math.isnan(self.values[counts]):
            return ""
        return "disconnected" if counts < self._min_valid_counts else "saturated"


def fit_force_curve(counts: Sequence[float], forces: Sequence[float]) -> ForceCurve:
    """Fit increasing (counts, N) pairs to ADC readings under known `forces` in N, including 0.

    Readings at a repeated force are averaged, which cancels loading/unloading hysteresis.
    """
    from scipy.optimize import isotonic_regression

    loads, load_indices, repeat_counts = np.unique(forces, return_inverse=True, return_counts=True)
    mean_counts = np.bincount(load_indices, counts) / repeat_counts
    if mean_counts[0] <= 2 * RAIL_MARGIN_COUNTS:
        raise InputError(
            f"the unloaded sensor reads {mean_counts[0]:g} counts, like a disconnected one; "
            "check its wiring, and that a 220 kΩ resistor is soldered across it"
        )
    if mean_counts.max() >= ADC_MAX - RAIL_MARGIN_COUNTS:
        raise InputError(
            f"the sensor is saturated at {loads[mean_counts.argmax()]:.3g} N; "
            "use lighter weights, or a smaller resistor to ground"
        )
    fit = isotonic_regression(mean_counts, weights=repeat_counts)
    # Loads with equal fitted counts map to the largest of them, which is conservative for a
    # tension limit. The unloaded reading stays 0 N.
    curve_counts, largest_indices = np.unique(fit.x[::-1].round(2), return_index=True)
    curve_forces = loads[::-1][largest_indices]
    curve_forces[0] = 0.0
    if (span := curve_counts[-1] - curve_counts[0]) < _MIN_SPAN_COUNTS:
        raise InputError(
            f"the reading increases by {span:g} counts under load, expected at least "
            f"{_MIN_SPAN_COUNTS}; check `pin`, and that the sensor is between 5 V and that pin"
        )
    return tuple(zip(curve_counts.tolist(), curve_forces.round(5).tolist(), strict=True))


def compute_leave_one_out_error(counts: Sequence[float], forces: Sequence[float]) -> float:
    """Return the largest error in N at a load when the curve is fitted without that load.

    The smallest and the largest load define the range, so they are always included.
    """
    readings, errors = np.array([counts, forces]), [0.0]
    # Two points cannot reveal the sensor's type, so it is chosen from the whole calibration.
    scale = _select_scale(np.array(fit_force_curve(counts, forces)))
    for force in np.unique(forces)[1:-1]:
        is_held_out = readings[1] == force
        curve = np.array(fit_force_curve(*readings[:, ~is_held_out].tolist()))
        errors += np.abs(
            _interpolate_force(curve, scale, readings[0, is_held_out]) - force
        ).tolist()
    return max(errors)


def _is_valid_at_rail(sensor: AnalogInput, counts: Floats, values: Floats) -> bool:
    """Return whether a working sensor can read `counts`, which convert to `values`."""
    if sensor.kind not in ("range", "floor"):
        return False
    point_counts, point_values = np.array(sensor.points).T
    # A range sensor with nothing in view reads beyond its farthest point, down to the rail.
    is_out_of_range = sensor.kind == "range" and values.max() == point_values.max()
    return bool(is_out_of_range or np.isin(point_counts.round(), counts).any())


def _select_scale(curve: Floats) -> Scale:
    """Return the function of the counts in which `curve` best predicts its own inner points.

    Force is nearly linear in an FSR's conductance, and in the counts of an amplified load cell.
    """

    def compute_error(scale: Scale) -> float:
        return sum(
            abs(
                _interpolate_force(np.delete(curve, row, 0), scale, curve[row, :1])[0]
                - curve[row, 1]
            )
            for row in range(1, len(curve) - 1)
        )

    scales: list[Scale] = [_compute_conductance, np.asarray]
    return min(scales, key=compute_error)


def _interpolate_force(curve: Floats, scale: Scale, counts: Floats) -> Floats:
    """Interpolate linearly in `scale(counts)`, and extrapolate above the last point."""
    knots, forces = scale(curve[:, 0]), curve[:, 1]
    positions = scale(np.minimum(counts, ADC_MAX - 1))
    slope = (forces[-1] - forces[-2]) / (knots[-1] - knots[-2])
    excess = np.maximum(positions - knots[-1], 0)
    return np.asarray(np.interp(positions, knots, forces) + slope * excess)


def _compute_force_table(curve: ForceCurve) -> Floats:
    points = np.array(curve)
    curve_counts, forces = points.T
    values = _interpolate_force(points, _select_scale(points), _ALL_COUNTS)
    # The parallel resistor keeps a connected sensor at or above its unloaded counts.
    is_disconnected = curve_counts[0] / 2 > _ALL_COUNTS
    values[is_disconnected | (values > _SATURATION_FACTOR * forces[-1])] = math.nan
    return values


def _compute_conductance(counts: Floats) -> Floats:
    return counts / (ADC_MAX - counts)
