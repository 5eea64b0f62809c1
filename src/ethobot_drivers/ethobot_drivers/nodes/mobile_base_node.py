"""The nodes that command a third-party mobile base."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.context import Context
from rclpy.node import Node
from rclpy.qos import QoSProfile

from ethobot_core.graph import Channel
from ethobot_core.messages import ODOMETRY
from ethobot_core.ros.channel_node import DIAGNOSTICS_TIMEOUT_S, MessageInfo
from ethobot_core.ros.names import GlobalName
from ethobot_drivers.nodes.driver_node import CommandHandler, Health, MotorDriverNode
from ethobot_drivers.rig.bindings import BaseBinding
from ethobot_drivers.rig.config import Base

_STOP_REPEAT_PERIOD_S = 0.05
_STOP_DURATION_S = 0.5
_COMMAND_QOS = QoSProfile(depth=1)
"""Reliable, as bases expect. After an outage, only the latest command is retransmitted."""


class BaseCommandPublisher:
    """Publishes on a base's own command topic."""

    def __init__(self, node: Node, base: Base, frame_id: str = "") -> None:
        self._base, self._frame_id = base, frame_id
        message_type = TwistStamped if base.stamped else Twist
        self._publisher = node.create_publisher(
            message_type, GlobalName(base.command), _COMMAND_QOS
        )

    def get_connection_error(self) -> str:
        """Return "" if the base's driver is subscribed, or else a message that says so."""
        if self._publisher.get_subscription_count():
            return ""
        type_name = self._publisher.msg_type.__name__
        return f"no {type_name} subscriber on {self._base.command}; start the base's driver"

    def publish_twist(self, values: Sequence[float] = (0.0, 0.0)) -> None:
        """Command a speed in m/s and a turn rate in rad/s; by default, a stop."""
        # `diff_drive_controller` times a command out by its stamp, on the base's own clock. It
        # replaces a zero stamp with the time of arrival, which makes clock offsets irrelevant.
        message = TwistStamped()
        message.twist.linear.x, message.twist.angular.z = values
        message.header.frame_id = self._frame_id
        self._publisher.publish(message if self._base.stamped else message.twist)


class _BaseStoppingNode(MotorDriverNode):
    """Repeats a stop command when a trial ends, and then leaves the base to teleoperation."""

    def __init__(
        self,
        name: str,
        binding: BaseBinding,
        context: Context,
        handlers: Mapping[Channel, CommandHandler],
    ) -> None:
        super().__init__(f"/{binding.robot}/{name}", binding.base, context, handlers)
        self._commands = BaseCommandPublisher(self, binding.base, binding.motor_command.frame)
        self._stop_deadline = 0.0
        self.run_clock.create_timer(self, _STOP_REPEAT_PERIOD_S, self._resend_stop_command)

    def stop_motors(self) -> None:
        self._stop_deadline = time.monotonic() + _STOP_DURATION_S
        self._commands.publish_twist()

    def _resend_stop_command(self) -> None:
        with self.lock:
            now = time.monotonic()
            if now < self._stop_deadline and not self.watchdog.is_enabled(now):
                self._commands.publish_twist()


class MobileBaseNode(_BaseStoppingNode):
    """Forwards velocity commands during a trial. On the base's computer, it is its watchdog."""

    def __init__(self, binding: BaseBinding, context: Context) -> None:
        handlers = {binding.motor_command: lambda values: self._commands.publish_twist(values)}
        super().__init__("base", binding, context, handlers)
        # A base without a timeout may still be executing the command of a killed predecessor.
        self._needs_initial_stop = binding.base.watchdog
        if binding.odometry and binding.base.odometry not in (None, binding.odometry.topic):
            source = Channel(GlobalName(binding.base.odometry), ODOMETRY)
            self.subscribe_channel(source, self.create_channel_publisher(binding.odometry))

    def get_health(self) -> Health:
        error = self._commands.get_connection_error()
        return Health(error) if error else super().get_health()

    def _resend_stop_command(self) -> None:
        if self._needs_initial_stop and not self._commands.get_connection_error():
            self._needs_initial_stop = False
            self._stop_deadline = time.monotonic() + _STOP_DURATION_S
        super()._resend_stop_command()


class BaseMonitorNode(_BaseStoppingNode):
    """Requires a `MobileBaseNode` on the base's computer, and stops the base if that dies."""

    def __init__(self, binding: BaseBinding, context: Context) -> None:
        super().__init__("base_monitor", binding, context, {})
        self._robot = binding.robot
        self._status_time = -math.inf
        self.subscribe_diagnostics(self._on_diagnostic_status)

    def get_health(self) -> Health:
        if time.monotonic() - self._status_time < DIAGNOSTICS_TIMEOUT_S:
            return super().get_health()
        return Health(
            f"the base_node of {self._robot} is not running; start it on the base's computer"
        )

    def _on_diagnostic_status(self, status: Any, _: MessageInfo) -> None:
        if status.name.endswith(f"/{self._robot}/base"):
            self._status_time = time.monotonic()
