"""Decide when a real-time controller steps, given inputs that arrive late or not at all."""

import math

_JITTER_FRACTION = 0.25
"""A step window opens this fraction of a period before its samples are expected."""
_BURST_FRACTION = 0.1
"""Samples within this fraction of a period form one set, even if a window opens between them."""


class StepScheduler:
    """Schedules one step per period: when all inputs are new, or else at the end of the period.

    Control laws assume a fixed period, so the step count follows the clock, not the sensors.
    No step is scheduled while an input is older than `stale_after_s`. All times are in seconds.
    """

    def __init__(self, input_count: int, period_s: float, stale_after_s: float) -> None:
        self._period_s = period_s
        self._stale_after_s = stale_after_s
        self._sample_times = [-math.inf] * input_count
        self._window_start = -math.inf
        self._is_in_phase = False

    def restart(self, now: float) -> None:
        """Take the phase from the next complete set of inputs."""
        self._window_start, self._is_in_phase = now, False

    def register_sample(self, index: int, now: float) -> bool:
        """Register a sample of input `index`, and return whether to step now."""
        self._sample_times[index] = now
        burst_s = _BURST_FRACTION * self._period_s if self._is_in_phase else 0.0
        are_all_new = min(self._sample_times) >= min(self._window_start, now - burst_s)
        return now >= self._window_start and are_all_new and self._try_step(now)

    def is_overdue(self, now: float) -> bool:
        """Return whether to step now on the latest samples, because the period has ended."""
        return now >= self._window_start + self._period_s and self._try_step(now)

    def _try_step(self, now: float) -> bool:
        if now - min(self._sample_times, default=now) > self._stale_after_s:
            return False
        if not self._is_in_phase or now - self._window_start > self._stale_after_s + self._period_s:
            self._window_start, self._is_in_phase = now - _JITTER_FRACTION * self._period_s, True
        self._window_start += self._period_s
        return True
