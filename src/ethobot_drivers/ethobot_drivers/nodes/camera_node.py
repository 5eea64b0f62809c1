"""The driver node of the overhead camera."""

import contextlib
import threading
from multiprocessing.connection import Connection

from rclpy.context import Context
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image

from ethobot_core.bags.image_compression import ImageCompressor, compress_image
from ethobot_core.io.video_capture import CameraControls, CameraError, VideoCapture
from ethobot_core.ros.channel_node import set_stamp
from ethobot_drivers.nodes.driver_node import RECONNECT_PERIOD_S, DriverNode, Health
from ethobot_drivers.rig.config import CaptureSettings

_QUEUE_DEPTH = 5
_JOIN_TIMEOUT_S = 1.0


class CameraNode(DriverNode):
    """Publishes greyscale frames stamped with their capture time, and reconnects after errors.

    Raw frames go to a tracker in the same process. JPEG frames go to the recorder through `pipe`.
    """

    def __init__(
        self,
        settings: CaptureSettings,
        size: tuple[int, int],
        pipe: Connection | None,
        context: Context,
    ) -> None:
        super().__init__("/camera", settings, context)
        self._settings, self._size, self._pipe = settings, size, pipe
        self._publisher = self.create_publisher(Image, settings.topic, _QUEUE_DEPTH)
        # Warm up the encoder: its first call is slow and would delay the tracker.
        one_pixel = Image(width=1, height=1, step=1, encoding="mono8", data=b"0")
        compress_image(serialize_message(one_pixel))
        self._compressor = ImageCompressor(self._send_to_recorder)
        self._fault = f"waiting for {settings.device}"
        self.counters = dict.fromkeys(("frames", "unrecorded_frames", "undecodable_frames"), 0)
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_capture_loop, daemon=True)
        self._thread.start()

    def get_health(self) -> Health:
        return Health(self._fault)

    def close(self) -> None:
        """Stop capturing and release the camera."""
        self._stop_event.set()
        self._thread.join(_JOIN_TIMEOUT_S)

    def _run_capture_loop(self) -> None:
        device, fps = self._settings.device, self._settings.fps
        assert device is not None
        controls = CameraControls(self._settings.focus, self._settings.exposure)
        width, height = self._size
        message = Image(width=width, height=height, step=width, encoding="mono8")
        message.header.frame_id = "camera"
        while not self._stop_event.is_set():
            try:
                with VideoCapture(device, self._size, fps, controls) as capture:
                    while (frame := capture.read_frame()) and not self._stop_event.is_set():
                        self.counters["undecodable_frames"] += capture.undecodable_count
                        capture.undecodable_count = 0
                        set_stamp(message.header.stamp, frame.time_ns)
                        message.data = frame.pixels.tobytes()
                        self._publish_frame(serialize_message(message), frame.time_ns)
            except CameraError as error:
                self._fault = str(error)
                self._stop_event.wait(RECONNECT_PERIOD_S)

    def _publish_frame(self, data: bytes, time_ns: int) -> None:
        self._publisher.publish(data)
        self.counters["frames"] += 1
        self._fault = ""
        if self._pipe and not self._compressor.try_enqueue(self._settings.topic, time_ns, data):
            self.counters["unrecorded_frames"] += 1

    def _send_to_recorder(self, topic: str, ros_type: str, time_ns: int, data: bytes) -> None:
        # Between trials the pipe is not read, so this blocks and no frames are compressed.
        assert self._pipe is not None
        with contextlib.suppress(OSError):
            self._pipe.send_bytes(data)
