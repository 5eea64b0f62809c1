"""The slow approach of a servo to its set-point at the start of a trial."""

import math

_SPEED_RAD_S = 0.5
_MAX_STEP_S = 0.1


class ServoRamp:
    """Limits a joint's speed from its known angle until it first reaches its set-point."""

    def __init__(self) -> None:
        self._angle = math.nan  # The last commanded angle.
        self._time: float | None = None
        self._has_arrived = False

    def restart(self) -> None:
        """Approach the next set-point slowly."""
        self._time, self._has_arrived = None, False

    def compute_angle(self, target: float, measured_angle: float, now: float) -> float:
        """Return the angle to command, in rad.

        Args:
            target: The set-point in rad.
            measured_angle: The joint's feedback in rad, or NaN. Without it, the ramp starts at the
                last commanded angle, and without that the servo goes to `target` at full speed.
            now: A monotonic time in s.
        """
        if self._time is None and math.isfinite(measured_angle):
            self._angle = measured_angle
        max_step = _SPEED_RAD_S * min(0.0 if self._time is None else now - self._time, _MAX_STEP_S)
        error, self._time = target - self._angle, now
        self._has_arrived |= math.isnan(error) or abs(error) <= max_step
        self._angle = target if self._has_arrived else self._angle + math.copysign(max_step, error)
        return self._angle
