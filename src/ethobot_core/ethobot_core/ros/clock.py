"""Time sources for a node's timeouts, timers and message stamps."""

import time
from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock as ClockMessage

from ethobot_core.bags import read_stamp_ns
from ethobot_core.graph import QUEUE_DEPTH
from ethobot_core.messages import NANOSECONDS_PER_SECOND

CLOCK_TOPIC = "/clock"


class WallClock:
    """Real time: the monotonic clock for timeouts, and the system clock for stamps."""

    is_simulated = False

    def now(self) -> float:
        """Return the time in seconds from an arbitrary origin."""
        return time.monotonic()

    def get_stamp_ns(self) -> int:
        """Return the stamp for a message published now."""
        return time.time_ns()

    def create_timer(self, node: Node, period_s: float, callback: Callable[[], None]) -> None:
        """Call `callback` every `period_s` on the executor of `node`."""
        node.create_timer(period_s, callback)


class ManualClock(WallClock):
    """Simulated time that the owner sets through `time_ns`."""

    is_simulated = True
    time_ns = 0

    def now(self) -> float:
        return self.time_ns / NANOSECONDS_PER_SECOND

    def get_stamp_ns(self) -> int:
        return self.time_ns


class SimulatedClock(ManualClock):
    """Simulated time from `/clock`, with one subscription shared by all nodes of a process."""

    def __init__(self) -> None:
        self._timers: list[tuple[int, Callable[[], None]]] = []

    def create_timer(self, node: Node, period_s: float, callback: Callable[[], None]) -> None:
        if not self._timers:
            qos = QoSProfile(depth=QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
            node.create_subscription(ClockMessage, CLOCK_TOPIC, self._on_clock, qos, raw=True)
        self._timers.append((round(period_s * NANOSECONDS_PER_SECOND), callback))

    def _on_clock(self, data: bytes) -> None:
        previous_ns, self.time_ns = self.time_ns, read_stamp_ns(data)
        for period_ns, callback in self._timers:
            if self.time_ns // period_ns != previous_ns // period_ns:
                callback()
