"""An emulation of the `usb_cam` driver, for a rig whose camera has `device: null`."""

import time

from rclpy.context import Context
from sensor_msgs.msg import Image

from ethobot_core.messages import NANOSECONDS_PER_SECOND
from ethobot_core.ros.channel_node import ChannelNode, set_stamp
from ethobot_drivers.emulation.devices import EmulatedCamera
from ethobot_drivers.rig.config import CameraSettings

_QUEUE_DEPTH = 5


class EmulatedUsbCamNode(ChannelNode):
    """Publishes the frames of `camera` with stamps that are `offset_s` early."""

    def __init__(
        self, camera: EmulatedCamera, settings: CameraSettings, offset_s: float, context: Context
    ) -> None:
        super().__init__("/usb_cam", {}, context)
        self._camera, self._offset_ns = camera, round(offset_s * NANOSECONDS_PER_SECOND)
        self._publisher = self.create_publisher(Image, settings.topic, _QUEUE_DEPTH)
        self.create_timer(1 / settings.fps, self._publish_frame)

    def _publish_frame(self) -> None:
        capture_time_ns, pixels = time.time_ns(), self._camera.render()
        height, width = pixels.shape
        message = Image(width=width, height=height, step=width, encoding="mono8")
        message.data = pixels.tobytes()
        set_stamp(message.header.stamp, capture_time_ns - self._offset_ns)
        self._publisher.publish(message)
