"""The base class of ethobot's nodes, and the topics and QoS profiles that they share."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from numpy.typing import ArrayLike
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.context import Context
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool

from ethobot_core.config import flatten_config
from ethobot_core.errors import EthobotError
from ethobot_core.graph import QUEUE_DEPTH, Channel
from ethobot_core.graph.odometer import Odometer
from ethobot_core.graph.standard_channels import get_base_frame
from ethobot_core.messages import NANOSECONDS_PER_SECOND, ODOMETRY, POSE, get_stamp_ns, numbers
from ethobot_core.ros.clock import WallClock
from ethobot_core.ros.deserialization import create_decoder, get_message_class
from ethobot_core.ros.latency import LatencyMeter
from ethobot_core.ros.namespaced_node import NamespacedNode
from ethobot_core.ros.parameters import to_parameter_value

RELIABLE_QOS = QoSProfile(depth=QUEUE_DEPTH)
BEST_EFFORT_QOS = QoSProfile(depth=QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Matches any publisher, and never delays a new sample to retransmit a lost one."""
LATCHED_QOS = QoSProfile(depth=QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""A subscription that matches late still receives the earlier messages."""
ESTOP_TOPIC = "/estop"
"""`true` stops the robots. `false` is ignored, so that playing a bag cannot release a stop."""
HEARTBEAT = Channel("/trial", numbers("id", "is_running", "seed", "fingerprint"))
"""Published by the real-time guard. Drivers disable their motors without it."""
DIAGNOSTICS_TOPIC = "/diagnostics"
DIAGNOSTICS_PERIOD_S = 0.5
DIAGNOSTICS_TIMEOUT_S = 3 * DIAGNOSTICS_PERIOD_S
DRIVER_HARDWARE_ID = "ethobot driver"
"""A diagnostic error with this `hardware_id` stops the robots."""
DRY_RUN_FRAME = "rehearsal"
"""The `frame_id` of controller outputs computed before the start, which a trial ignores."""
_MAX_STAMP_ERROR_NS = NANOSECONDS_PER_SECOND // 2

MessageInfo = Mapping[str, Any]
"""The middleware's metadata of a message, such as its send and receive timestamps."""


class ChannelNode(NamespacedNode):
    """A node that publishes and subscribes to channels as sequences of floats.

    `settings` become read-only parameters. On a wall clock, the default, subscriptions drop
    messages that are not live (see `is_live`), so that playing a bag cannot move a robot.
    """

    def __init__(
        self, name: str, settings: Any, context: Context, clock: WallClock | None = None
    ) -> None:
        super().__init__(name, context)
        self.run_clock = clock or WallClock()
        self.failure: EthobotError | None = None
        """Set in place of raising in a callback, for which rclpy would log a traceback."""
        self.rejected_topics: set[str] = set()
        """The topics whose latest message was not live."""
        self.accepts_dry_run = True
        self.accepts_any_stamp = self.run_clock.is_simulated
        parameters = [
            (key, to_parameter_value(value), ParameterDescriptor(read_only=True))
            for key, value in flatten_config(settings).items()
        ]
        self.declare_parameters("", parameters, ignore_override=True)

    def create_timer(self, period_s: float, callback: Callable[[], None]) -> Any:
        """Create a real-time timer, which `use_sim_time` does not stop. See also `run_clock`."""
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        return super().create_timer(period_s, callback, clock=clock)

    def create_channel_publisher(self, channel: Channel) -> Callable[..., None]:
        """Return a function that publishes values on `channel`, stamped by `run_clock`."""
        message = create_message(channel)
        publisher = self.create_publisher(type(message), channel.topic, RELIABLE_QOS)
        odometer = Odometer() if channel.codec == ODOMETRY else None

        def publish(values: ArrayLike, *, is_dry_run: bool = False, stamp_ns: int = 0) -> None:
            message.header.frame_id = DRY_RUN_FRAME if is_dry_run else channel.frame
            set_stamp(message.header.stamp, stamp_ns or self.run_clock.get_stamp_ns())
            channel.codec.encode(message, np.asarray(values, dtype=np.float64).tolist())
            if odometer:
                pose = odometer.advance(get_stamp_ns(message), *ODOMETRY.decode(message))
                POSE.encode(message.pose, pose)
            publisher.publish(message)

        return publish

    def subscribe_channel(
        self,
        channel: Channel,
        callback: Callable[[Sequence[float]], None],
        latency_meter: LatencyMeter | None = None,
    ) -> None:
        """Call `callback` with the values of each accepted message on `channel`.

        `latency_meter` is first updated by each message, even by one that is not live.
        """
        decode = create_decoder(channel.codec)

        def on_message(data: bytes, info: MessageInfo) -> None:
            stamp_ns, frame, values = decode(data)
            if latency_meter:
                sent_ns, received_ns = info["source_timestamp"], info["received_timestamp"]
                latency_meter.register_message(stamp_ns, sent_ns, received_ns, time.time_ns())
            if frame == DRY_RUN_FRAME and not self.accepts_dry_run:
                return
            # `ros2 topic pub` leaves the stamp at zero, whereas a bag's messages are stamped.
            is_manual = channel.sporadic and stamp_ns == 0
            if self.accepts_any_stamp or is_manual or is_live(stamp_ns, info):
                self.rejected_topics.discard(channel.topic)
                callback(values)
            else:
                self.rejected_topics.add(channel.topic)

        message_class = get_message_class(channel.codec.ros_type)
        qos = RELIABLE_QOS if channel.sporadic else BEST_EFFORT_QOS
        self.create_subscription(message_class, channel.topic, with_info(on_message), qos, raw=True)

    def subscribe_estop(self, callback: Callable[[], None]) -> None:
        """Call `callback` at least once for each emergency stop message."""

        def on_message(message: Bool) -> None:
            if message.data:
                callback()

        # Only a reliable subscription gets retransmissions, and only a best-effort one matches
        # a best-effort publisher.
        for qos in (RELIABLE_QOS, BEST_EFFORT_QOS):
            self.create_subscription(Bool, ESTOP_TOPIC, on_message, qos)

    def subscribe_diagnostics(self, callback: Callable[[Any, MessageInfo], None]) -> None:
        """Call `callback` with each live `DiagnosticStatus`."""

        def on_message(message: DiagnosticArray, info: MessageInfo) -> None:
            if is_live(get_stamp_ns(message), info):
                for status in message.status:
                    callback(status, info)

        self.create_subscription(
            DiagnosticArray, DIAGNOSTICS_TOPIC, with_info(on_message), BEST_EFFORT_QOS
        )


def create_message(channel: Channel) -> Any:
    """Create a message of the type of `channel`, with its frame IDs set."""
    message = get_message_class(channel.codec.ros_type)()
    message.header.frame_id = channel.frame
    if hasattr(message, "child_frame_id"):
        message.child_frame_id = get_base_frame(channel.frame.rpartition("/")[0])
    return message


def set_stamp(stamp: Any, time_ns: int) -> None:
    """Write `time_ns` into a `builtin_interfaces/Time`."""
    stamp.sec, stamp.nanosec = divmod(time_ns, NANOSECONDS_PER_SECOND)


def is_live(stamp_ns: int, info: MessageInfo) -> bool:
    """Return whether a message was sent at `stamp_ns`, unlike a message played from a bag.

    Both times come from the sender's clock, so that clock's offset does not matter.
    """
    return bool(abs(info["source_timestamp"] - stamp_ns) < _MAX_STAMP_ERROR_NS)


def get_clock_offset_ns(info: MessageInfo) -> int:
    """Return the sender's clock minus the local clock, less the message's transit time."""
    return int(info["source_timestamp"] - info["received_timestamp"])


def with_info(callback: Callable[[Any, MessageInfo], None]) -> Callable[..., None]:
    """Wrap a subscription callback that takes a message and its `MessageInfo`."""

    # rclpy inspects the signature, but its events executor passes both arguments as one tuple.
    @functools.wraps(callback)
    def unpack_arguments(*arguments: Any) -> None:
        callback(*(arguments[0] if len(arguments) == 1 else arguments))

    return unpack_arguments
