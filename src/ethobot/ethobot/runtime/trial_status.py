"""The outcome of a trial."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ethobot_core.bags.writer import format_drop_counts
from ethobot_core.errors import RunError


class TrialStatus(Enum):
    """How a trial ended."""

    COMPLETED = auto()
    INTERRUPTED = auto()
    GUARD_STOP = auto()
    FAILED = auto()


@dataclass(frozen=True)
class TrialOutcome:
    """The status and length of a trial."""

    status: TrialStatus
    reason: str
    """Why the trial ended early, for the user; empty if it completed."""
    tick_count: int
    clamped_tick_count: int
    simulated_s: float
    wall_s: float
    dropped: Mapping[str, int] = field(default_factory=dict)
    """The number of messages that are missing from the bag, by topic."""
    started_unix_ns: int | None = None
    """On hardware, the system time of time 0 in the bag."""

    @property
    def is_completed(self) -> bool:
        """Whether the trial ran to its end."""
        return self.status is TrialStatus.COMPLETED

    def raise_for_status(self, message: str = "") -> None:
        """Raise `KeyboardInterrupt` or `RunError` with `message` (default: `reason`), if due."""
        if self.status is TrialStatus.INTERRUPTED:
            raise KeyboardInterrupt(message or self.reason)
        if not self.is_completed:
            raise RunError(message or self.reason)

    def format_warnings(self) -> list[str]:
        """Describe an early end, clamped commands and dropped messages."""
        warnings = []
        if not self.is_completed:
            warnings.append(f"The trial ended early, at {self.simulated_s:.2f} s: {self.reason}")
        if count := self.clamped_tick_count:
            warnings.append(f"The guard clamped a command on {count} of {self.tick_count} ticks.")
        if self.dropped:
            warnings.append(f"The recorder dropped messages: {format_drop_counts(self.dropped)}.")
        return warnings

    def to_summary(self) -> dict[str, Any]:
        """Return the `run` entry of `summary.json`."""
        summary = {
            "ticks": self.tick_count,
            "simulated_s": self.simulated_s,
            "wall_s": self.wall_s,
            "clamped_ticks": self.clamped_tick_count,
            "failure": self.reason,
            "started_unix_ns": self.started_unix_ns,
            "dropped": self.dropped,
            "real_time_factor": self.simulated_s / self.wall_s,
        }
        return {key: value for key, value in summary.items() if value is not None}
