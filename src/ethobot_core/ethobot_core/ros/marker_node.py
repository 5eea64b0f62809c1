"""Publish the arena, bodies and ropes as RViz markers."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from geometry_msgs.msg import Point, PoseStamped
from rclpy.context import Context
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ethobot_core.graph import Graph
from ethobot_core.messages import POSE
from ethobot_core.ros.channel_node import ChannelNode

MARKERS_TOPIC = "/markers"
_PERIOD_S = 0.1
_LINE_WIDTH_M = 0.006
_COLOURS = {"arena": (0.7, 0.7, 0.7), "bodies": (0.0, 0.45, 0.7), "ropes": (0.9, 0.6, 0.0)}
_WORLD = ""
"""The body name of points that are fixed in the map frame."""


class MarkerNode(ChannelNode):
    """Draws a graph's scene at the latest pose of each body."""

    def __init__(self, graph: Graph, context: Context) -> None:
        super().__init__("/markers", {}, context)
        self._graph = graph
        self._poses: dict[str, Sequence[float]] = {_WORLD: (0.0, 0.0, 0.0, 0.0)}
        self._publisher = self.create_publisher(MarkerArray, MARKERS_TOPIC, 1)
        for body in graph.bodies:
            callback = functools.partial(self._on_pose, body.name)
            self.create_subscription(PoseStamped, body.topic, callback, qos_profile_sensor_data)
        self.create_timer(_PERIOD_S, self._publish_markers)

    def _on_pose(self, body_name: str, message: Any) -> None:
        self._poses[body_name] = POSE.decode(message)

    def _publish_markers(self) -> None:
        self._publisher.publish(MarkerArray(markers=list(self._create_markers())))

    def _create_markers(self) -> Iterator[Marker]:
        for index, (x0, x1, y0, y1) in enumerate(self._graph.arena):
            corners = (x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)
            yield self._create_line("arena", index, [(_WORLD, x, y) for x, y in corners])
        for index, rope in enumerate(self._graph.ropes):
            if all(body_name in self._poses for body_name, _, _ in rope):
                yield self._create_line("ropes", index, rope)
        for index, body in enumerate(self._graph.bodies):
            if body.name in self._poses:
                x, y, _, yaw = self._poses[body.name]
                box = _create_marker("bodies", index, Marker.CUBE)
                POSE.encode(box, [x, y, body.tag_height / 2, yaw])
                box.scale.x, box.scale.y, box.scale.z = map(float, (*body.size, body.tag_height))
                yield box

    def _create_line(
        self, namespace: str, index: int, points: Sequence[tuple[str, float, float]]
    ) -> Marker:
        """Create a line through `points`, each a body name and an offset in that body's frame."""
        line = _create_marker(namespace, index, Marker.LINE_STRIP)
        line.scale.x = _LINE_WIDTH_M
        for body_name, dx, dy in points:
            x, y, _, yaw = self._poses[body_name]
            cos, sin = math.cos(yaw), math.sin(yaw)
            line.points.append(Point(x=x + cos * dx - sin * dy, y=y + sin * dx + cos * dy, z=0.01))
        return line


def _create_marker(namespace: str, index: int, shape: int) -> Marker:
    red, green, blue = _COLOURS[namespace]
    colour = ColorRGBA(r=red, g=green, b=blue, a=1.0)
    marker = Marker(ns=namespace, id=index, type=shape, color=colour)
    marker.header.frame_id = "map"
    return marker
