"""The safety guard's rules: limits on commands, and the faults that stop the robots."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ethobot_core.graph.pose_monitor import PoseCheck, PoseMonitor
from ethobot_core.graph.scene import Limit
from ethobot_core.graph.spec import Command, Graph
from ethobot_core.messages import POSE

# Keeps rounding errors from deciding the case of a gap of exactly `stale_after`.
_TIME_TOLERANCE_S = 1e-9
_PLAUSIBLE = PoseCheck()


class GuardOutput(NamedTuple):
    """The commands that the guard publishes at one instant."""

    commands: list[list[float]]
    clamped: list[str]
    """One description for each command that differs from its request."""
    fault: str
    """The reason why the robots are stopped; empty if they are not."""


class Guard:
    """Filters all requests into commands. The first fault is latched and stops every robot.

    Times are in s on the caller's clock, which is simulated time in a simulation.
    `pose_monitor` adds the rules for a real pose source.
    """

    def __init__(
        self, graph: Graph, start_time: float = 0.0, pose_monitor: PoseMonitor | None = None
    ) -> None:
        self._graph, self._pose_monitor = graph, pose_monitor
        self._body_indices = {body.topic: index for index, body in enumerate(graph.bodies)}
        self._drives = {body.drive: index for index, body in enumerate(graph.bodies) if body.drive}
        if self._drives:
            from ethobot_core.graph.barrier import BarrierFilter  # Loads Numba.

            self._barrier = BarrierFilter(graph.barrier, graph.bodies, graph.arena)
        self._limits: dict[str, list[tuple[int, Limit]]] = {}
        for limit in graph.limits:
            index = graph.channels[limit.topic].codec.names.index(limit.value_name)
            self._limits.setdefault(limit.topic, []).append((index, limit))
        self.restart(start_time)

    def restart(self, start_time: float) -> None:
        """Clear the fault and the requests, and restart the timeouts. The poses are kept."""
        graph = self._graph
        self._requests: dict[str, Sequence[float]] = {
            command.request.topic: () for command in graph.commands
        }
        # Sensors come first, so that a fault names a lost sensor before the controller it blocks.
        sensor_topics = [channel.topic for channel in graph.guarded_channels]
        self._receive_times = dict.fromkeys([*sensor_topics, *self._requests], start_time)
        self._violations: dict[str, str] = {}
        self._rejections: dict[str, str] = {}
        self._outputs = [_clamp_values([0.0] * len(cmd.low), cmd) for cmd in graph.commands]
        self._start_time = start_time
        self.fault = ""

    def receive_values(
        self, topic: str, values: Sequence[float], now: float, latency_s: float = 0.0
    ) -> None:
        """Check a request, or a sensor reading that is `latency_s` old.

        A reading with a NaN counts as missing, as does a late pose or an outlier.
        """
        if topic in self._requests:
            if not all(map(math.isfinite, values)):
                self._record_violation(topic, f"{topic} was not finite", now)
                return
            self._requests[topic] = values
        elif any(map(math.isnan, values)):
            return
        is_pose = topic in self._body_indices
        violation = self._find_violation(topic, values) if is_pose or topic in self._limits else ""
        rejection, pose_fault = self._check_plausibility(topic, values, now, latency_s)
        self._rejections[topic] = rejection
        if not rejection:
            self._receive_times[topic] = now
            if is_pose and self._drives:
                self._barrier.poses[self._body_indices[topic]] = values
        if violation or pose_fault:
            reason = "; ".join(filter(None, (violation, pose_fault, rejection)))
            self._record_violation(topic, reason, now)
        elif self._violations:
            self._violations.pop(topic, None)

    def reject_reading(self, topic: str, reason: str) -> None:
        """Give `reason` as the cause if `topic` times out before its next valid reading."""
        self._rejections[topic] = reason

    def latch_fault(self, reason: str, now: float) -> None:
        """Stop the robots for `reason`, unless a fault is already latched."""
        self.fault = self.fault or f"{reason} at {now - self._start_time:.2f} s"

    def get_start_blocker(self, now: float) -> str:
        """Return a current reason not to start a trial, or "". Past faults are ignored."""
        if self._violations:
            return next(iter(self._violations.values()))
        topic = next((topic for topic in self._receive_times if self._is_stale(topic, now)), "")
        return topic and f"nothing valid on {topic} ({self._describe_timeout(topic)})"

    def check_freshness(self, now: float) -> None:
        """Latch a fault if any input has had no valid message for `stale_after`."""
        oldest = min(self._receive_times, key=self._receive_times.__getitem__)
        if not self.fault and self._is_stale(oldest, now):
            self.latch_fault(f"{oldest} was stale", now)
            cause = self._describe_timeout(oldest)
            self.fault += f": nothing valid for {self._graph.stale_after} s ({cause})"

    def compute_output(self, now: float) -> GuardOutput:
        """Return all commands for the latest requests, or the stop commands after a fault."""
        self.check_freshness(now)
        if self.fault:
            return self.stop()
        results = map(self.filter_command, range(len(self._outputs)))
        clamped = [intervention for _, intervention in results if intervention]
        return GuardOutput(list(self._outputs), clamped, "")

    def filter_command(self, index: int) -> tuple[list[float], str]:
        """Return one command, and a description if it differs from the request.

        The caller must check `fault` first.
        """
        command = self._graph.commands[index]
        if not len(request := self._requests[command.request.topic]):
            return self._outputs[index], ""
        topic, output = command.channel.topic, _clamp_values(request, command)
        intervention = "" if output == list(request) else topic
        if topic in self._drives:
            output, obstacle = self._barrier.filter_twist(self._drives[topic], output)
            intervention = f"{topic} near {obstacle}" if obstacle else intervention
        self._outputs[index] = output
        if self._pose_monitor:
            self._pose_monitor.record_values(topic, output)
        return output, intervention

    def stop(self) -> GuardOutput:
        """Return the commands that stop every motor."""
        commands = [
            output if command.hold_on_stop else [0.0] * len(output)
            for command, output in zip(self._graph.commands, self._outputs, strict=True)
        ]
        return GuardOutput(commands, [], self.fault)

    def _check_plausibility(
        self, topic: str, values: Sequence[float], now: float, latency_s: float
    ) -> PoseCheck:
        if self._pose_monitor and topic in self._body_indices:
            return self._pose_monitor.check_pose(topic, values, now, latency_s)
        if self._pose_monitor:
            self._pose_monitor.record_values(topic, values)
        return _PLAUSIBLE

    def _record_violation(self, topic: str, reason: str, now: float) -> None:
        self._violations[topic] = reason
        self.latch_fault(reason, now)

    def _is_stale(self, topic: str, now: float) -> bool:
        return now - self._receive_times[topic] > self._graph.stale_after + _TIME_TOLERANCE_S

    def _describe_timeout(self, topic: str) -> str:
        if topic in self._requests:
            return "its controller is silent"
        if rejection := self._rejections.get(topic):
            return rejection
        is_pose = self._graph.channels[topic].codec == POSE
        return "tracking is lost" if is_pose else "its sensor is silent"

    def _find_violation(self, topic: str, values: Sequence[float]) -> str:
        for index, limit in self._limits.get(topic, ()):
            if not limit.low <= (value := values[index]) <= limit.high:
                side, bound = ("over", limit.high) if value > limit.high else ("under", limit.low)
                return f"{limit.description}: {topic} was {value:.3g}, {side} {bound:g}"
        if self._graph.arena and topic in self._body_indices:
            body, (x, y) = self._graph.bodies[self._body_indices[topic]], values[:2]
            if not any(region.contains(x, y) for region in self._graph.arena):
                return f"{body.name} was outside the arena (x {x:.2f} m, y {y:.2f} m)"
        return ""


def _clamp_values(values: Sequence[float], command: Command) -> list[float]:
    limits = zip(values, command.low, command.high, strict=True)
    return [float(min(max(value, low), high)) for value, low, high in limits]
