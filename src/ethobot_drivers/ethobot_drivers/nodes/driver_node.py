"""Base classes of the driver nodes: diagnostics, and the watchdog for drivers with motors."""

import functools
import math
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.context import Context

from ethobot_core.graph import Channel
from ethobot_core.ros.channel_node import (
    DIAGNOSTICS_PERIOD_S,
    DIAGNOSTICS_TOPIC,
    DRIVER_HARDWARE_ID,
    HEARTBEAT,
    RELIABLE_QOS,
    ChannelNode,
    set_stamp,
)
from ethobot_core.ros.guard_status import EMERGENCY_STOP
from ethobot_core.ros.realtime.readiness import TRIAL_KEY, format_trial_id
from ethobot_drivers.safety.watchdog import MotorWatchdog

HOSTNAME_KEY = "computer"
TRANSIT_KEY = "transit_s"
"""The network delay plus clock offset that a node removes from the stamps of its inputs."""
RECONNECT_PERIOD_S = 0.5
_WATCHDOG_PERIOD_S = 0.01

CommandHandler = Callable[[Sequence[float]], None]


class Health(NamedTuple):
    """A driver's diagnostic messages. An error stops the robots; a warning does not."""

    error: str = ""
    warning: str = ""


class DriverNode(ChannelNode):
    """Publishes its health and `counters` on /diagnostics."""

    def __init__(self, name: str, settings: Any, context: Context) -> None:
        super().__init__(name, settings, context)
        self.counters: dict[str, float] = {}
        self._diagnostics = self.create_publisher(DiagnosticArray, DIAGNOSTICS_TOPIC, RELIABLE_QOS)
        self._acknowledgement: dict[str, str] = {}
        self._last_health: Health | None = None
        self._next_publish_time = 0.0
        self.run_clock.create_timer(self, DIAGNOSTICS_PERIOD_S / 5, self.publish_diagnostics)

    def get_health(self) -> Health:
        """Return the current error and warning."""
        return Health()

    def publish_diagnostics(self) -> None:
        """Publish if the health has changed or `DIAGNOSTICS_PERIOD_S` has elapsed."""
        health, now = self.get_health(), time.monotonic()
        if health == self._last_health and now < self._next_publish_time:
            return
        self._last_health, self._next_publish_time = health, now + DIAGNOSTICS_PERIOD_S
        values = {HOSTNAME_KEY: socket.gethostname(), **self._acknowledgement, **self.counters}
        status = DiagnosticStatus(
            name=self.get_fully_qualified_name(),
            hardware_id=DRIVER_HARDWARE_ID,
            message=health.error or health.warning or "ok",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        if any(health):
            status.level = DiagnosticStatus.ERROR if health.error else DiagnosticStatus.WARN
        message = DiagnosticArray(status=[status])
        set_stamp(message.header.stamp, time.time_ns())
        self._diagnostics.publish(message)


class MotorDriverNode(DriverNode):
    """Passes commands to `handlers` only while the watchdog enables the motors."""

    def __init__(
        self, name: str, settings: Any, context: Context, handlers: Mapping[Channel, CommandHandler]
    ) -> None:
        super().__init__(name, settings, context)
        self.watchdog = MotorWatchdog(channel.topic for channel in handlers)
        self.lock = threading.RLock()
        self._was_enabled = False
        self._acknowledgement = {TRIAL_KEY: "none"}
        for channel, handler in handlers.items():
            callback = functools.partial(self._on_command, channel.topic, handler)
            self.subscribe_channel(channel, callback)
        self.subscribe_channel(HEARTBEAT, self._on_heartbeat)
        self.subscribe_estop(lambda: self.disable_motors(EMERGENCY_STOP))
        self.run_clock.create_timer(self, _WATCHDOG_PERIOD_S, self.stop_if_disabled)

    def stop_motors(self) -> None:
        """Send an explicit stop command to the device."""
        raise NotImplementedError

    def get_health(self) -> Health:
        return Health(self.watchdog.fault)

    def stop_if_disabled(self) -> None:
        """Stop the motors if the watchdog has disabled them since the last call."""
        with self.lock:
            is_enabled = self.watchdog.is_enabled(time.monotonic())
            was_enabled, self._was_enabled = self._was_enabled, is_enabled
            if was_enabled and not is_enabled:
                self.stop_motors()
                self.publish_diagnostics()

    def disable_motors(self, reason: str) -> None:
        """Stop the motors until the next trial, and report `reason` as the fault."""
        with self.lock:
            self.watchdog.disable(reason)
            self.stop_if_disabled()

    def close(self) -> None:
        """Stop the motors before shutdown."""
        self.disable_motors("the driver was shut down")

    def _on_command(self, topic: str, handler: CommandHandler, values: Sequence[float]) -> None:
        with self.lock:
            if not all(map(math.isfinite, values)):
                self.disable_motors(f"non-finite command on {topic}: {list(values)}")
            elif self.watchdog.accept_command(topic, time.monotonic()):
                handler(values)

    def _on_heartbeat(self, values: Sequence[float]) -> None:
        trial_id, is_running, *_ = values
        with self.lock:
            self.watchdog.record_heartbeat(trial_id, is_running == 1, time.monotonic())
            acknowledgement = {TRIAL_KEY: format_trial_id(trial_id)}
            if not is_running and acknowledgement != self._acknowledgement:
                self._acknowledgement, self._next_publish_time = acknowledgement, 0.0
            self.stop_if_disabled()
