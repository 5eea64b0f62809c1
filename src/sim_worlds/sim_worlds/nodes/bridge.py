"""A replacement for `ros_gz_bridge` that reads the same config and uses gz-transport.

Usage: python -m sim_worlds.nodes.bridge CONFIG PERIOD_NS [--ros-args ...]
"""

import importlib
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import yaml
from gz import transport14
from gz.msgs11.boolean_pb2 import Boolean
from gz.msgs11.world_control_pb2 import WorldControl
from rclpy.context import Context
from rclpy.node import Node
from std_msgs.msg import UInt32

from ethobot_core.messages import NANOSECONDS_PER_SECOND
from ethobot_core.ros.channel_node import RELIABLE_QOS, set_stamp
from ethobot_core.ros.deserialization import get_message_class
from ethobot_core.ros.executor import BackgroundExecutor
from sim_worlds.bridge_config import CONTROL_SERVICE, GZ_TO_ROS, STEP_TOPIC
from sim_worlds.nodes.conversions import CONVERTERS, Converter

_QUEUE_DEPTH = 2
_POLL_PERIOD_S = 0.2


class BridgeNode(Node):  # type: ignore[misc]
    """Forwards all commands to Gazebo, and sensor messages stamped on a tick boundary to ROS."""

    def __init__(self, config_path: Path, period_ns: int, context: Context) -> None:
        super().__init__("ros_gz_bridge", context=context)
        self._gz_node = transport14.Node()
        self._period_ns = period_ns
        for entry in yaml.safe_load(config_path.read_text()):
            type_name = entry["gz_type_name"].removeprefix("gz.msgs.")
            proto_name, convert = CONVERTERS[type_name]
            gz_type = getattr(importlib.import_module(f"gz.msgs11.{proto_name}_pb2"), type_name)
            ros_type = get_message_class(entry["ros_type_name"])
            is_sensor = entry["direction"] == GZ_TO_ROS
            connect = self._connect_gz_to_ros if is_sensor else self._connect_ros_to_gz
            connect(entry["gz_topic_name"], gz_type, entry["ros_topic_name"], ros_type, convert)
        self.create_subscription(
            UInt32, STEP_TOPIC.lstrip("/"), self._on_step_request, RELIABLE_QOS
        )

    def close(self) -> None:
        """Unsubscribe, so that gz-transport's thread does not publish during ROS shutdown."""
        for topic in self._gz_node.subscribed_topics():
            self._gz_node.unsubscribe(topic)

    def _connect_gz_to_ros(
        self, gz_topic: str, gz_type: Any, ros_topic: str, ros_type: Any, convert: Converter
    ) -> None:
        publisher, message = self.create_publisher(ros_type, ros_topic, _QUEUE_DEPTH), ros_type()
        previous_data = b""

        def forward_message(data: bytes, _: Any) -> None:
            # Joint states arrive at every physics step, and repeat while the world is paused.
            nonlocal previous_data
            if data == previous_data:
                return
            previous_data, source = data, gz_type.FromString(data)
            stamp_ns = source.header.stamp.sec * NANOSECONDS_PER_SECOND + source.header.stamp.nsec
            if stamp_ns % self._period_ns == 0:
                set_stamp(message.header.stamp, stamp_ns)
                convert(source, message)
                publisher.publish(message)

        type_name, options = gz_type.DESCRIPTOR.full_name, transport14.SubscribeOptions()
        self._gz_node.subscribe_raw(gz_topic, forward_message, type_name, options)

    def _connect_ros_to_gz(
        self, gz_topic: str, gz_type: Any, ros_topic: str, ros_type: Any, convert: Converter
    ) -> None:
        publisher = self._gz_node.advertise(gz_topic, gz_type)

        def forward_message(source: Any) -> None:
            convert(source, message := gz_type())
            publisher.publish(message)

        self.create_subscription(ros_type, ros_topic, forward_message, RELIABLE_QOS)

    def _on_step_request(self, message: Any) -> None:
        # The timeout is 0 because the bindings hold the GIL while they wait.
        request = WorldControl(pause=True, multi_step=message.data)
        self._gz_node.request(CONTROL_SERVICE, request, WorldControl, Boolean, 0)


def _run_bridge(path: Path, period_ns: int, ros_arguments: list[str]) -> None:
    interrupted = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    executor = BackgroundExecutor(
        lambda context: [BridgeNode(path, period_ns, context)], ros_arguments
    )
    with executor:
        while not interrupted.wait(_POLL_PERIOD_S):
            executor.raise_if_failed()


if __name__ == "__main__":
    _run_bridge(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
    # Skip interpreter finalization, which gz-transport's threads can abort.
    os._exit(0)
