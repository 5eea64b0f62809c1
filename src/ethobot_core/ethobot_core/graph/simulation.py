"""Running a graph's nodes and guard in plain Python, for controllers that are not compiled."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.errors import RunError
from ethobot_core.graph.faults import DivergenceDetector, Fault, describe_guard_stop
from ethobot_core.graph.guard import Guard
from ethobot_core.graph.spec import Channel, Graph
from ethobot_core.messages import POSE
from ethobot_core.types import Floats, Signal


def simulate_graph(graph: Graph) -> dict[str, Signal]:
    """Run a trial without ROS and return each topic's messages. A fault is a `RunError`."""
    signals, fault = run_ticks(graph, graph.last_tick)
    if fault:
        raise RunError(fault.reason)
    return signals


def warm_up_graph(graph: Graph) -> None:
    """Run one tick, to compile the kernels and to detect a broken controller before a run."""
    run_ticks(graph, 1)


def run_ticks(graph: Graph, last_tick: int) -> tuple[dict[str, Signal], Fault | None]:
    """Run up to `last_tick`. Return each topic's messages, and any fault that ended the run."""
    simulation = GraphSimulation(graph, last_tick)
    simulation.observe()
    while not simulation.is_over:
        simulation.act({})
        if not simulation.is_over:
            simulation.observe()
    return simulation.get_signals(), simulation.fault


class GraphSimulation:
    """One trial. Each tick is a call of `observe` and then of `act`, until `is_over`."""

    def __init__(self, graph: Graph, last_tick: int) -> None:
        self._graph, self._last_tick, self._plant = graph, last_tick, graph.plant.build()
        self._controllers = [(spec, spec.build()) for spec in graph.managed_controllers]
        self._guard, self._detector = Guard(graph), DivergenceDetector(graph)
        guard_inputs = [*graph.guarded_channels, *(command.request for command in graph.commands)]
        self._guard_topics = [c.topic for c in guard_inputs if c.topic in graph.publishers]
        self._commands = [command.channel for command in graph.commands]
        self._latest: dict[str, Floats] = {topic: np.empty(0) for topic in graph.channels}
        self._history = {
            topic: np.zeros((last_tick + 1, len(graph.channels[topic].codec.names)))
            for topic in graph.publishers
        }
        self.tick = -1
        self.fault: Fault | None = None
        self.is_plant_finished = self.is_last_tick = self.is_over = False

    def observe(self) -> None:
        """Start the next tick: read the plant, and run the nodes that are not external."""
        self.tick += 1
        time, self.is_plant_finished = self.tick / self._graph.rate_hz, self._plant.finished()
        if reason := self._detector.check_outputs(readings := self._plant.sense(), self.tick):
            self.fault, self.is_over = Fault(reason, self.tick), True
            return
        self._publish_values(self._graph.plant.outputs, readings)
        for spec, controller in self._controllers:
            outputs = zip(
                spec.outputs, controller.step(time, self.get_values(spec.inputs)), strict=True
            )
            self._publish_values(spec.outputs, [_emulate_transport(*output) for output in outputs])
        for topic in self._guard_topics:
            self._guard.receive_values(topic, self._latest[topic].tolist(), time)
        has_ended = self.tick == self._last_tick or self.is_plant_finished
        self.is_last_tick = has_ended or bool(self._guard.fault)

    def act(self, requests: Mapping[str, Floats]) -> None:
        """End the tick: guard all requests, with those of external nodes by topic, and advance."""
        time, guard = self.tick / self._graph.rate_hz, self._guard
        for topic, values in requests.items():
            guard.receive_values(topic, values.tolist(), time)
        output = guard.stop() if self.is_last_tick else guard.compute_output(time)
        self._publish_values(self._commands, output.commands)
        if output.fault:
            self.fault = Fault(describe_guard_stop(output.fault), self.tick + 1)
        self.is_over = self.is_last_tick or bool(output.fault)
        if not self.is_over:
            self._plant.advance([self._latest[c.topic] for c in self._graph.plant.inputs])

    def get_values(self, channels: Sequence[Channel]) -> list[Floats]:
        """Return a copy of each channel's latest values, which are empty before any message."""
        return [self._latest[channel.topic].copy() for channel in channels]

    def get_signals(self) -> dict[str, Signal]:
        """Return each topic's messages so far."""
        count = self.fault.tick_count if self.fault else self.tick + 1
        times = np.arange(count) / self._graph.rate_hz
        return {topic: Signal(times, rows[:count]) for topic, rows in self._history.items()}

    def _publish_values(self, channels: Sequence[Channel], values: Sequence[ArrayLike]) -> None:
        for channel, value in zip(channels, values, strict=True):
            row = self._latest[channel.topic] = self._history[channel.topic][self.tick]
            row[:] = value


def _emulate_transport(channel: Channel, values: ArrayLike) -> ArrayLike:
    """Convert a yaw to a quaternion and back, as ROS does: it wraps, and its last bit changes."""
    if channel.codec is not POSE:
        return values
    pose = SimpleNamespace(position=SimpleNamespace(), orientation=SimpleNamespace(x=0.0, y=0.0))
    POSE.encode(message := SimpleNamespace(pose=pose), np.asarray(values, np.float64).tolist())
    return POSE.decode(message)
