"""The real-time controller node, with real publishers and subscribers."""

import dataclasses
import time

import pytest

pytest.importorskip("rclpy")

from ethobot.registry import load_experiment
from ethobot_core.ros.channel_node import HEARTBEAT, ChannelNode
from ethobot_core.ros.clock import WallClock
from ethobot_core.ros.domain import isolate_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.realtime.controller_node import RealtimeControllerNode


class LateClock(WallClock):
    delay_ns = 0

    def get_stamp_ns(self):
        return time.time_ns() - self.delay_ns


def test_no_request_is_published_before_first_timely_heartbeat():
    towing = load_experiment("towing")
    graph = dataclasses.replace(towing.graph(towing.config({})), stale_after=60)
    clock = LateClock()
    spec, requests, publishers = graph.controllers[0], [], {}

    def create_nodes(context):
        peer = ChannelNode("/peer", {}, context, clock)
        peer.subscribe_channel(spec.outputs[0], requests.append)
        publishers.update(
            {
                channel: peer.create_channel_publisher(channel)
                for channel in (*spec.inputs, HEARTBEAT)
            }
        )
        return [peer, RealtimeControllerNode(spec, graph, context, WallClock())]

    def publish_until_request(channels, timeout_s):
        deadline = time.monotonic() + timeout_s
        while not requests and time.monotonic() < deadline:
            for channel in channels:
                publishers[channel]([0.0] * len(channel.codec.names))
            time.sleep(0.02)
        return bool(requests)

    with isolate_domain(None), BackgroundExecutor(create_nodes):
        assert not publish_until_request(spec.inputs, 1)
        clock.delay_ns = 200_000_000
        assert not publish_until_request([*spec.inputs, HEARTBEAT], 0.5)
        clock.delay_ns = 0
        assert publish_until_request([*spec.inputs, HEARTBEAT], 30)
