"""The operator interface of a hardware run. Like the drivers, it persists across trials."""

import math
import os
import socket
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.context import Context
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from ethobot_core.errors import RunError
from ethobot_core.messages import NANOSECONDS_PER_SECOND
from ethobot_core.ros.channel_node import (
    DIAGNOSTICS_TIMEOUT_S,
    ESTOP_TOPIC,
    HEARTBEAT,
    RELIABLE_QOS,
    ChannelNode,
    MessageInfo,
    get_clock_offset_ns,
)
from ethobot_core.ros.domain import get_environment_domain
from ethobot_drivers.nodes.driver_node import HOSTNAME_KEY
from ethobot_drivers.safety.estop_latch import ESTOP_LATCHED_MESSAGE, EstopLatch
from ethobot_drivers.safety.start_request import StartRequest
from ethobot_drivers.safety.stop_socket import StopReport, StopServer

OPERATOR_NODE_NAME = "/console"
# Services rather than topics: a replayed bag cannot call them, and the caller gets a response.
START_SERVICE = f"{OPERATOR_NODE_NAME}/start"
STOP_SERVICE = f"{OPERATOR_NODE_NAME}/stop"
RELEASE_SERVICE = f"{OPERATOR_NODE_NAME}/release"
HAS_STARTED_SERVICE = f"{OPERATOR_NODE_NAME}/has_started"

_NO_TRIAL_MESSAGE = "no trial is waiting"
_LIVENESS_TIMEOUT_S = 0.5
_CLOCK_JUMP_S = 0.1
_STOP_TIMEOUT_S = 2.0
_STOP_POLL_PERIOD_S = 0.02


class DiagnosticRecord(NamedTuple):
    """The latest diagnostic status of a driver or the tracker."""

    fault: str
    values: dict[str, str]
    clock_offset_s: float
    """The sender's clock minus the local clock."""
    receive_time: float


class OperatorNode(ChannelNode):
    """Latches the emergency stop, handles start requests and collects diagnostics."""

    def __init__(self, context: Context) -> None:
        super().__init__(OPERATOR_NODE_NAME, {}, context)
        self.latch = EstopLatch()
        self.start_request = StartRequest()
        self.is_trial_running = False
        self.trial_start_time = 0.0
        self.faults: list[tuple[float, str, str]] = []
        """(monotonic time, source, message) of each new fault in the current trial."""
        self._start_blocker, self._last_poll_time = "", -math.inf
        self._lock = threading.Lock()
        self._records: dict[str, DiagnosticRecord] = {}
        self._heartbeat_times: dict[float, float] = {}
        self._last_running_time = self._estop_time = -math.inf
        self._is_stop_reported = False
        self._domain = get_environment_domain()
        self._estop_publisher = self.create_publisher(Bool, ESTOP_TOPIC, RELIABLE_QOS)
        self.subscribe_estop(self._on_estop)
        self.subscribe_diagnostics(self._on_diagnostic_status)
        self.subscribe_channel(HEARTBEAT, self._on_heartbeat)
        self.create_service(Trigger, START_SERVICE, self._on_start)
        self.create_service(Trigger, STOP_SERVICE, self._on_stop)
        self.create_service(Trigger, RELEASE_SERVICE, self._on_release)
        self.create_service(Trigger, HAS_STARTED_SERVICE, self._on_has_started)
        self._stop_server = StopServer(self._stop_and_wait)

    @property
    def diagnostics(self) -> dict[str, DiagnosticRecord]:
        """The records newer than `DIAGNOSTICS_TIMEOUT_S`, by source name."""
        cutoff, records = time.monotonic() - DIAGNOSTICS_TIMEOUT_S, self._records.copy()
        return {name: record for name, record in records.items() if record.receive_time > cutoff}

    @property
    def rejection_reason(self) -> str:
        """The reason that a trial cannot start now, or ""."""
        return self._start_blocker if self._is_trial_waiting() else _NO_TRIAL_MESSAGE

    def get_start_blocker(self) -> str:
        """Return a reason, independent of the guard, that no trial may start, or ""."""
        cutoff = time.monotonic() - _LIVENESS_TIMEOUT_S
        if sum(received > cutoff for received in self._heartbeat_times.copy().values()) > 1:
            return "another trial is on this ROS domain; end it, or choose another ROS_DOMAIN_ID"
        return ESTOP_LATCHED_MESSAGE if self.latch.is_set else ""

    def request_start(self) -> str:
        """Submit a start request. Return the reason if it is rejected immediately, or ""."""
        with self._lock:
            reason = self.get_start_blocker() if self._is_trial_waiting() else _NO_TRIAL_MESSAGE
            try:
                self.latch.check_writable()
            except RunError as error:
                reason = reason or str(error)
            if not reason:
                self.start_request.submit(time.monotonic())
        return reason

    def poll_start_request(self, start_blocker: str) -> bool:
        """Return whether to start now, given the failing pre-start check ("" if none)."""
        with self._lock:
            if self.is_trial_running:
                return False
            if self.latch.is_set:
                self.start_request.resolve(ESTOP_LATCHED_MESSAGE)
            self._start_blocker, self._last_poll_time = start_blocker, time.monotonic()
            return self.start_request.poll(start_blocker, self._last_poll_time)

    def reset_trial_state(self) -> None:
        """Clear the faults and any pending start request, so that they do not carry over."""
        with self._lock:
            self._last_poll_time, self.is_trial_running = -math.inf, False
            self.start_request.resolve(_NO_TRIAL_MESSAGE)
        self.faults = []

    def get_clock_offsets(self) -> list[dict[str, Any]]:
        """Return one row per driver, with its hostname and its clock offset in s."""
        # Adding 0 normalizes -0.0.
        return [
            {
                "driver": name,
                "computer": host,
                "clock_offset_s": round(record.clock_offset_s, 4) + 0,
            }
            for name, record in sorted(self._records.copy().items())
            if (host := record.values.get(HOSTNAME_KEY))
        ]

    def wait_for_stop_client(self) -> None:
        """Delay the exit after a stop message, so that its sender can get a confirmation."""
        deadline = self._estop_time + _STOP_TIMEOUT_S
        while not self._is_stop_reported and time.monotonic() < deadline:
            time.sleep(_STOP_POLL_PERIOD_S)

    def close(self) -> None:
        """Stop accepting local stop requests."""
        self._stop_server.close()

    def _request_stop(self) -> StopReport:
        latch_error = self.latch.set()
        self._estop_publisher.publish(Bool(data=True))
        has_heartbeat = time.monotonic() - self._last_running_time < _LIVENESS_TIMEOUT_S
        self._is_stop_reported = is_stopped = not (self.is_trial_running and has_heartbeat)
        run = f"process {os.getpid()} of user {os.getuid()} on {socket.gethostname()}"
        return StopReport(run, self._domain, self.get_namespace(), is_stopped, latch_error)

    def _stop_and_wait(self) -> StopReport:
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while not (report := self._request_stop()).is_stopped and time.monotonic() < deadline:
            time.sleep(_STOP_POLL_PERIOD_S)
        return report

    def _on_estop(self) -> None:
        self.latch.set()
        self._estop_time = time.monotonic()

    def _on_stop(self, _: Any, response: Any) -> Any:
        report = self._request_stop()
        response.success, response.message = report.is_stopped, report.to_json()
        return response

    def _is_trial_waiting(self) -> bool:
        return time.monotonic() - self._last_poll_time < _LIVENESS_TIMEOUT_S

    def _on_heartbeat(self, values: Sequence[float]) -> None:
        trial_id, is_running, *_ = values
        self._heartbeat_times[trial_id] = time.monotonic()
        with self._lock:
            if is_running and not self.is_trial_running:
                self.trial_start_time, self.faults = time.monotonic(), []
                self._last_poll_time = -math.inf
                self.start_request.resolve()
            self.is_trial_running = bool(is_running)
            if is_running:
                self._last_running_time, self._is_stop_reported = time.monotonic(), False

    def _on_start(self, _: Any, response: Any) -> Any:
        response.message = self.request_start()
        response.success = not response.message
        return response

    def _on_has_started(self, _: Any, response: Any) -> Any:
        """While the request is pending, `success` is false and `message` is empty."""
        with self._lock:
            response.message = self.start_request.rejection_reason
            response.success = not (self.start_request.is_pending or response.message)
        return response

    def _on_release(self, _: Any, response: Any) -> Any:
        try:
            self.latch.release()
        except RunError as error:
            response.message = str(error)
        response.success = not response.message
        return response

    def _on_diagnostic_status(self, status: Any, info: MessageInfo) -> None:
        now, offset_s = time.monotonic(), get_clock_offset_ns(info) / NANOSECONDS_PER_SECOND
        fault = status.message if status.level != DiagnosticStatus.OK else ""
        previous = self._records.get(status.name, DiagnosticRecord("", {}, offset_s, now))
        if fault and fault != previous.fault and self.is_trial_running:
            self.faults.append((now, status.name, fault))
        # Latency lowers the estimate, so keep the maximum unless the sender's clock jumped back.
        if previous.clock_offset_s - offset_s < _CLOCK_JUMP_S:
            offset_s = max(offset_s, previous.clock_offset_s)
        values = {entry.key: entry.value for entry in status.values}
        self._records[status.name] = DiagnosticRecord(fault, values, offset_s, now)
