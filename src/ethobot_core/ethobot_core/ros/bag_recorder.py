"""Bag writing, topic discovery and drop counting, shared by both recorder nodes."""

import importlib
import threading
from collections.abc import Callable, Collection
from pathlib import Path

from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.topic_or_service_is_hidden import topic_or_service_is_hidden

from ethobot_core.bags import BagWriter, get_standard_typestore
from ethobot_core.bags.image_compression import (
    COMPRESSED_IMAGE_TYPE,
    IMAGE_TYPE,
    ImageCompressor,
    get_compressed_topic,
)
from ethobot_core.bags.message_definitions import get_definition_and_hash
from ethobot_core.ros.channel_node import BEST_EFFORT_QOS, MessageInfo, with_info
from ethobot_core.ros.clock import CLOCK_TOPIC
from ethobot_core.ros.deserialization import get_message_class
from ethobot_core.ros.namespaced_node import NamespacedNode

RawCallback = Callable[[bytes, MessageInfo], None]

_IMAGE_TYPES = (IMAGE_TYPE, COMPRESSED_IMAGE_TYPE)
_IMAGE_QOS = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Best effort, so that a slow recorder cannot block the camera or the tracker."""
_LAZY_IMAGE_SUFFIXES = ("/annotated", "/annotated/compressed", "/compressedDepth", "/zstd")
"""Derived image topics, which their publishers compute only while there is a subscriber."""


class BagRecorder:
    """Records a node's subscriptions. Thread-safe; only `close` blocks on the disk."""

    def __init__(self, node: NamespacedNode, bag_path: Path) -> None:
        self.types: dict[str, str] = {}
        self._node = node
        self._bag_path = bag_path
        self._writer: BagWriter | None = None
        self._compressor: ImageCompressor | None = None
        self._is_open = False
        self._lock = threading.Lock()

    @property
    def dropped(self) -> dict[str, int]:
        """The number of published messages that are missing from the bag, by topic."""
        return dict(self._writer.dropped) if self._writer else {}

    @property
    def has_failed(self) -> bool:
        """Whether writing has failed, for example on a full disk."""
        return bool(self._writer and self._writer.failure)

    def raise_if_failed(self) -> None:
        """Raise `RunError` if writing has failed."""
        if self._writer is not None:
            self._writer.raise_if_failed()

    def open(self) -> None:
        """Create the bag. Earlier messages are not recorded."""
        with self._lock:
            self._writer = BagWriter(self._bag_path)
            self._compressor = ImageCompressor(self._write_image)
            for topic, ros_type in self.types.items():
                if ros_type != IMAGE_TYPE:
                    self._writer.add_topic(topic, ros_type)
            self._is_open = True

    def close(self) -> None:
        """Finish the bag. Safe to call while the executor thread is blocked or still running."""
        with self._lock:
            was_open, self._is_open = self._is_open, False
        if was_open and self._writer is not None and self._compressor is not None:
            self._compressor.close()
            self._writer.close()

    def add_topic(self, topic: str, ros_type: str) -> None:
        """Register a topic to which the caller subscribes."""
        # Do the slow first-use work before the trial, when it cannot delay a write.
        get_definition_and_hash(ros_type)
        if ros_type == IMAGE_TYPE:
            get_definition_and_hash(COMPRESSED_IMAGE_TYPE)
            importlib.import_module("cv2")
        with self._lock:
            self.types[topic] = ros_type
            if self._writer is not None and ros_type != IMAGE_TYPE:
                self._writer.add_topic(topic, ros_type)

    def subscribe(self, topic: str, ros_type: str, qos: QoSProfile, callback: RawCallback) -> None:
        """Register and subscribe to `topic`, counting gaps in its sequence numbers as drops."""
        message_class = get_message_class(ros_type)
        sequence_number, has_many_publishers = 0, False

        def on_message(data: bytes, info: MessageInfo) -> None:
            nonlocal sequence_number, has_many_publishers
            previous = sequence_number
            sequence_number = info.get("publication_sequence_number") or 0
            if previous and sequence_number != previous + 1:
                # rclpy does not identify the publisher, so two sequences cannot be separated.
                has_many_publishers |= self._node.count_publishers(topic) > 1
                if sequence_number > previous and not has_many_publishers:
                    with self._lock:
                        self._count_drops(topic, sequence_number - previous - 1)
            callback(data, info)

        self.add_topic(topic, ros_type)
        self._node.create_subscription(message_class, topic, with_info(on_message), qos, raw=True)

    def subscribe_new_topics(
        self,
        create_callback: Callable[[str, type], RawCallback],
        excluded_types: Collection[str] = (),
    ) -> None:
        """Subscribe to newly discovered topics of standard message types.

        `create_callback` takes a topic and its message class.
        """
        for topic, (ros_type, *_) in self._node.list_team_topics():
            if ros_type in excluded_types or not self._should_subscribe(topic, ros_type):
                continue
            try:
                callback = create_callback(topic, get_message_class(ros_type))
            except (ImportError, AttributeError):
                continue
            qos = _IMAGE_QOS if ros_type in _IMAGE_TYPES else BEST_EFFORT_QOS
            self.subscribe(topic, ros_type, qos, callback)

    def write(self, topic: str, time_ns: int, data: bytes) -> None:
        """Record a serialized message, if the bag is open."""
        with self._lock:
            if not self._is_open or self._writer is None or self._compressor is None:
                return
            if self.types[topic] != IMAGE_TYPE:
                self._writer.write(topic, time_ns, data)
            elif not self._compressor.try_enqueue(topic, time_ns, data):
                self._count_drops(topic, 1)

    def count_drop(self, topic: str) -> None:
        """Count a message that was received while the bag is open, but is not recorded."""
        with self._lock:
            self._count_drops(topic, 1)

    def _should_subscribe(self, topic: str, ros_type: str) -> bool:
        if topic in self.types or topic == CLOCK_TOPIC or topic_or_service_is_hidden(topic):
            return False
        if topic.endswith(_LAZY_IMAGE_SUFFIXES):
            return False
        # Record a camera once, even if it publishes both raw and compressed images.
        if self.types.get(topic.removesuffix(get_compressed_topic(""))) == IMAGE_TYPE:
            return False
        if ros_type == IMAGE_TYPE and self._node.count_publishers(get_compressed_topic(topic)):
            return False
        if ros_type in _IMAGE_TYPES:
            return bool(self._node.count_publishers(topic))
        return ros_type in get_standard_typestore().types

    def _write_image(self, topic: str, ros_type: str, time_ns: int, data: bytes) -> None:
        assert self._writer is not None
        with self._lock:
            self._writer.add_topic(topic, ros_type)
            self._writer.write(topic, time_ns, data)

    def _count_drops(self, topic: str, count: int) -> None:
        if self._is_open and self._writer is not None:
            self._writer.dropped[topic] += count
