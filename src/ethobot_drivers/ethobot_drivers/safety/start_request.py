"""The state of the operator's request to start a trial."""

import math

START_TIMEOUT_S = 2.0
_CONFIRMATION_TIMEOUT_S = 0.5
"""Grace period for the guard to confirm a start issued just before `START_TIMEOUT_S` expires."""


class StartRequest:
    """Stays pending for `START_TIMEOUT_S` while a pre-start check fails. Times are monotonic."""

    def __init__(self) -> None:
        self.rejection_reason = ""
        self._deadline = -math.inf
        self._last_blocker = ""

    @property
    def is_pending(self) -> bool:
        return self._deadline > -math.inf

    def submit(self, now: float) -> None:
        """Begin a new request at time `now`."""
        self._deadline, self.rejection_reason = now + START_TIMEOUT_S, ""
        self._last_blocker = "a pre-start check failed after the start command"

    def resolve(self, rejection_reason: str = "") -> None:
        """End a pending request, as started or, with a `rejection_reason`, as rejected."""
        if self.is_pending:
            self.rejection_reason, self._deadline = rejection_reason, -math.inf

    def poll(self, start_blocker: str, now: float) -> bool:
        """Return whether to start at `now`, given the failing pre-start check ("" if none)."""
        self._last_blocker = start_blocker or self._last_blocker
        if now > self._deadline + _CONFIRMATION_TIMEOUT_S:
            self.resolve(self._last_blocker)
        return now <= self._deadline and not start_blocker
