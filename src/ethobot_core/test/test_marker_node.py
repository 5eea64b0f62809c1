import dataclasses
import math
import threading

import pytest

pytest.importorskip("rclpy")

from visualization_msgs.msg import MarkerArray

from ethobot.registry import load_experiment
from ethobot_core.ros.channel_node import ChannelNode
from ethobot_core.ros.domain import isolate_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.marker_node import MARKERS_TOPIC, MarkerNode


def test_markers_show_arena_bodies_and_ropes():
    towing = load_experiment("towing")
    graph = towing.graph(towing.config({"max_speeds": [0.06]}))
    graph = dataclasses.replace(graph, arena=((-0.1, 1.0, -0.2, 0.2),))
    markers, has_all_markers = {}, threading.Event()

    def on_markers(message):
        markers.update({marker.ns: marker for marker in message.markers})
        if markers.keys() >= {"ropes", "bodies"}:
            has_all_markers.set()

    def create_nodes(context):
        tracker = ChannelNode("/tracker", {}, context)
        channels = (graph.channels[body.topic] for body in graph.bodies)
        publish_load, publish_robot = map(tracker.create_channel_publisher, channels)
        tracker.create_timer(0.05, lambda: publish_load([0, 0, 0, 0]))
        tracker.create_timer(0.05, lambda: publish_robot([0.5, 0.1, 0, math.pi / 2]))
        tracker.create_subscription(MarkerArray, MARKERS_TOPIC, on_markers, 1)
        return [tracker, MarkerNode(graph, context)]

    with isolate_domain(None), BackgroundExecutor(create_nodes):
        assert has_all_markers.wait(20)
    corners = {(point.x, point.y) for point in markers["arena"].points}
    assert corners == {(x, y) for x in (-0.1, 1.0) for y in (-0.2, 0.2)}
    rope_ends = [value for point in markers["ropes"].points for value in (point.x, point.y)]
    assert rope_ends == pytest.approx([0.051, 0, 0.5, 0.04])
    assert markers["bodies"].pose.position.x == 0.5
