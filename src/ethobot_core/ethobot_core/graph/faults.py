"""The faults that fail a simulated trial: a guard stop, or a plant that diverges.

A graph applies both rules on every tick. A compiled loop runs without them, and `find_fault`
applies them to its signals afterwards, so that a trial fails on the same tick in either.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.graph.guard import Guard
from ethobot_core.graph.spec import Graph
from ethobot_core.messages import X, Y
from ethobot_core.types import Row, Signal


class Fault(NamedTuple):
    """Why a trial failed, and how many of its ticks are valid."""

    reason: str
    tick_count: int


class DivergenceDetector:
    """Checks that the bodies of a simulated plant have finite poses and possible speeds."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        indices = {channel.topic: index for index, channel in enumerate(graph.plant.outputs)}
        self.bodies = {indices[body.topic]: body for body in graph.bodies if body.topic in indices}
        """The bodies that the plant moves, by the index of their pose among its outputs."""
        self._positions: dict[int, tuple[float, float]] = {}

    def check_outputs(self, outputs: Sequence[Any] | Mapping[int, Any], tick: int) -> str:
        """Compare the plant's outputs with those of the previous call. Return a fault, or ""."""
        rate_hz, limit = self._graph.rate_hz, self._graph.divergence_speed
        for index, body in self.bodies.items():
            pose = outputs[index]
            x, y = self._positions.get(index, (pose[X], pose[Y]))
            self._positions[index] = pose[X], pose[Y]
            if not all(map(math.isfinite, pose)):
                problem = f"the pose of {body.name} was not finite"
            elif (speed := math.hypot(pose[X] - x, pose[Y] - y) * rate_hz) > limit:
                problem = f"{body.name} moved at {speed:.3g} m/s, over the limit of {limit:.3g} m/s"
            else:
                continue
            return f"the plant diverged at {tick / rate_hz:.2f} s: {problem}"
        return ""


def describe_guard_stop(fault: str) -> str:
    """Return the reason of a trial in which the guard latched `fault`."""
    return f"the guard stopped the robots: {fault}"


def make_status_columns(fault: Fault | None) -> Row:
    """Return the columns `completed` and `error` of a trial that a training simulated itself."""
    return {"completed": fault is None, "error": fault.reason if fault else None}


def find_fault(graph: Graph, signals: Mapping[str, Signal]) -> Fault | None:
    """Return the first fault in the signals of a compiled loop, which have one row per tick.

    Args:
        graph: The rules. A rule on a topic that is not in `signals` is skipped.
        signals: By topic. A command stands for its request, unless that is present too.

    Returns:
        The fault that the graph would have had, or None.
    """
    with np.errstate(all="ignore"):
        masks = list(_find_suspect_ticks(graph, signals))
    for tick in np.flatnonzero(np.any(masks, axis=0)).tolist():
        detector = DivergenceDetector(graph)
        for row in (max(tick - 1, 0), tick):
            poses = {i: signals[body.topic].values[row] for i, body in detector.bodies.items()}
            if reason := detector.check_outputs(poses, row):
                return Fault(reason, row)
        if fault := _run_guard(graph, signals, tick):
            return Fault(describe_guard_stop(fault), tick + 1)
    return None


def _find_suspect_ticks(graph: Graph, signals: Mapping[str, Signal]) -> Iterator[NDArray[np.bool_]]:
    """Yield a mask of ticks for each rule that may be broken. Only those are checked in Python."""
    if bodies := DivergenceDetector(graph).bodies.values():
        poses = np.stack([signals[body.topic].values for body in bodies])
        # An upper bound of the distance, which is much cheaper than `np.hypot`.
        steps = np.abs(np.diff(poses[..., X])) + np.abs(np.diff(poses[..., Y]))
        is_possible = steps.max(axis=0, initial=0) <= graph.divergence_speed / graph.rate_hz
        yield np.append(False, ~is_possible)
        if not np.isfinite(poses.sum()):
            yield np.asarray(~np.isfinite(poses).all(axis=(0, 2)))
    for limit in graph.limits:
        if limit.topic in signals:
            index = graph.channels[limit.topic].codec.names.index(limit.value_name)
            values = signals[limit.topic].values[:, index]
            yield (values < limit.low) | (values > limit.high)
    for body in graph.bodies if graph.arena else ():
        x, y = signals[body.topic].values[:, X], signals[body.topic].values[:, Y]
        inside = [(x >= x0) & (x <= x1) & (y >= y0) & (y <= y1) for x0, x1, y0, y1 in graph.arena]
        yield ~np.any(inside, axis=0)
    for signal in _get_requests(graph, signals).values():
        if not np.isfinite(signal.values.sum()):
            yield np.asarray(~np.isfinite(signal.values).all(axis=1))


def _get_requests(graph: Graph, signals: Mapping[str, Signal]) -> dict[str, Signal]:
    return {
        command.request.topic: signals.get(command.request.topic) or signals[command.channel.topic]
        for command in graph.commands
        if command.request.topic in signals or command.channel.topic in signals
    }


def _run_guard(graph: Graph, signals: Mapping[str, Signal], tick: int) -> str:
    time = tick / graph.rate_hz
    guard = Guard(graph)
    sensors = {c.topic: signals[c.topic] for c in graph.guarded_channels if c.topic in signals}
    for topic, signal in (sensors | _get_requests(graph, signals)).items():
        guard.receive_values(topic, signal.values[tick].tolist(), time)
    return guard.fault
