"""The TF frames of a trial, computed from its poses, odometry and joint states (REP 105).

A robot has `map` -> `NAME/odom` -> `NAME/base_link`, and any other body has `map` ->
`NAME/base_link`. Does not depend on ROS. It runs on every tick, so it uses floats, not arrays.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ethobot_core.graph.scene import Frame
from ethobot_core.graph.spec import Graph
from ethobot_core.graph.standard_channels import (
    get_base_frame,
    get_odom_frame,
    make_odom_channel,
    parse_pose_topic,
)
from ethobot_core.messages import ODOMETRY_POSE, POSE, QUATERNION_POSE, MessageCodec
from ethobot_core.transforms import MAP_FRAME

_ODOMETRY_HISTORY_LENGTH = 256
"""Covers the latency of a pose, and the lead of the plant over the recorder."""


class StampedTransform(NamedTuple):
    """The pose of frame `child` in frame `parent`."""

    stamp_ns: int
    parent: str
    child: str
    values: Sequence[float]
    """x, y, z in m, and the quaternion x, y, z, w."""


class FrameTree:
    """Converts the samples of a graph's topics to transforms."""

    def __init__(self, graph: Graph) -> None:
        self.codecs: dict[str, MessageCodec] = {}
        """The codec with which to decode each topic for `add_sample`."""
        self._bodies: dict[str, str] = {}
        self._odometry: dict[str, deque[tuple[int, Sequence[float]]]] = {}
        self._joints: dict[str, list[tuple[int, Frame]]] = {}
        self._pending: list[tuple[str, int, Sequence[float]]] = []
        self._robots = {body.name for body in graph.bodies if body.drive}
        for topic, channel in graph.channels.items():
            body = topic.rpartition("/")[0].lstrip("/")
            if channel.codec.ros_type == POSE.ros_type and parse_pose_topic(topic):
                self.codecs[topic], self._bodies[topic] = QUATERNION_POSE, body
            elif channel == make_odom_channel(body):
                self.codecs[topic], self._bodies[topic] = ODOMETRY_POSE, body
                self._odometry[body] = deque(maxlen=_ODOMETRY_HISTORY_LENGTH)
        for frame in graph.frames:
            if frame.joint_topic in graph.channels:
                codec = self.codecs[frame.joint_topic] = graph.channels[frame.joint_topic].codec
                joints = self._joints.setdefault(frame.joint_topic, [])
                joints.append((codec.names.index(frame.joint), frame))
        # Without odometry, a robot's `odom` frame coincides with `map`.
        fixed = [
            Frame(get_odom_frame(body), MAP_FRAME) for body in self._robots - {*self._odometry}
        ]
        fixed = [*sorted(fixed), *(frame for frame in graph.frames if not frame.joint_topic)]
        self.static_transforms = [_rotate_frame(frame, 0, frame.angle) for frame in fixed]

    def add_sample(self, topic: str, stamp_ns: int, values: Sequence[float]) -> None:
        """Queue the values of a message on one of `codecs`. Non-finite values are dropped."""
        if math.isfinite(sum(values)):
            self._pending.append((topic, stamp_ns, values))
            if self.codecs[topic] is ODOMETRY_POSE:
                self._odometry[self._bodies[topic]].append((stamp_ns, values))

    def pop_transforms(self, until_ns: float = math.inf) -> list[StampedTransform]:
        """Return the transforms of the queued samples that are stamped up to `until_ns`."""
        samples = [sample for sample in self._pending if sample[1] <= until_ns]
        self._pending = [sample for sample in self._pending if sample[1] > until_ns]
        return [transform for sample in samples for transform in self._convert_sample(*sample)]

    def _convert_sample(
        self, topic: str, stamp_ns: int, values: Sequence[float]
    ) -> Iterator[StampedTransform]:
        for index, frame in self._joints.get(topic, ()):
            yield _rotate_frame(frame, stamp_ns, frame.angle + values[index])
        if not (body := self._bodies.get(topic)):
            return
        odom, base = get_odom_frame(body), get_base_frame(body)
        if self.codecs[topic] is ODOMETRY_POSE:
            yield StampedTransform(stamp_ns, odom, base, values)
        elif body not in self._odometry:
            parent = odom if body in self._robots else MAP_FRAME
            yield StampedTransform(stamp_ns, parent, base, values)
        elif history := self._odometry[body]:
            earlier = (pose for time_ns, pose in reversed(history) if time_ns <= stamp_ns)
            correction = _compute_correction(values, next(earlier, history[0][1]))
            yield StampedTransform(stamp_ns, MAP_FRAME, odom, correction)


def _compute_correction(pose: Sequence[float], odometry: Sequence[float]) -> Sequence[float]:
    """Return `map` -> `odom`, given the base's pose in both. Each rotates only about z."""
    x, y, z, _, _, sin_half, cos_half = pose
    odom_x, odom_y, odom_z, _, _, odom_sin_half, odom_cos_half = odometry
    half_yaw = math.atan2(sin_half, cos_half) - math.atan2(odom_sin_half, odom_cos_half)
    cos, sin = math.cos(2 * half_yaw), math.sin(2 * half_yaw)
    x, y = x - cos * odom_x + sin * odom_y, y - sin * odom_x - cos * odom_y
    return x, y, z - odom_z, 0.0, 0.0, math.sin(half_yaw), math.cos(half_yaw)


def _rotate_frame(frame: Frame, stamp_ns: int, angle: float) -> StampedTransform:
    (x, y, z), sin = frame.axis, math.sin(angle / 2)
    values = (*frame.origin, x * sin, y * sin, z * sin, math.cos(angle / 2))
    return StampedTransform(stamp_ns, frame.parent, frame.name, values)
