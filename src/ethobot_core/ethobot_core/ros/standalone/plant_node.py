"""A built-in simulator that runs in real time, without waiting for any other node."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from rclpy.context import Context
from rosgraph_msgs.msg import Clock

from ethobot_core.errors import EthobotError
from ethobot_core.graph import Channel, Graph
from ethobot_core.ros.channel_node import RELIABLE_QOS, ChannelNode, set_stamp
from ethobot_core.ros.clock import CLOCK_TOPIC, ManualClock


class StandalonePlantNode(ChannelNode):
    """Applies the latest commands on each tick, and stops a motor whose command is stale.

    Its stamps are always simulated time, so no guard or driver on a wall clock accepts them.
    """

    run_clock: ManualClock

    def __init__(self, graph: Graph, context: Context) -> None:
        spec = graph.plant
        super().__init__(spec.name, spec.settings, context, ManualClock())
        self._graph, self._plant, self._tick = graph, spec.build(), 0
        self._commands = {channel: np.zeros(len(channel.codec.names)) for channel in spec.inputs}
        self._receive_times = {
            command.channel: 0.0 for command in graph.commands if not command.hold_on_stop
        }
        self._sensor_publishers = list(map(self.create_channel_publisher, spec.outputs))
        self._clock_publisher = self.create_publisher(Clock, CLOCK_TOPIC, RELIABLE_QOS)
        for channel in spec.inputs:
            self.subscribe_channel(channel, functools.partial(self._on_command, channel))
        self.create_timer(1 / graph.rate_hz, self._run_tick)

    def _on_command(self, channel: Channel, values: Sequence[float]) -> None:
        if len(values) == len(channel.codec.names) and all(map(math.isfinite, values)):
            self._commands[channel] = np.array(values)
            if channel in self._receive_times:
                self._receive_times[channel] = self.run_clock.now()

    def _run_tick(self) -> None:
        for channel, receive_time in self._receive_times.items():
            if self.run_clock.now() - receive_time > self._graph.stale_after:
                self._commands[channel][:] = 0.0
        try:
            self._plant.advance(list(self._commands.values()))
        except EthobotError as error:
            self.failure = error
            return
        self._tick += 1
        self.run_clock.time_ns = self._graph.get_stamp_ns(self._tick)
        set_stamp((message := Clock()).clock, self.run_clock.time_ns)
        self._clock_publisher.publish(message)
        for publish, values in zip(self._sensor_publishers, self._plant.sense(), strict=True):
            publish(values)
