"""The guard's state, and its encoding as a `DiagnosticStatus`. Does not import rclpy."""

from enum import Enum
from typing import Any, NamedTuple, Self

GUARD_STATUS_TOPIC = "/guard/status"
EMERGENCY_STOP = "the emergency stop was pressed"

_OK, _WARN, _ERROR, _STALE = range(4)


class GuardState(Enum):
    """Each value is a diagnostic level and a fixed message. Bags store both, so neither may change.

    A state whose fixed message is None carries its reason as the message.
    """

    WAITING = _STALE, None
    READY = _STALE, "ready"
    RUNNING = _OK, "ok"
    CLAMPING = _WARN, None
    FINISHED = _OK, "the trial is over"
    STOPPED = _ERROR, None


class GuardStatus(NamedTuple):
    """The content of one `/guard/status` message."""

    state: GuardState
    reason: str = ""

    @classmethod
    def from_trial(cls, fault: str, clamped_topics: list[str], *, is_finished: bool) -> Self:
        """Return the status of a trial that has started."""
        if fault:
            return cls(GuardState.STOPPED, fault)
        if clamped_topics:
            return cls(GuardState.CLAMPING, f"clamped {', '.join(clamped_topics)}")
        return cls(GuardState.FINISHED if is_finished else GuardState.RUNNING)

    @classmethod
    def decode(cls, message: Any) -> Self:
        """Read a `DiagnosticArray` from rclpy, whose levels are bytes, or from a bag."""
        status = message.status[0]
        level = status.level[0] if isinstance(status.level, bytes) else status.level
        for state in GuardState:
            if state.value == (level, status.message):
                return cls(state)
        state = GuardState.RUNNING if level == _OK else GuardState((level, None))
        return cls(state, status.message)

    def encode(self, message: Any) -> None:
        """Write the level and text into an rclpy `DiagnosticArray`."""
        level, fixed_message = self.state.value
        message.status[0].level = bytes([level])
        message.status[0].message = fixed_message or self.reason

    @property
    def is_terminal(self) -> bool:
        """Whether the trial has ended."""
        return self.state in (GuardState.FINISHED, GuardState.STOPPED)
