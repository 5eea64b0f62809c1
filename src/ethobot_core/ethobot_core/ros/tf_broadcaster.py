"""Publishing and recording of a trial's TF frames and robot descriptions, for both recorders."""

import functools
import math
import struct
from collections import deque
from collections.abc import Callable, Sequence

from rclpy.serialization import serialize_message
from std_msgs.msg import String

from ethobot_core.graph import QUEUE_DEPTH, Graph
from ethobot_core.graph.frame_tree import FrameTree, StampedTransform
from ethobot_core.messages import NANOSECONDS_PER_SECOND
from ethobot_core.ros.bag_recorder import BagRecorder
from ethobot_core.ros.channel_node import (
    BEST_EFFORT_QOS,
    LATCHED_QOS,
    RELIABLE_QOS,
    ChannelNode,
)
from ethobot_core.ros.deserialization import create_decoder, serialize_string
from ethobot_core.ros.tf_type_support import get_tf_message_class
from ethobot_core.transforms import TF_STATIC_TOPIC, TF_TOPIC, TF_TYPE

OTHER_TF_PREFIX = "/other"
"""Other nodes' transforms are recorded apart, because their stamps are not on the trial's clock."""
_MESSAGE_START = struct.Struct("<4sI")
_LITTLE_ENDIAN_CDR = b"\0\1\0\0"
_STAMP, _VALUES = struct.Struct("<iI"), struct.Struct("<7d")


class TfBroadcaster:
    """Derives `/tf` from the messages that a recorder node receives, and publishes and records it.

    The bag has every frame. The live topics omit `graph.external_tf_bodies`.
    """

    def __init__(self, node: ChannelNode, graph: Graph, bag: BagRecorder) -> None:
        self._node, self._bag, self._tree = node, bag, FrameTree(graph)
        self._decoders = {
            topic: create_decoder(codec) for topic, codec in self._tree.codecs.items()
        }
        self._external_prefixes = tuple(f"{body}/" for body in graph.external_tf_bodies)
        self._publisher = node.create_publisher(get_tf_message_class(), TF_TOPIC, RELIABLE_QOS)
        bag.add_topic(TF_TOPIC, TF_TYPE)
        static = self._tree.static_transforms
        self._static_messages = {TF_STATIC_TOPIC: serialize_transforms(static)} if static else {}
        self._published: deque[bytes] = deque(maxlen=QUEUE_DEPTH)
        self._published_static = self._serialize_own_frames(static)
        static_publisher = node.create_publisher(
            get_tf_message_class(), TF_STATIC_TOPIC, LATCHED_QOS
        )
        static_publisher.publish(self._published_static)
        bag.add_topic(TF_STATIC_TOPIC, TF_TYPE)
        for topic, urdf in graph.robot_descriptions.items():
            self._static_messages[topic] = serialize_message(String(data=urdf))
            node.create_publisher(String, topic, LATCHED_QOS).publish(self._static_messages[topic])
            bag.add_topic(topic, "std_msgs/msg/String")

    def record_static_messages(self) -> None:
        """Write `/tf_static` and the robot descriptions at time 0 of the open bag."""
        for topic, data in self._static_messages.items():
            self._bag.write(topic, 0, data)

    def add_message(self, topic: str, stamp_ns: int, data: bytes) -> None:
        """Queue a serialized message, if it is a pose, odometry or the state of a frame's joint."""
        if decode := self._decoders.get(topic):
            self._tree.add_sample(topic, stamp_ns, decode(data).values)

    def send_transforms(self, start_time_ns: int | None, until_ns: float = math.inf) -> None:
        """Publish the transforms up to `until_ns`. Record them if the trial has a start time."""
        if not (transforms := self._tree.pop_transforms(until_ns)):
            return
        if self._publisher.get_subscription_count():
            self._published.append(data := self._serialize_own_frames(transforms))
            self._publisher.publish(data)
        if start_time_ns is not None and (
            recorded := [
                transform for transform in transforms if transform.stamp_ns >= start_time_ns
            ]
        ):
            time_ns = max(transform.stamp_ns for transform in recorded) - start_time_ns
            self._bag.write(TF_TOPIC, time_ns, serialize_transforms(recorded, start_time_ns))

    def subscribe_other_publishers(self, get_time_ns: Callable[[], int]) -> None:
        """Record other nodes' transforms under `OTHER_TF_PREFIX`, at the log time `get_time_ns`."""
        for topic, qos in ((TF_TOPIC, BEST_EFFORT_QOS), (TF_STATIC_TOPIC, LATCHED_QOS)):
            is_subscribed = OTHER_TF_PREFIX + topic in self._bag.types
            if not is_subscribed and self._node.count_publishers(topic) > 1:
                self._bag.add_topic(OTHER_TF_PREFIX + topic, TF_TYPE)
                callback = functools.partial(self._on_tf_message, topic, get_time_ns)
                self._node.create_subscription(
                    get_tf_message_class(), topic, callback, qos, raw=True
                )

    def _on_tf_message(self, topic: str, get_time_ns: Callable[[], int], data: bytes) -> None:
        # rclpy does not identify a message's publisher.
        if data != self._published_static and data not in self._published:
            self._bag.write(OTHER_TF_PREFIX + topic, get_time_ns(), data)

    def _serialize_own_frames(self, transforms: Sequence[StampedTransform]) -> bytes:
        prefixes = self._external_prefixes
        return serialize_transforms(
            [item for item in transforms if not item.child.startswith(prefixes)]
        )


def serialize_transforms(transforms: Sequence[StampedTransform], origin_ns: int = 0) -> bytes:
    """Serialize a `tf2_msgs/TFMessage` as CDR, with `origin_ns` subtracted from each stamp."""
    parts = [_MESSAGE_START.pack(_LITTLE_ENDIAN_CDR, len(transforms))]
    for index, (stamp_ns, parent, child, values) in enumerate(transforms):
        parts += (
            _STAMP.pack(*divmod(stamp_ns - origin_ns, NANOSECONDS_PER_SECOND)),
            _serialize_frame_ids(parent, child, index == 0),
            _VALUES.pack(*values),
        )
    return b"".join(parts)


@functools.cache
def _serialize_frame_ids(parent: str, child: str, is_first: bool) -> bytes:
    """Return both strings, padded so that the doubles after them are aligned to 8 bytes."""
    data = serialize_string(parent) + serialize_string(child)
    # The first transform follows the 4-byte count, and the others follow a double.
    return data + bytes((len(data) + (4 if is_first else 0)) % 8)
