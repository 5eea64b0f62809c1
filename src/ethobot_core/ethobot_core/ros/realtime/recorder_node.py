"""The real-time recorder node."""

import functools
import struct
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image, JointState

from ethobot_core.bags import read_stamp_ns
from ethobot_core.graph import QUEUE_DEPTH, RECORDER, Channel, Graph
from ethobot_core.graph.gains import list_gains_topics
from ethobot_core.messages import NANOSECONDS_PER_SECOND
from ethobot_core.ros.bag_recorder import BagRecorder, RawCallback
from ethobot_core.ros.camera_stamps import StampCorrector
from ethobot_core.ros.channel_node import (
    BEST_EFFORT_QOS,
    DRY_RUN_FRAME,
    LATCHED_QOS,
    RELIABLE_QOS,
    ChannelNode,
    MessageInfo,
    get_clock_offset_ns,
    is_live,
)
from ethobot_core.ros.clock import WallClock
from ethobot_core.ros.deserialization import create_decoder, get_message_class
from ethobot_core.ros.guard_interface import START_TIME_KEY
from ethobot_core.ros.guard_status import GUARD_STATUS_TOPIC, GuardState, GuardStatus
from ethobot_core.ros.latency import MAX_PLAUSIBLE_LATENCY_S
from ethobot_core.ros.realtime.readiness import RecorderReadiness
from ethobot_core.ros.tf_broadcaster import TfBroadcaster

_STAMP = struct.Struct("<iI")
_STAMP_OFFSET, _FRAME_ID_OFFSET = 4, 16
"""Byte offsets in a CDR-serialized message that starts with a header."""
_DRY_RUN_FRAME_ID = DRY_RUN_FRAME.encode() + b"\0"
EXCLUDED_TYPES = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
"""Not recorded from other nodes: a third-party base would execute them when the bag is played."""
_DISCOVERY_PERIOD_S = 0.25
_MAX_STAMP_AGE_NS = MAX_PLAUSIBLE_LATENCY_S * NANOSECONDS_PER_SECOND


class _Message(NamedTuple):
    """A received message. Its times are on the local clock, and `stamp_ns` is 0 if unknown."""

    topic: str
    data: bytes
    has_header: bool
    stamp_ns: int
    arrival_ns: int


class RealtimeRecorderNode(ChannelNode):
    """Records from the guard's start to its end.

    Each stamp is corrected for its publisher's clock offset and rewritten as the time since the
    start, so that the bag has the same time base as a lock-step bag.
    """

    def __init__(self, graph: Graph, context: Context, clock: WallClock, bag_path: Path) -> None:
        super().__init__(RECORDER, {"bag": bag_path}, context, clock)
        self.bag = BagRecorder(self, bag_path)
        self._tf = TfBroadcaster(self, graph, self.bag)
        self.start_blocker = "the guard to start"
        """What the guard or the recorder is waiting for, or "" if both are ready."""
        self.start_time_ns: int | None = None
        """The start of the trial, on the guard's clock."""
        self.elapsed_s = 0.0
        self.clamped_tick_count = 0
        self.fault = ""
        self.is_complete = False
        self._rate_hz = graph.rate_hz
        self._has_terminal_status = False
        self._clock_offsets_ns: dict[str, int] = {}
        self._stamp_correctors: dict[str, StampCorrector] = {}
        self._latest_messages: dict[str, bytes] = {}
        self._early_messages: deque[_Message] = deque(maxlen=QUEUE_DEPTH)
        """The trial's first messages can overtake the status that announces its start."""
        self._experiment_topics = {*graph.channels, GUARD_STATUS_TOPIC}
        outputs = (channel for spec in graph.managed_controllers for channel in spec.outputs)
        periodic = (*graph.required_sensors, *outputs)
        self._readiness = RecorderReadiness(c.topic for c in periodic if not c.sporadic)
        sensor_topics = {channel.topic for channel in graph.plant.outputs}
        for topic, channel in graph.channels.items():
            is_managed = topic in graph.publishers and topic not in sensor_topics
            qos = RELIABLE_QOS if is_managed else BEST_EFFORT_QOS
            callback = self._create_callback(topic, get_message_class(channel.codec.ros_type))
            self.bag.subscribe(topic, channel.codec.ros_type, qos, callback)
        for topic in list_gains_topics(graph):
            callback = self._create_callback(topic, JointState)
            self.bag.subscribe(topic, "sensor_msgs/msg/JointState", LATCHED_QOS, callback)
        status_type = "diagnostic_msgs/msg/DiagnosticArray"
        self.bag.subscribe(GUARD_STATUS_TOPIC, status_type, RELIABLE_QOS, self._on_guard_status)
        self._subscribe_new_topics()
        self.create_timer(_DISCOVERY_PERIOD_S, self._subscribe_new_topics)

    @property
    def tick_count(self) -> int:
        """The number of control periods that have started."""
        return round(self.elapsed_s * self._rate_hz) + 1

    def get_latest_values(self, channel: Channel) -> Sequence[float]:
        """Return the values of the latest message on `channel`; empty if there was none."""
        data = self._latest_messages.get(channel.topic)
        return create_decoder(channel.codec)(data).values if data else []

    def close(self) -> None:
        """Finish the bag."""
        self.is_complete = True
        self.bag.close()

    def _create_callback(self, topic: str, message_class: Any) -> RawCallback:
        has_header = next(iter(message_class.get_fields_and_field_types()), "") == "header"
        if message_class in (Image, CompressedImage):
            # The tracker corrects its poses likewise, so tracking the bag reproduces their times.
            self._stamp_correctors[topic] = StampCorrector()
        return functools.partial(self._on_message, topic, has_header)

    def _on_message(self, topic: str, has_header: bool, data: bytes, info: MessageInfo) -> None:
        self._readiness.register_message(topic)
        stamp_ns = read_stamp_ns(data) if has_header else 0
        arrival_ns = info["received_timestamp"]
        if stamp_ns and not self.run_clock.is_simulated:
            if topic in self._experiment_topics and not is_live(stamp_ns, info):
                # No node has used it, and the analysis must not: it may come from a bag.
                self.bag.count_drop(topic)
                return
            if corrector := self._stamp_correctors.get(topic):
                stamp_ns = corrector.correct_stamp(stamp_ns, info)
            # The largest offset comes from the least delayed message, and is the best estimate.
            offset_ns = get_clock_offset_ns(info)
            offset_ns = max(offset_ns, self._clock_offsets_ns.get(topic, offset_ns))
            self._clock_offsets_ns[topic] = offset_ns
            if abs(info["source_timestamp"] - stamp_ns) > _MAX_STAMP_AGE_NS:
                has_header, stamp_ns = False, 0  # The device has a clock of its own.
            else:
                stamp_ns -= offset_ns
        self._latest_messages[topic] = data
        if stamp_ns:
            self._tf.add_message(topic, stamp_ns, data)
        message = _Message(topic, data, has_header, stamp_ns, arrival_ns)
        if self.start_time_ns is None:
            if not self.run_clock.is_simulated:
                self._early_messages.append(message)
        elif not self.is_complete:
            self._write_message(message, self.start_time_ns)

    def _write_message(self, message: _Message, start_time_ns: int) -> None:
        topic, data, has_header, stamp_ns, arrival_ns = message
        if has_header and data.startswith(_DRY_RUN_FRAME_ID, _FRAME_ID_OFFSET):
            return
        if self.run_clock.is_simulated:
            arrival_ns = start_time_ns + round(self.elapsed_s * NANOSECONDS_PER_SECOND)
        time_ns = (stamp_ns or arrival_ns) - start_time_ns
        # Another device's message that arrives during the trial is kept, with a negative stamp.
        if time_ns >= 0 or (arrival_ns >= start_time_ns and topic not in self._experiment_topics):
            self.bag.write(topic, time_ns, _replace_stamp(data, time_ns) if has_header else data)

    def _on_guard_status(self, data: bytes, info: MessageInfo) -> None:
        stamp_ns = read_stamp_ns(data)
        if self.is_complete or not (self.run_clock.is_simulated or is_live(stamp_ns, info)):
            return
        message = deserialize_message(data, DiagnosticArray)
        status = GuardStatus.decode(message)
        if status.state in (GuardState.WAITING, GuardState.READY):
            self.start_blocker = status.reason or self._get_own_blocker()
            self._tf.send_transforms(None)
            return
        if self.start_time_ns is None:
            self._subscribe_new_topics()
            self.bag.open()
            self._tf.record_static_messages()
            values = {pair.key: pair.value for pair in message.status[0].values}
            self.start_time_ns = int(values[START_TIME_KEY])
            while self._early_messages:
                self._write_message(self._early_messages.popleft(), self.start_time_ns)
        if not self._has_terminal_status:
            self.elapsed_s = (stamp_ns - self.start_time_ns) / NANOSECONDS_PER_SECOND
        self._on_message(GUARD_STATUS_TOPIC, True, data, info)
        self._tf.send_transforms(self.start_time_ns)
        self.clamped_tick_count += status.state is GuardState.CLAMPING
        if status.is_terminal:
            self.fault = status.reason or self.fault
            # Wait for a second terminal status, so that the stop commands are recorded.
            self.is_complete, self._has_terminal_status = self._has_terminal_status, True

    def _subscribe_new_topics(self) -> None:
        self.bag.subscribe_new_topics(self._create_callback, EXCLUDED_TYPES)
        if self.start_time_ns is not None:
            self._tf.subscribe_other_publishers(
                lambda: round(self.elapsed_s * NANOSECONDS_PER_SECOND)
            )
        for topic, corrector in self._stamp_correctors.items():
            corrector.identify_driver(self, topic)
        if not self.run_clock.is_simulated:
            other_topics = self.bag.types.keys() - self._experiment_topics
            self._readiness.register_topics(other_topics, time.monotonic())

    def _get_own_blocker(self) -> str:
        return self._readiness.get_blocker(self.count_publishers, time.monotonic())


def _replace_stamp(data: bytes, time_ns: int) -> bytes:
    stamp = _STAMP.pack(*divmod(time_ns, NANOSECONDS_PER_SECOND))
    return b"".join((data[:_STAMP_OFFSET], stamp, data[_STAMP_OFFSET + _STAMP.size :]))
