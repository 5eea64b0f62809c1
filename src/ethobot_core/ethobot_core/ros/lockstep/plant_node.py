"""The node that runs a built-in simulator and publishes simulated time."""

import time

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from rosgraph_msgs.msg import Clock

from ethobot_core.errors import RunError
from ethobot_core.graph import Graph
from ethobot_core.graph.faults import DivergenceDetector
from ethobot_core.messages import get_stamp_ns
from ethobot_core.ros.channel_node import RELIABLE_QOS, set_stamp
from ethobot_core.ros.clock import CLOCK_TOPIC
from ethobot_core.ros.guard_status import GUARD_STATUS_TOPIC, GuardState, GuardStatus
from ethobot_core.ros.lockstep.node import GRANT, TICK, LockstepNode
from ethobot_core.types import Floats


class PlantNode(LockstepNode):
    """Starts a tick once the guard has approved the previous one and the recorder has kept up."""

    def __init__(self, graph: Graph, context: Context, *, real_time: bool) -> None:
        spec = graph.plant
        super().__init__(spec.name, spec.settings, context, graph, [*spec.outputs, TICK])
        self._plant = spec.build()
        self._detector = DivergenceDetector(graph)
        self._real_time = real_time
        self._next_tick_time = 0.0
        self._tick = self._granted_tick = self._approved_tick = -1
        self._commands: list[Floats] | None = None
        self._must_end = self._is_finished = False
        self._clock_message = Clock()
        self._clock_publisher = self.create_publisher(Clock, CLOCK_TOPIC, RELIABLE_QOS)
        self.subscribe_inputs(spec.inputs, self._on_commands)
        self.subscribe_reliably(DiagnosticArray, GUARD_STATUS_TOPIC, self._on_guard_status)
        self.subscribe_stamped(GRANT, self._on_grant)

    def _on_commands(self, _tick: int, commands: list[Floats]) -> None:
        self._commands = commands
        self._advance_if_ready()

    def _on_guard_status(self, message: DiagnosticArray) -> None:
        if GuardStatus.decode(message).state is not GuardState.STOPPED:
            self._approved_tick = self.graph.get_tick(get_stamp_ns(message))
            self._advance_if_ready()

    def _on_grant(self, tick: int, values: Floats) -> None:
        (must_end,) = values
        self._granted_tick = max(self._granted_tick, tick)
        self._must_end |= bool(must_end)
        self._advance_if_ready()

    def _advance_if_ready(self) -> None:
        may_advance = self._approved_tick >= self._tick and self._granted_tick > self._tick
        if self._is_finished or not may_advance:
            return
        if self._tick >= 0:
            if self._commands is None:
                return
            self._plant.advance(self._commands)
            self._commands = None
        self._tick += 1
        if self._real_time:
            self._sleep_until_next_tick()
        self._is_finished = (
            self._must_end or self._tick == self.graph.last_tick or self._plant.finished()
        )
        readings = self._plant.sense()
        if reason := self._detector.check_outputs(readings, self._tick):
            self._is_finished, self.failure = True, RunError(reason)
            return
        set_stamp(self._clock_message.clock, self.graph.get_stamp_ns(self._tick))
        self._clock_publisher.publish(self._clock_message)
        self.publish_outputs(self._tick, [*readings, [self._is_finished]])

    def _sleep_until_next_tick(self) -> None:
        # Do not catch up after a delay: a burst of ticks would outrun an external controller.
        now = time.monotonic()
        self._next_tick_time = max(self._next_tick_time + 1 / self.graph.rate_hz, now)
        time.sleep(self._next_tick_time - now)
