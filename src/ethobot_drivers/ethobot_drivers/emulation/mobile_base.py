"""An emulated third-party mobile base, and the watchdog on its computer."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.context import Context
from rclpy.node import Node

from ethobot_core.graph import Channel
from ethobot_core.messages import NANOSECONDS_PER_SECOND, get_stamp_ns
from ethobot_drivers.nodes.mobile_base_node import MobileBaseNode
from ethobot_drivers.rig.bindings import make_base_binding
from ethobot_drivers.rig.config import Base

_QUEUE_DEPTH = 10


class EmulatedBase(Node):  # type: ignore[misc]
    """Takes commands as `diff_drive_controller` does or, with `watchdog`, as TurtleBot 3 does.

    The first expires a command by its stamp, on the base's clock, and takes the time of arrival for
    a zero stamp. The second has no timeout.
    """

    def __init__(self, robot: str, base: Base, context: Context) -> None:
        super().__init__(f"emulated_base_{robot}", context=context)
        self.timeout_s: float | None = None if base.watchdog else base.timeout
        """Fault injection: the real command timeout, or None for none."""
        self.clock_offset_s = 0.0
        """Fault injection: the base's clock minus this computer's."""
        self.is_connected = True
        """Fault injection: whether messages from other computers arrive."""
        self.is_watchdog_alive = True
        """Fault injection: whether the watchdog node receives anything, and reaches the base."""
        self._is_stamped = base.stamped
        self._command, self._command_time = (0.0, 0.0), 0.0
        message_type = TwistStamped if base.stamped else Twist
        self.create_subscription(message_type, base.command, self._on_remote_command, _QUEUE_DEPTH)
        self.watchdog_node: MobileBaseNode | None = None
        if base.watchdog:
            # A topic of its own lets the watchdog's commands pass while the link is down.
            onboard = dataclasses.replace(base, command=f"{base.command}_onboard")
            self.create_subscription(
                message_type, onboard.command, self._on_onboard_command, _QUEUE_DEPTH
            )
            self.watchdog_node = _OnboardNode(
                robot, onboard, lambda: self.is_connected and self.is_watchdog_alive, context
            )

    def get_twist(self) -> tuple[float, float]:
        """Return the speed in m/s and the turn rate in rad/s at which the base drives."""
        age_s = self._get_time() - self._command_time
        return self._command if self.timeout_s is None or age_s <= self.timeout_s else (0.0, 0.0)

    def _get_time(self) -> float:
        return time.time() + self.clock_offset_s

    def _on_remote_command(self, message: Any) -> None:
        if self.is_connected:
            self._on_command(message)

    def _on_onboard_command(self, message: Any) -> None:
        if self.is_watchdog_alive:
            self._on_command(message)

    def _on_command(self, message: Any) -> None:
        twist, stamp_ns = (
            (message.twist, get_stamp_ns(message)) if self._is_stamped else (message, 0)
        )
        self._command_time = stamp_ns / NANOSECONDS_PER_SECOND or self._get_time()
        self._command = twist.linear.x, twist.angular.z


class _OnboardNode(MobileBaseNode):
    """The real watchdog node, which receives nothing while the link is down."""

    def __init__(
        self, robot: str, base: Base, is_connected: Callable[[], bool], context: Context
    ) -> None:
        self._is_connected = is_connected
        super().__init__(make_base_binding(robot, base), context)

    def subscribe_channel(
        self, channel: Channel, callback: Callable[[Sequence[float]], None], *arguments: Any
    ) -> None:
        def on_values(values: Sequence[float]) -> None:
            if self._is_connected():
                callback(values)

        super().subscribe_channel(channel, on_values, *arguments)
