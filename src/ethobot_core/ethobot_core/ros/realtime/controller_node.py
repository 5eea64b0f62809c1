"""The real-time controller node."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from rclpy.context import Context

from ethobot_core.errors import EthobotError
from ethobot_core.graph import Channel, Controller, Graph, NodeSpec
from ethobot_core.graph.gains import ControllerGains, get_fixed_parameters
from ethobot_core.ros.channel_node import HEARTBEAT, ChannelNode
from ethobot_core.ros.clock import WallClock
from ethobot_core.ros.gain_server import GainServer
from ethobot_core.ros.latency import LatencyMeter
from ethobot_core.ros.realtime.scheduler import StepScheduler
from ethobot_core.types import Floats

_MAX_BACKLOG_S = 0.05


class RealtimeControllerNode(ChannelNode):
    """Steps a controller once per period on the latest inputs.

    Before the start it steps a second instance as a dry run, whose requests the guard does not
    forward. That tests the whole pipeline before anything moves, and keeps the trial's state fresh.

    If `is_autonomous`, it needs no guard: until a heartbeat arrives, it steps on any input.
    """

    def __init__(
        self,
        spec: NodeSpec[Controller],
        graph: Graph,
        context: Context,
        clock: WallClock,
        *,
        is_autonomous: bool = False,
    ) -> None:
        self._controller, self._trial_controller = spec.build(), spec.build()
        gains = ControllerGains(self._controller)
        super().__init__(spec.name, get_fixed_parameters(spec, gains), context, clock)
        self._spec = spec
        self._gain_server = GainServer(self, gains)
        self._rate_hz, period_s = graph.rate_hz, 1 / graph.rate_hz
        self._step_count = 0
        self._has_heartbeat = False
        self._is_autonomous = is_autonomous
        self.accepts_any_stamp |= is_autonomous
        self._inputs: dict[str, Floats] = {channel.topic: np.empty(0) for channel in spec.inputs}
        periodic = [topic for topic in self._inputs if not graph.channels[topic].sporadic]
        self._scheduler_indices = {topic: index for index, topic in enumerate(periodic)}
        self._sensor_topics = {channel.topic for channel in graph.required_sensors}
        self._scheduler = StepScheduler(len(self._scheduler_indices), period_s, graph.stale_after)
        self._output_publishers = list(map(self.create_channel_publisher, spec.outputs))
        for channel in spec.inputs:
            self.subscribe_channel(channel, functools.partial(self._on_input, channel))
        self._heartbeat_meter = LatencyMeter()
        self.subscribe_channel(HEARTBEAT, self._on_heartbeat, self._heartbeat_meter)
        clock.create_timer(self, period_s / 2, self._on_timer)

    def _on_heartbeat(self, values: Sequence[float]) -> None:
        _, is_running, *_ = values
        self._has_heartbeat = True
        if self._is_autonomous:
            self._is_autonomous, self._step_count = False, 0
            self.accepts_any_stamp = self.run_clock.is_simulated
        if is_running and self._controller is not self._trial_controller:
            self._controller, self.accepts_dry_run = self._trial_controller, False
            self._scheduler.restart(self.run_clock.now())

    def _on_input(self, channel: Channel, values: Sequence[float]) -> None:
        if channel.sporadic:
            self._inputs[channel.topic] = np.array(values)
        elif channel.topic not in self._sensor_topics or not any(map(math.isnan, values)):
            self._inputs[channel.topic] = np.array(values)
            index = self._scheduler_indices[channel.topic]
            if self._scheduler.register_sample(index, self.run_clock.now()):
                self._step()

    def _on_timer(self) -> None:
        if self._scheduler.is_overdue(self.run_clock.now()):
            self._step()

    def _step(self) -> None:
        # Publish no dry-run request before a heartbeat: the guard treats requests as readiness.
        if self.failure or not (self._has_heartbeat or self._is_autonomous):
            return
        is_dry_run = not self._is_autonomous and self._controller is not self._trial_controller
        # Behind a backlog, the start would arrive after the guard has begun to expect requests.
        has_backlog = self._heartbeat_meter.latency_s > _MAX_BACKLOG_S
        if is_dry_run and has_backlog and not self.run_clock.is_simulated:
            return
        inputs = [self._inputs[channel.topic].copy() for channel in self._spec.inputs]
        stamp_ns = self.run_clock.get_stamp_ns()
        self._gain_server.update_logic(self._controller, stamp_ns, is_dry_run=is_dry_run)
        try:
            outputs = self._controller.step(self._step_count / self._rate_hz, inputs)
        except EthobotError as error:
            self.failure = error
            return
        for publish, values in zip(self._output_publishers, outputs, strict=True):
            publish(values, is_dry_run=is_dry_run)
        if not is_dry_run:
            self._step_count += 1
        elif not np.isfinite(outputs[0]).all():
            # Readings taken while the operator carries a robot can corrupt the dry-run state.
            self._controller = self._spec.build()
