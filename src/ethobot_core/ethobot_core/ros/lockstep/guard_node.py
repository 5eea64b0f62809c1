"""The lock-step guard node, the only publisher of motor commands."""

import functools
from typing import Any

from rclpy.context import Context
from std_msgs.msg import Bool

from ethobot_core.graph import GUARD, Channel, Graph
from ethobot_core.graph.guard import Guard
from ethobot_core.messages import get_stamp_ns
from ethobot_core.ros.channel_node import ESTOP_TOPIC
from ethobot_core.ros.deserialization import get_message_class
from ethobot_core.ros.guard_interface import GuardStatusPublisher, get_guard_parameters
from ethobot_core.ros.guard_status import EMERGENCY_STOP, GuardStatus
from ethobot_core.ros.lockstep.node import TICK, LockstepNode
from ethobot_core.ros.request_publishers import RequestPublisherMonitor
from ethobot_core.types import Floats


class LockstepGuardNode(LockstepNode):
    """Publishes filtered commands and a status on each tick, and stop commands on the last.

    It waits for an external controller like any other. With `real_time`, it waits only on tick 0,
    and then uses that controller's latest request until the request is stale.
    """

    def __init__(self, graph: Graph, context: Context, *, real_time: bool) -> None:
        outputs = [command.channel for command in graph.commands]
        super().__init__(GUARD, get_guard_parameters(graph), context, graph, outputs)
        self._guard = Guard(graph)
        requests = [command.request for command in graph.commands]
        managed = [request for request in requests if request.topic in graph.publishers]
        external = [request for request in requests if request not in managed]
        self._inputs = [*graph.guarded_channels, *managed]
        self._external_topics = {channel.topic for channel in external}
        self._received_topics: set[str] = set()
        self._real_time = real_time
        self._tick = 0
        self._has_inputs = self._is_last_tick = False
        self._status_publisher = GuardStatusPublisher(self)
        self.subscribe_inputs([*self._inputs, TICK], self._on_tick)
        for channel in external:
            message_class = get_message_class(channel.codec.ros_type)
            callback = functools.partial(self._on_external_request, channel)
            self.subscribe_reliably(message_class, channel.topic, callback)
        self.subscribe_reliably(Bool, ESTOP_TOPIC, self._on_estop, required=False)
        self._publisher_monitor = RequestPublisherMonitor(self, graph.commands)

    @property
    def _time_s(self) -> float:
        return self._tick / self.graph.rate_hz

    def _on_estop(self, message: Bool) -> None:
        if message.data:
            self._guard.latch_fault(EMERGENCY_STOP, self._time_s)

    def _on_tick(self, tick: int, inputs: list[Floats]) -> None:
        *samples, (is_last,) = inputs
        for channel, values in zip(self._inputs, samples, strict=True):
            self._guard.receive_values(channel.topic, values.tolist(), tick / self.graph.rate_hz)
        self._has_inputs, self._is_last_tick = True, bool(is_last)
        self._publish_if_ready()

    def _on_external_request(self, channel: Channel, message: Any) -> None:
        is_late = 0 < get_stamp_ns(message) < self.graph.get_stamp_ns(self._tick)
        if self._real_time or not is_late:
            self._guard.receive_values(channel.topic, channel.codec.decode(message), self._time_s)
            self._received_topics.add(channel.topic)
            self._publish_if_ready()

    def _publish_if_ready(self) -> None:
        is_last = self._is_last_tick
        must_wait = not is_last and (self._tick == 0 or not self._real_time)
        if not self._has_inputs or (must_wait and self._received_topics != self._external_topics):
            return
        if conflict := self._publisher_monitor.find_conflict():
            self._guard.latch_fault(conflict, self._time_s)
        output = self._guard.stop() if is_last else self._guard.compute_output(self._time_s)
        self.publish_outputs(self._tick, output.commands)
        status = GuardStatus.from_trial(output.fault, output.clamped, is_finished=is_last)
        self._status_publisher.publish(status)
        self._tick += 1
        self._has_inputs = False
        self._received_topics.clear()
