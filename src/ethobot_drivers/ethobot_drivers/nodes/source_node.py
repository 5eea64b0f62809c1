"""The node that republishes the user's own topics and TF frames as ethobot's channels."""

import functools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from rclpy.context import Context
from rclpy.qos import DurabilityPolicy, QoSProfile

from ethobot_core.bags import get_standard_typestore
from ethobot_core.errors import InputError
from ethobot_core.graph import QUEUE_DEPTH, Channel
from ethobot_core.messages import NANOSECONDS_PER_SECOND, POSE, get_stamp_ns
from ethobot_core.ros.channel_node import BEST_EFFORT_QOS, MessageInfo, with_info
from ethobot_core.ros.deserialization import get_message_class
from ethobot_core.ros.latency import LatencyMeter
from ethobot_core.ros.names import GlobalName
from ethobot_core.ros.tf_type_support import get_tf_message_class
from ethobot_core.transforms import (
    TF_STATIC_TOPIC,
    TF_TOPIC,
    TF_TYPE,
    TransformTree,
    find_valid_transforms,
    get_transform_values,
    normalize_frame_name,
    to_matrices,
    to_poses,
)
from ethobot_core.types import Floats
from ethobot_drivers.nodes.driver_node import TRANSIT_KEY, DriverNode, Health
from ethobot_drivers.rig.config import Source
from ethobot_drivers.rig.sources import SourceBinding, get_default_fields, is_direct, read_field

_DISCOVERY_PERIOD_S = 0.2
_ERROR_DELAY_S = 0.5
"""A shorter gap is left to the guard's timeout."""
_MIN_POSE_INTERVAL_NS = 15_000_000
"""Motion capture runs at up to several hundred Hz, which would overload the guard."""
_TF_SAMPLE_COUNT = 256
_EMPTY_TF_MESSAGE = b"\0\1\0\0" + bytes(4)
_STATIC_QOS = QoSProfile(depth=QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class _Input:
    """The state of one channel's source."""

    def __init__(self, channel: Channel, source: Source, publish: Callable[..., None]) -> None:
        self.channel, self.source = channel, source
        self.latency_meter = LatencyMeter()
        self.error = f"no publisher on {source.topic}" if source.topic else ""
        """Why the latest message was not republished, or why none may arrive."""
        self.stamp_ns = 0
        self.publish_time = -math.inf
        x, y, yaw = source.offset
        offset = np.array([[x, y, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)]])
        self.body_matrix = np.linalg.inv(to_matrices(offset))
        """The pose of the body in the tracked frame."""
        self._publish = publish

    def is_due(self, stamp_ns: int) -> bool:
        return abs(stamp_ns - self.stamp_ns) >= _MIN_POSE_INTERVAL_NS

    def publish_values(self, values: Sequence[float], stamp_ns: int) -> None:
        self._publish(values, stamp_ns=stamp_ns)
        self.stamp_ns, self.publish_time = stamp_ns, time.monotonic()
        origin = self.source.topic or f"TF frame `{self.source.frame}`"
        self.error = "" if self.channel.sporadic else f"no new message from {origin}"


class SourceNode(DriverNode):
    """Converts each source's type and frame, and reports by name those that it cannot convert.

    A republished message keeps the age of the original, so that the guard can bound its latency.
    """

    def __init__(self, binding: SourceBinding, context: Context) -> None:
        name = f"/{binding.robot}/sources" if binding.robot else "/sources"
        super().__init__(name, {"frame": binding.arena_frame}, context)
        self._arena_frame = binding.arena_frame
        self._tree = TransformTree(_TF_SAMPLE_COUNT)
        self._frame_meters: dict[str, LatencyMeter] = defaultdict(LatencyMeter)
        self._direct_errors: dict[Channel, str] = {}
        self._inputs: list[_Input] = []
        for channel, source in binding.sources.items():
            if not is_direct(channel, source):
                self._inputs.append(_Input(channel, source, self.create_channel_publisher(channel)))
            elif channel.codec == POSE:
                callback = functools.partial(self._check_direct_pose, channel)
                pose_class = get_message_class(POSE.ros_type)
                self.create_subscription(pose_class, channel.topic, callback, BEST_EFFORT_QOS)
        self._unsubscribed = [entry for entry in self._inputs if entry.source.topic]
        if any(entry.channel.codec == POSE for entry in self._inputs):
            self._subscribe_tf()
        self.run_clock.create_timer(self, _DISCOVERY_PERIOD_S, self._check_sources)

    def get_health(self) -> Health:
        cutoff = time.monotonic() - _ERROR_DELAY_S
        errors = {
            entry.channel: entry.error for entry in self._inputs if entry.publish_time < cutoff
        }
        errors |= self._direct_errors
        return Health("; ".join(f"{key.topic}: {text}" for key, text in errors.items() if text))

    def _subscribe_tf(self) -> None:
        _deserialize_transforms(_EMPTY_TF_MESSAGE)  # The first call compiles the deserializer.
        tf_class = get_tf_message_class()
        for topic, callback, qos in (
            (TF_TOPIC, with_info(self._on_tf), BEST_EFFORT_QOS),
            (TF_STATIC_TOPIC, self._on_static_tf, _STATIC_QOS),
        ):
            self.create_subscription(tf_class, GlobalName(topic), callback, qos, raw=True)

    def _discover_sources(self) -> None:
        """Subscribe to each topic with the type that its publisher has."""
        for entry in self._unsubscribed.copy():
            topic = GlobalName(entry.source.topic)
            if not (publishers := self.get_publishers_info_by_topic(topic)):
                entry.error = "" if entry.channel.sporadic else entry.error
                continue
            try:
                message_class = get_message_class(publishers[0].topic_type)
            except (ImportError, AttributeError):
                entry.error = f"the type of {topic}, {publishers[0].topic_type}, is not installed"
                continue
            callback = with_info(functools.partial(self._on_message, entry))
            self.create_subscription(message_class, topic, callback, BEST_EFFORT_QOS)
            entry.error = "" if entry.channel.sporadic else f"no message from {topic}"
            self._unsubscribed.remove(entry)

    def _check_sources(self) -> None:
        self._discover_sources()
        meters = [
            self._frame_meters.get(self._find_moving_frame(entry), entry.latency_meter)
            for entry in self._inputs
        ]
        transits_s = filter(math.isfinite, (meter.min_transit_s for meter in meters))
        self.counters[TRANSIT_KEY] = round(max(transits_s, default=0.0), 3)

    def _check_direct_pose(self, channel: Channel, message: Any) -> None:
        frame = normalize_frame_name(message.header.frame_id)
        self._direct_errors[channel] = ""
        if frame not in ("", self._arena_frame):
            self._direct_errors[channel] = (
                f"its frame is `{frame}`, not `{self._arena_frame}`; set the rig's `frame`, or "
                "publish on another topic and name that under `sources`"
            )

    def _on_message(self, entry: _Input, message: Any, info: MessageInfo) -> None:
        stamp_ns = _convert_stamp(entry.latency_meter, message, info)
        try:
            if entry.channel.codec != POSE:
                fields = entry.source.fields or get_default_fields(entry.channel, message)
                values = [entry.source.scale * read_field(message, field) for field in fields]
                entry.publish_values(values, stamp_ns)
            elif entry.is_due(stamp_ns):
                frame = message.header.frame_id if hasattr(message, "header") else ""
                frame = normalize_frame_name(frame) or self._arena_frame
                self._publish_pose(entry, frame, _read_pose_matrix(message), stamp_ns)
        except InputError as error:
            entry.error = f"{entry.source.topic}: {error}"

    def _on_static_tf(self, data: bytes) -> None:
        for transform in _deserialize_transforms(data):
            self._add_transform(transform, None)

    def _on_tf(self, data: bytes, info: MessageInfo) -> None:
        stamps_ns = {}
        for transform in _deserialize_transforms(data):
            # Each frame may come from another computer, with its own clock.
            child = normalize_frame_name(transform.child_frame_id)
            stamp_ns = _convert_stamp(self._frame_meters[child], transform, info)
            if self._add_transform(transform, [stamp_ns]):
                stamps_ns[child] = stamp_ns
        for entry in self._inputs:
            stamp_ns = stamps_ns.get(self._find_moving_frame(entry), entry.stamp_ns)
            if entry.source.frame and entry.is_due(stamp_ns):
                self._publish_pose(entry, entry.source.frame, np.eye(4), stamp_ns)

    def _add_transform(self, transform: Any, stamps_ns: list[int] | None) -> bool:
        parent, child = map(
            normalize_frame_name, (transform.header.frame_id, transform.child_frame_id)
        )
        return self._tree.add_transforms(
            parent, child, stamps_ns, [get_transform_values(transform)]
        )

    def _find_moving_frame(self, entry: _Input) -> str:
        """Return the frame whose transforms time a pose from TF, or else "" and set its error."""
        if not (frame := entry.source.frame):
            return ""
        try:
            if moving_frame := self._tree.find_moving_frame(self._arena_frame, frame):
                return moving_frame
            entry.error = f"TF has only static transforms from `{self._arena_frame}` to `{frame}`"
        except InputError as error:
            entry.error = str(error)
        return ""

    def _publish_pose(self, entry: _Input, frame: str, matrix: Floats, stamp_ns: int) -> None:
        frame_matrix = self._tree.compute_matrices(self._arena_frame, frame, [stamp_ns])
        (pose,) = to_poses(frame_matrix @ matrix @ entry.body_matrix).tolist()
        if all(map(math.isfinite, pose)):
            entry.publish_values(pose, stamp_ns)
        else:
            entry.error = f"a transform from `{self._arena_frame}` to `{frame}` is out of date"


def _deserialize_transforms(data: bytes) -> Any:
    message: Any = get_standard_typestore().deserialize_cdr(data, TF_TYPE)
    return message.transforms


def _convert_stamp(meter: LatencyMeter, message: Any, info: MessageInfo) -> int:
    """Return a message's stamp on the local clock. Without a stamp, its send time is used."""
    sent_ns, now_ns = info["source_timestamp"], time.time_ns()
    stamp_ns = get_stamp_ns(message) if hasattr(message, "header") else 0
    meter.register_message(stamp_ns or sent_ns, sent_ns, info["received_timestamp"], now_ns)
    return now_ns - round(meter.latency_s * NANOSECONDS_PER_SECOND)


def _read_pose_matrix(message: Any) -> Floats:
    try:
        transforms = np.array([get_transform_values(message)])
    except AttributeError:
        raise InputError(f"a {type(message).__name__} has no pose") from None
    if not find_valid_transforms(transforms).all():
        raise InputError("the pose is not finite, or its quaternion is zero")
    return to_matrices(transforms)
