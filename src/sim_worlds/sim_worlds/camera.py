"""The overhead camera, sized to cover a whole world and resolve its tags."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from xml.etree.ElementTree import Element

from ethobot_core.errors import InputError
from ethobot_core.graph import Channel
from ethobot_core.graph.scene import Body, Rectangle
from ethobot_core.messages import POSE
from sim_worlds import sdf
from sim_worlds.bridge_config import BrightnessCodec

IMAGE_CHANNEL = Channel("/camera/image_raw", BrightnessCodec(), "camera")

_DOWNWARD_RPY = (0.0, math.pi / 2, math.pi / 2)
"""With this orientation, +x points right in the image and +y points up."""
_PIXELS_PER_TAG = 32
_MAX_PIXEL_COUNT = 4_000_000
_MAX_SIDE_PIXELS = 8192
_MAX_RATE_HZ = 30.0
_DISTANCE_TO_VIEW_RATIO = 1.2


@dataclass(frozen=True)
class OverheadCamera:
    """An ideal greyscale pinhole camera that points straight down."""

    position: tuple[float, float, float]
    width: int
    height: int
    horizontal_fov: float
    ticks_per_frame: int
    rate_hz: float

    @classmethod
    def from_view(cls, view: Rectangle, bodies: Iterable[Body], tick_rate_hz: float) -> Self:
        """Create a camera whose image covers `view` at the height of the highest tag."""
        sizes, heights = zip(*((body.tag_size, body.tag_height) for body in bodies), strict=True)
        pixels_per_metre = _PIXELS_PER_TAG / min(sizes)
        sides = view.x_max - view.x_min, view.y_max - view.y_min
        width, height = (16 * math.ceil(side * pixels_per_metre / 16) for side in sides)
        distance = _DISTANCE_TO_VIEW_RATIO * max(sides)
        x, y = (view.x_min + view.x_max) / 2, (view.y_min + view.y_max) / 2
        fov = 2 * math.atan(width / pixels_per_metre / 2 / distance)
        ticks = math.ceil(tick_rate_hz / _MAX_RATE_HZ)
        return cls((x, y, max(heights) + distance), width, height, fov, ticks, tick_rate_hz / ticks)

    def check_size(self) -> None:
        """Raise `InputError` if the image is too large to render."""
        width, height = self.width, self.height
        if width * height > _MAX_PIXEL_COUNT or max(width, height) > _MAX_SIDE_PIXELS:
            raise InputError(
                f"camera: resolving the tags in this arena needs {width} x {height} pixels; the "
                f"limit is {_MAX_PIXEL_COUNT:,} in total and {_MAX_SIDE_PIXELS} per side. "
                "Reduce the arena (in towing: `distance` or `duration`)"
            )

    def build_model(self) -> Element:
        """Build the SDF model. Gazebo renders it only while its topic has a subscriber."""
        far_clip = self.position[2] + 2
        camera = sdf.make_mono_camera(self.width, self.height, self.horizontal_fov, 0.1, far_clip)
        pose = (*self.position, *_DOWNWARD_RPY)
        sensor = sdf.make_sensor(
            "overhead", "camera", IMAGE_CHANNEL.topic, self.rate_hz, pose=pose, camera=camera
        )
        return sdf.make_static_model("camera", sensor)


def make_ground_truth_channel(body: Body) -> Channel:
    """Make the channel for a body's true pose, used while the tracker publishes its `pose`."""
    return Channel(f"/{body.name}/true_pose", POSE, "map")
