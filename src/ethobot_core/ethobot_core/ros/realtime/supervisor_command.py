"""Commands from the supervisor to the guard, sent over a private socket and never over ROS."""

import time
from dataclasses import dataclass, field
from enum import Enum, auto


class Action(Enum):
    """What the supervisor requests."""

    START = auto()
    END = auto()
    KEEP_ALIVE = auto()


@dataclass(frozen=True)
class SupervisorCommand:
    """An action, and the time at which it was issued on this computer's monotonic clock."""

    action: Action
    issued_at: float = field(default_factory=time.monotonic)

    @property
    def age_s(self) -> float:
        """The time since the command was issued."""
        return time.monotonic() - self.issued_at
