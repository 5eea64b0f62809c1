"""Decide when the nodes of a real-time trial are connected. Times are monotonic, in s.

DDS discovery connects each pair of endpoints at its own time, and a message that is sent before
then is lost without a trace. Readiness is therefore judged by what each node has received.
"""

import math
from collections.abc import Callable, Iterable

TRIAL_KEY = "trial"
"""The diagnostic value in which a motor driver names the waiting trial that it has observed."""

_SETTLING_TIME_S = 0.6
"""Longer than the period of the drivers' diagnostics, so that every driver has reported."""
_DISCOVERY_TIMEOUT_S = 1.5


def format_trial_id(trial_id: float) -> str:
    """Return the value of `TRIAL_KEY`. It is not decimal, which would mark it as a counter."""
    return float(trial_id).hex()


class GuardReadiness:
    """Waits for the drivers' acknowledgements, and for all checks to hold for a while."""

    def __init__(self, trial_id: int) -> None:
        self._expected_id = format_trial_id(trial_id)
        self._unacknowledged: dict[str, float] = {}
        self._passing_since = math.inf
        self._has_settled = False

    def register_driver(self, name: str, observed_id: str, expiry_time: float) -> None:
        """Register a driver's `TRIAL_KEY`, which is valid until `expiry_time`."""
        self._unacknowledged[name] = -math.inf if observed_id == self._expected_id else expiry_time

    def get_blocker(self, other_blocker: str, now: float) -> str:
        """Return `other_blocker`, or else a reason of its own not to start, or ""."""
        names = (name for name, expiry_time in self._unacknowledged.items() if now < expiry_time)
        name = next(names, "")
        if blocker := other_blocker or (name and f"{name} does not receive the guard's heartbeat"):
            self._passing_since = math.inf
            return blocker
        self._passing_since = min(self._passing_since, now)
        self._has_settled |= now - self._passing_since >= _SETTLING_TIME_S
        return "" if self._has_settled else "the nodes are still starting"


class RecorderReadiness:
    """Waits for a first message on each topic. A topic that is not required may stay silent."""

    def __init__(self, required_topics: Iterable[str]) -> None:
        self._deadlines = dict.fromkeys(required_topics, math.inf)
        self._is_ready = False

    def register_topics(self, topics: Iterable[str], now: float) -> None:
        """Start the timeout of each of `topics` that is new."""
        for topic in topics:
            self._deadlines.setdefault(topic, now + _DISCOVERY_TIMEOUT_S)

    def register_message(self, topic: str) -> None:
        """Mark `topic` as connected."""
        self._deadlines[topic] = -math.inf

    def get_blocker(self, has_publisher: Callable[[str], object], now: float) -> str:
        """Return what the recorder is waiting for. Once that is "", it stays so."""
        for topic, deadline in () if self._is_ready else self._deadlines.items():
            if deadline == math.inf or (now < deadline and has_publisher(topic)):
                return f"the recorder has received nothing on {topic}"
        self._is_ready = True
        return ""
