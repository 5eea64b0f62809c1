"""Odometry and wheel speed control of a differential drive."""

import math
from collections import deque
from dataclasses import dataclass

from ethobot_drivers.rig.config import Wheels
from ethobot_drivers.serial.protocol import MAX_DUTY, Sample

_INTEGRAL_GAIN_PER_S = 2.5
"""Low enough for a motor with a lag of 0.15 s, controlled over a serial line."""
_MAX_CORRECTION = 0.35
"""Integrator limit as a fraction of full duty. It also bounds runaway after an encoder failure."""
_STALL_TIMEOUT_S = 1.0
_MIN_RESPONSE_COUNTS = 2
"""An encoder with one dead channel alternates by one count."""
_MIN_EXPECTED_COUNTS = 8
_PROBE_DELAY_S, _PROBE_DURATION_S = 0.15, 0.25
_PROBE_DUTY = 0.4
"""Exceeds static friction, so that a wheel that then still does not respond has a fault."""
_SIDES = ("left", "right")


@dataclass
class _WheelLoop:
    target_speed: float = 0.0
    correction: float = 0.0
    stall_time_s: float = 0.0
    has_advanced: bool = False
    """Whether the encoder has counted in the commanded direction since the reset."""
    counts: int = 0
    """This and the next two fields accumulate since the encoder last responded."""
    expected_counts: float = 0.0
    silent_time_s: float = 0.0

    @property
    def is_probing(self) -> bool:
        return self.silent_time_s >= _PROBE_DELAY_S

    @property
    def has_fault(self) -> bool:
        is_silent = self.silent_time_s > _PROBE_DELAY_S + _PROBE_DURATION_S
        is_significant = self.expected_counts > 2 * _MIN_EXPECTED_COUNTS
        return (is_silent and is_significant) or self.stall_time_s > _STALL_TIMEOUT_S

    def compute_duty(self, top_speed: float) -> float:
        """Return the signed fraction of full duty."""
        if not self.target_speed:
            return 0.0
        duty = min(max(self.target_speed / top_speed + self.correction, -1), 1)
        if self.is_probing and abs(duty) < _PROBE_DUTY:
            return math.copysign(_PROBE_DUTY, self.target_speed)
        return duty

    def record_counts(self, counts: int, expected_counts: float, dt: float) -> None:
        """Time how long the encoder has not responded to a non-zero target speed."""
        self.counts += counts
        is_forward = self.counts * self.target_speed > 0
        if abs(self.counts) >= _MIN_RESPONSE_COUNTS and (is_forward or self.has_advanced):
            self.has_advanced = True
            self.counts, self.expected_counts, self.silent_time_s = 0, 0.0, 0.0
        elif self.target_speed:
            self.expected_counts += expected_counts
            self.silent_time_s += dt
            if self.expected_counts < _MIN_EXPECTED_COUNTS:
                self.silent_time_s = min(self.silent_time_s, _PROBE_DELAY_S - dt / 2)


class DifferentialDrive:
    """Feedforward plus integral control of two wheels, from encoder samples."""

    def __init__(self, wheels: Wheels, window_size: int) -> None:
        """Average the measured speeds over `window_size` sample periods."""
        self._wheels = wheels
        self._speeds = [0.0, 0.0]
        self._samples: deque[Sample] = deque(maxlen=window_size + 1)
        self._metres_per_count = math.tau * wheels.radius / wheels.counts_per_turn
        self.reset()

    @property
    def twist(self) -> tuple[float, float]:
        """The measured linear (m/s) and angular (rad/s) velocity."""
        left, right = self._speeds
        return (left + right) / 2, (right - left) / self._wheels.track

    @property
    def duties(self) -> tuple[int, ...]:
        """The signed PWM duty of each motor. A zero target speed gives zero duty."""
        return tuple(
            round(MAX_DUTY * sign * loop.compute_duty(self._wheels.top_speed))
            for loop, sign in zip(self._loops, self._wheels.motor_signs, strict=True)
        )

    @property
    def stalled_side(self) -> str:
        """The side whose encoder does not follow its motor, or ""."""
        sides = zip(_SIDES, self._loops, strict=True)
        return next((side for side, loop in sides if loop.has_fault), "")

    def reset(self) -> None:
        """Zero the target speeds, integrators and stall timers."""
        self._loops = _WheelLoop(), _WheelLoop()

    def set_target(self, speed: float, turn_rate: float) -> None:
        """Set the target `speed` in m/s and `turn_rate` in rad/s."""
        targets = compute_wheel_speeds(self._wheels, speed, turn_rate)
        for loop, target in zip(self._loops, targets, strict=True):
            if target * loop.target_speed <= 0:
                loop.correction, loop.counts = 0.0, 0
            loop.target_speed = target

    def process_sample(self, sample: Sample) -> None:
        """Update the measured speeds and the integrators from a sample's encoder counts."""
        dt = _compute_elapsed_s(self._samples[-1], sample) if self._samples else 0.0
        if not 0 < dt < 1:
            # The board was reset, so its counters restarted.
            self._samples.clear()
        self._samples.append(sample)
        if len(self._samples) < 2:
            return
        oldest, previous = self._samples[0], self._samples[-2]
        speed_per_count = self._metres_per_count / _compute_elapsed_s(oldest, sample)
        counts_at_full_duty = self._wheels.top_speed * dt / self._metres_per_count
        for side, loop in enumerate(self._loops):
            expected_counts = abs(loop.compute_duty(self._wheels.top_speed)) * counts_at_full_duty
            loop.record_counts(self._count_edges(side, previous, sample), expected_counts, dt)
            self._speeds[side] = speed = self._count_edges(side, oldest, sample) * speed_per_count
            target = loop.target_speed
            error = (target - speed) / self._wheels.top_speed if target else 0.0
            correction = loop.correction + _INTEGRAL_GAIN_PER_S * error * dt
            loop.correction = min(max(correction, -_MAX_CORRECTION), _MAX_CORRECTION)
            is_stalled = abs(correction) >= _MAX_CORRECTION and speed * target <= 0
            loop.stall_time_s = loop.stall_time_s + dt if is_stalled else 0.0

    def _count_edges(self, side: int, earlier: Sample, later: Sample) -> int:
        counts = (later.encoders[side] - earlier.encoders[side] + 2**31) % 2**32 - 2**31
        return self._wheels.encoder_signs[side] * counts


def compute_wheel_speeds(wheels: Wheels, speed: float, turn_rate: float) -> tuple[float, float]:
    """Convert `speed` (m/s) and `turn_rate` (rad/s) to left and right wheel speeds (m/s)."""
    offset = turn_rate * wheels.track / 2
    return speed - offset, speed + offset


def _compute_elapsed_s(earlier: Sample, later: Sample) -> float:
    return (later.time_us - earlier.time_us) % 2**32 / 1e6
