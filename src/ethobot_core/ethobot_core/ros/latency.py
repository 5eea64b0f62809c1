"""Measures the age of messages from a sender whose clock may differ. Does not import rclpy."""

import math
from collections import deque

from ethobot_core.messages import NANOSECONDS_PER_SECOND

MAX_PLAUSIBLE_LATENCY_S = 60.0
"""An older stamp is unset, from a bag, or on another clock than its sender's."""
_HISTORY_SIZE = 30
_MAX_CLOCK_DRIFT = 1e-3
"""Twice the rate at which NTP slews a clock."""


class LatencyMeter:
    """Measures one topic's latency, from a message's stamp until it is processed.

    The times before sending and after receiving are exact, because each is on one clock. The
    transit time counts only above its minimum, which cannot be told from a clock offset.
    """

    def __init__(self) -> None:
        self.latency_s = 0.0
        """The latency of the latest message."""
        self.min_transit_s = math.inf
        """The shortest transit time, plus the local clock's lead over the sender's."""
        self.recent_latencies_s: deque[float] = deque(maxlen=_HISTORY_SIZE)
        self._previous_ns = 0

    def register_message(self, stamp_ns: int, sent_ns: int, received_ns: int, now_ns: int) -> None:
        """Update the estimates. The first two times are on the sender's clock."""
        transit_s = (received_ns - sent_ns) / NANOSECONDS_PER_SECOND
        elapsed_s = abs(now_ns - self._previous_ns) / NANOSECONDS_PER_SECOND
        self.min_transit_s = min(self.min_transit_s + _MAX_CLOCK_DRIFT * elapsed_s, transit_s)
        local_ns = max(sent_ns - stamp_ns, 0) + now_ns - received_ns
        self.latency_s = local_ns / NANOSECONDS_PER_SECOND + transit_s - self.min_transit_s
        self.recent_latencies_s.append(self.latency_s)
        self._previous_ns = now_ns
