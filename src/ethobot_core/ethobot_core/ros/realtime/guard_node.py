"""The real-time guard node, the only publisher of motor commands."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.context import Context

from ethobot_core.graph import GUARD, Graph
from ethobot_core.graph.expected_motion import get_partner_channels
from ethobot_core.graph.guard import Guard
from ethobot_core.graph.pose_monitor import PoseMonitor
from ethobot_core.graph.scene import Limit
from ethobot_core.ros.channel_node import (
    DIAGNOSTICS_TIMEOUT_S,
    DRIVER_HARDWARE_ID,
    ESTOP_TOPIC,
    HEARTBEAT,
    ChannelNode,
    MessageInfo,
)
from ethobot_core.ros.clock import WallClock
from ethobot_core.ros.guard_interface import GuardStatusPublisher, get_guard_parameters
from ethobot_core.ros.guard_status import EMERGENCY_STOP, GuardState, GuardStatus
from ethobot_core.ros.latency import MAX_PLAUSIBLE_LATENCY_S, LatencyMeter
from ethobot_core.ros.realtime.readiness import TRIAL_KEY, GuardReadiness
from ethobot_core.ros.realtime.supervisor_command import Action, SupervisorCommand
from ethobot_core.ros.request_publishers import RequestPublisherMonitor

_MAX_STATUS_PERIOD_S = 0.05
_WATCHDOG_PERIOD_S = 0.02
_START_COMMAND_TIMEOUT_S = 0.25
"""An older start command is ignored, because the operator may no longer expect motion."""
_SUPERVISOR_TIMEOUT_S = 2.0
"""Without the supervisor, nothing is recorded and Ctrl-C has no effect, so the robots stop."""


class TrialIdentity(NamedTuple):
    """Identifies a trial. Remote robots take their seed from it, and verify their config."""

    id: int
    seed: int
    config_checksum: int


class RealtimeGuardNode(ChannelNode):
    """Waits for the start command, filters each request on arrival, and ends the trial once.

    Without an `identity` it publishes no heartbeat, so no driver enables its motors.
    """

    def __init__(
        self, graph: Graph, identity: TrialIdentity | None, clock: WallClock, context: Context
    ) -> None:
        super().__init__(GUARD, get_guard_parameters(graph), context, clock)
        self._graph = graph
        self._identity = identity
        # A simulator's poses are exact, and a robot that stalls there repeats its pose.
        self._pose_monitor = None if clock.is_simulated else PoseMonitor(graph)
        self._guard = Guard(graph, -math.inf, self._pose_monitor)
        self._latency_meters = {body.topic: LatencyMeter() for body in graph.bodies}
        self._readiness = GuardReadiness(identity.id if identity else 0)
        self._supervisor_command = SupervisorCommand(Action.KEEP_ALIVE)
        self._start_time: float | None = None
        self._last_check_time = 0.0
        self._is_finished = False
        self._interventions: list[str] = []
        self._published_indices: set[int] = set()
        self._errors: dict[str, tuple[str, float]] = {}
        """The latest error text and its arrival time, by source."""
        self._command_publishers = [
            self.create_channel_publisher(command.channel) for command in graph.commands
        ]
        self._publish_heartbeat = self.create_channel_publisher(HEARTBEAT)
        self._status_publisher = GuardStatusPublisher(self)
        for channel in graph.guarded_channels:
            on_sample = functools.partial(self._on_sample, channel.topic)
            self.subscribe_channel(channel, on_sample, self._latency_meters.get(channel.topic))
        if monitor := self._pose_monitor:
            for channel in get_partner_channels(graph):
                on_pose = functools.partial(monitor.record_values, channel.topic)
                self.subscribe_channel(channel, on_pose)
        for index, command in enumerate(graph.commands):
            self.subscribe_channel(command.request, functools.partial(self._on_request, index))
        self._publisher_monitor = RequestPublisherMonitor(self, graph.commands)
        if goal := graph.goal:
            callback = functools.partial(self._on_goal_sample, goal)
            self.subscribe_channel(graph.channels[goal.topic], callback)
        self.subscribe_estop(lambda: self._report_error(ESTOP_TOPIC, EMERGENCY_STOP))
        self.subscribe_diagnostics(self._on_diagnostic)
        clock.create_timer(self, min(1 / graph.rate_hz, _MAX_STATUS_PERIOD_S), self._on_timer)
        if not clock.is_simulated:
            clock.create_timer(self, _WATCHDOG_PERIOD_S, self._on_watchdog_timer)

    def handle_command(self, command: SupervisorCommand) -> None:
        """Replace the current supervisor command. Thread-safe."""
        self._supervisor_command = command

    def close(self) -> None:
        """Stop the robots if the trial is still running."""
        self._abort_trial("the guard was shut down")

    @property
    def _is_running(self) -> bool:
        return self._start_time is not None and not self._is_finished

    def _on_sample(self, topic: str, values: Sequence[float]) -> None:
        now = self.run_clock.now()
        if self._is_running:
            # Check first, so that messages queued during a stall do not count as fresh.
            self._check_freshness(now)
        meter = self._latency_meters.get(topic)
        self._guard.receive_values(topic, values, now, meter.latency_s if meter else 0.0)
        if self._is_running and self._guard.fault:
            self._end_trial()

    def _on_request(self, index: int, values: Sequence[float]) -> None:
        command = self._graph.commands[index]
        if conflict := self._publisher_monitor.find_conflict(command.request.topic):
            self._abort_trial(conflict)
        self._on_sample(command.request.topic, values)
        if self._is_running:
            filtered_values, intervention = self._guard.filter_command(index)
            self._command_publishers[index](filtered_values)
            self._published_indices.add(index)
            if intervention and intervention not in self._interventions:
                self._interventions.append(intervention)

    def _on_goal_sample(self, goal: Limit, values: Sequence[float]) -> None:
        value = values[self._graph.channels[goal.topic].codec.names.index(goal.value_name)]
        if self._is_running and (value < goal.low or value > goal.high):
            self._end_trial()

    def _on_diagnostic(self, status: DiagnosticStatus, _: MessageInfo) -> None:
        if status.hardware_id == DRIVER_HARDWARE_ID and status.level == DiagnosticStatus.ERROR:
            self._report_error(status.name, f"{status.name}: {status.message}")
        else:
            self._errors.pop(status.name, None)
        for entry in status.values if self._start_time is None else ():
            if entry.key == TRIAL_KEY and status.hardware_id == DRIVER_HARDWARE_ID:
                expiry_time = self.run_clock.now() + DIAGNOSTICS_TIMEOUT_S
                self._readiness.register_driver(status.name, entry.value, expiry_time)

    def _on_watchdog_timer(self) -> None:
        if self._is_running:
            self._check_freshness(self.run_clock.now())
            if self._guard.fault:
                self._end_trial()
            elif self._supervisor_command.age_s > _SUPERVISOR_TIMEOUT_S:
                self._abort_trial(
                    f"the supervisor process was frozen or blocked for {_SUPERVISOR_TIMEOUT_S:g} s"
                )

    def _on_timer(self) -> None:
        now = self.run_clock.now()
        if self._start_time is None:
            self._start_if_requested(now)
        elif self._is_finished:
            self._end_trial()
        else:
            self._check_freshness(now)
            has_elapsed = now - self._start_time >= self._graph.duration - 1e-9
            if self._guard.fault or has_elapsed or self._supervisor_command.action is Action.END:
                self._end_trial()
            else:
                status = GuardStatus.from_trial("", self._interventions, is_finished=False)
                self._publish_status(status)
                self._interventions.clear()

    def _check_freshness(self, now: float) -> None:
        delay_s, self._last_check_time = now - self._last_check_time, now
        limit_s = self._graph.stale_after
        if delay_s > limit_s and not self.run_clock.is_simulated:
            reason = f"guard callback delayed by {delay_s:.2f} s (stale_after is {limit_s:g} s)"
            self._guard.latch_fault(reason, now)
        self._report_late_poses()
        self._guard.check_freshness(now)

    def _report_late_poses(self) -> None:
        """Pass on the latency of poses that are too old to be live, and so reach no callback."""
        for topic in self.rejected_topics:
            meter = self._latency_meters.get(topic)
            if self._pose_monitor and meter and meter.latency_s < MAX_PLAUSIBLE_LATENCY_S:
                self._guard.reject_reading(topic, self._pose_monitor.check_latency(meter.latency_s))

    def _get_start_blocker(self, now: float) -> str:
        for text, arrival_time in self._errors.values():
            if now - arrival_time < DIAGNOSTICS_TIMEOUT_S:
                return text
        if conflict := self._publisher_monitor.find_conflict():
            return conflict
        self._report_late_poses()
        blocker = self._guard.get_start_blocker(now)
        if blocker and (topics := ", ".join(sorted(self.rejected_topics))):
            blocker += f"; messages on {topics} are not stamped with their sender's current time"
        return blocker

    def _start_if_requested(self, now: float) -> None:
        command = self._supervisor_command
        is_recent = self.run_clock.is_simulated or command.age_s < _START_COMMAND_TIMEOUT_S
        blocker = self._get_start_blocker(now)
        if not self.run_clock.is_simulated:
            blocker = self._readiness.get_blocker(blocker, now)
        if blocker:
            self._publish_status(GuardStatus(GuardState.WAITING, blocker))
        elif command.action is Action.START and is_recent:
            self._guard.restart(now)
            self._start_time = self._last_check_time = now
            self.accepts_dry_run = False
            self._status_publisher.mark_start()
            self._publish_status(GuardStatus(GuardState.RUNNING))
        else:
            self._publish_status(GuardStatus(GuardState.READY))

    def _report_error(self, source: str, reason: str) -> None:
        """Abort a running trial, and block a start until the error clears or expires."""
        self._errors[source] = reason, self.run_clock.now()
        self._abort_trial(reason)

    def _abort_trial(self, reason: str) -> None:
        if self._is_running:
            self._guard.latch_fault(reason, self.run_clock.now())
            self._end_trial()

    def _end_trial(self) -> None:
        """Publish the stop commands and the terminal status. The timer repeats this."""
        self._is_finished = True
        output = self._guard.stop()
        for index, command in enumerate(self._graph.commands):
            # A servo that was never commanded has no position to hold.
            if index in self._published_indices or not command.hold_on_stop:
                self._command_publishers[index](output.commands[index])
        self._publish_status(GuardStatus.from_trial(output.fault, [], is_finished=True))

    def _publish_status(self, status: GuardStatus) -> None:
        self._status_publisher.publish(status)
        if self._identity:
            trial_id, seed, config_checksum = self._identity
            self._publish_heartbeat([trial_id, self._is_running, seed, config_checksum])
