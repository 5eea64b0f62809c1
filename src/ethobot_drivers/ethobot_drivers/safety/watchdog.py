"""The state machine that enables and disables a driver's motors."""

from collections.abc import Iterable

DRIVER_TIMEOUT_S = 0.19
"""Checked every 10 ms, so that a driver stops within 200 ms."""
_HEARTBEAT_SOURCE = "the guard's heartbeat"


class MotorWatchdog:
    """Enables the motors when a trial starts, and disables them at its end or first fault.

    A trial must first be observed in its waiting state, so a driver that is started or connected
    during a trial stays disabled. Times are monotonic, in seconds.
    """

    def __init__(self, command_topics: Iterable[str]) -> None:
        self.fault = ""
        """The cause of an early disable. The next heartbeat of a non-running trial clears it."""
        self._sources = (_HEARTBEAT_SOURCE, *command_topics)
        self._receive_times: dict[str, float] = {}
        self._waiting_trial_id: float | None = None
        self._running_trial_id: float | None = None
        self._last_started_trial_id: float | None = None

    def is_enabled(self, now: float) -> bool:
        """Apply the timeouts, and return whether the motors may run."""
        if self._running_trial_id is not None:
            for source, receive_time in self._receive_times.items():
                if now - receive_time > DRIVER_TIMEOUT_S:
                    self.disable(f"motors stopped: {source} timed out after {DRIVER_TIMEOUT_S} s")
        return self._running_trial_id is not None

    def record_heartbeat(self, trial_id: float, is_running: bool, now: float) -> None:
        """Update the state from a heartbeat of the guard."""
        if self.is_enabled(now):
            if trial_id == self._running_trial_id:
                self._receive_times[_HEARTBEAT_SOURCE] = now
                self._running_trial_id = trial_id if is_running else None
        elif not is_running:
            self._waiting_trial_id, self.fault = trial_id, ""
        elif trial_id == self._waiting_trial_id and trial_id != self._last_started_trial_id:
            self._running_trial_id = self._last_started_trial_id = trial_id
            self._receive_times = dict.fromkeys(self._sources, now)

    def accept_command(self, topic: str, now: float) -> bool:
        """Record a command on `topic`, and return whether it may be applied."""
        if is_enabled := self.is_enabled(now):
            self._receive_times[topic] = now
        return is_enabled

    def disable(self, reason: str) -> None:
        """Disable the motors until the next trial."""
        if self._running_trial_id is not None:
            self._running_trial_id, self.fault = None, reason
