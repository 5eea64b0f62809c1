"""Relay of the camera's compressed frames from a pipe to the recorder.

Over UDP, a large frame overflows Linux's default socket buffer, which also drops sensor messages.
"""

import contextlib
import threading
from multiprocessing.connection import Connection

from rclpy.context import Context
from sensor_msgs.msg import CompressedImage

from ethobot_core.bags.image_compression import get_compressed_topic
from ethobot_core.ros.channel_node import ChannelNode

_POLL_TIMEOUT_S = 0.05
_QUEUE_DEPTH = 5
_PIPE_LOCK = threading.Lock()
"""Serializes readers: the previous trial's relay may still be receiving a frame."""


class ImageRelayNode(ChannelNode):
    """Publishes frames inside the recorder's process, so that they bypass the network."""

    def __init__(self, pipe: Connection, camera_topic: str, context: Context) -> None:
        super().__init__("/camera_relay", {}, context)
        topic = get_compressed_topic(camera_topic)
        self._publisher = self.create_publisher(CompressedImage, topic, _QUEUE_DEPTH)
        self._is_closed = False
        self._publish_lock = threading.Lock()
        threading.Thread(target=self._relay_frames, args=[pipe], daemon=True).start()

    def close(self) -> None:
        """Stop publishing."""
        with self._publish_lock:
            self._is_closed = True

    def _relay_frames(self, pipe: Connection) -> None:
        with _PIPE_LOCK, contextlib.suppress(EOFError, OSError):
            while not self._is_closed:
                if pipe.poll(_POLL_TIMEOUT_S):
                    frame = pipe.recv_bytes()
                    with self._publish_lock:
                        if not self._is_closed:
                            self._publisher.publish(frame)
