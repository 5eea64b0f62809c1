"""Measurement of how long a third-party base keeps moving after its last command."""

import math
import time
from collections.abc import Callable, Sequence

from rclpy.context import Context

from ethobot_core.errors import RunError
from ethobot_core.graph import Channel
from ethobot_core.graph.standard_channels import make_odom_channel
from ethobot_core.messages import ODOMETRY
from ethobot_core.ros.channel_node import ChannelNode
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.names import GlobalName
from ethobot_drivers.nodes.mobile_base_node import BaseCommandPublisher
from ethobot_drivers.rig.config import Base

TURN_RATE = 0.3
"""In rad/s. Turning on the spot needs no free floor."""
_PERIOD_S = 0.02
_DISCOVERY_TIMEOUT_S = 5.0
_SPIN_UP_TIMEOUT_S = 2.0
_STEADY_TURN_S = 0.4
_MAX_SILENCE_S = 1.5
_STOP_DURATION_S = 0.5


class _ProbeNode(ChannelNode):
    """Commands one base, and keeps its latest turn rate."""

    def __init__(self, robot: str, base: Base, context: Context) -> None:
        super().__init__("/timeout_probe", {}, context)
        self.commands = BaseCommandPublisher(self, base)
        self.turn_rate = math.nan
        self.is_estop_pressed = False
        self.odometry_topic = base.odometry or make_odom_channel(robot).topic
        topic = GlobalName(base.odometry) if base.odometry else self.odometry_topic
        self.subscribe_channel(Channel(topic, ODOMETRY), self._on_odometry)
        self.subscribe_estop(lambda: setattr(self, "is_estop_pressed", True))

    def _on_odometry(self, values: Sequence[float]) -> None:
        self.turn_rate = abs(values[1])


def measure_stop_time(robot: str, base: Base, is_interrupted: Callable[[], bool]) -> float:
    """Turn a base on the spot, cease commanding it, and time its stop. Always stops it afterwards.

    Args:
        robot: The robot's name.
        base: Its topics.
        is_interrupted: Polled throughout; true aborts the measurement.

    Returns:
        The time in s from the last command until the odometry shows half the turn rate.

    Raises:
        RunError: The base is not connected, does not turn, or does not stop by itself.
    """
    with BackgroundExecutor(lambda context: [_ProbeNode(robot, base, context)]) as executor:
        (node,) = executor.nodes.values()

        def wait_until(
            condition: Callable[[], bool], timeout_s: float, turn_rate: float | None = None
        ) -> bool:
            deadline = time.monotonic() + timeout_s
            while not condition() and time.monotonic() < deadline:
                if is_interrupted() or node.is_estop_pressed:
                    raise RunError("the measurement was interrupted")
                if turn_rate is not None:
                    node.commands.publish_twist((0.0, turn_rate))
                time.sleep(_PERIOD_S)
            return condition()

        def is_at_rest() -> bool:
            return bool(node.turn_rate < TURN_RATE / 2)

        def is_turning() -> bool:
            return bool(node.turn_rate > TURN_RATE / 2)

        if not wait_until(lambda: not node.commands.get_connection_error(), _DISCOVERY_TIMEOUT_S):
            raise RunError(node.commands.get_connection_error())
        if not wait_until(is_at_rest, _DISCOVERY_TIMEOUT_S):
            raise RunError(
                f"no odometry of a base at rest on {node.odometry_topic}; set `odometry`"
            )
        try:
            wait_until(is_turning, _SPIN_UP_TIMEOUT_S, TURN_RATE)
            wait_until(lambda: False, _STEADY_TURN_S, TURN_RATE)
            if not is_turning():
                raise RunError(f"{node.odometry_topic} shows no turn; check `command` and motors")
            node.commands.publish_twist((0.0, TURN_RATE))
            last_command_time = time.monotonic()
            if not wait_until(is_at_rest, _MAX_SILENCE_S):
                raise RunError(
                    f"it was still turning {_MAX_SILENCE_S} s after its last command; set a "
                    "timeout in its driver, or run base_node on the base and set `watchdog: true`"
                )
            return time.monotonic() - last_command_time
        finally:
            for _ in range(round(_STOP_DURATION_S / _PERIOD_S)):
                node.commands.publish_twist()
                time.sleep(_PERIOD_S)
