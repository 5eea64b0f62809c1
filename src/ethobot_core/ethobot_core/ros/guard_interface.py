"""The parameters and the status publisher that both guard nodes expose."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from ethobot_core.graph import Graph
from ethobot_core.ros.channel_node import RELIABLE_QOS, ChannelNode, set_stamp
from ethobot_core.ros.guard_status import GUARD_STATUS_TOPIC, GuardState, GuardStatus

START_TIME_KEY = "started_ns"


def get_guard_parameters(graph: Graph) -> dict[str, Any]:
    """Return `stale_after` and the limits of each command, as ROS parameters."""
    parameters: dict[str, Any] = {"stale_after": graph.stale_after}
    for command in graph.commands:
        name = command.channel.topic.strip("/").replace("/", ".")
        parameters[name] = {"low": command.low, "high": command.high}
    return parameters


class GuardStatusPublisher:
    """Publishes `/guard/status`, stamped by the clock of `node`, and logs each new state."""

    def __init__(self, node: ChannelNode) -> None:
        self._clock, self._logger = node.run_clock, node.get_logger()
        self._logged_state: GuardState | None = None
        self._publisher = node.create_publisher(DiagnosticArray, GUARD_STATUS_TOPIC, RELIABLE_QOS)
        self._message = DiagnosticArray(status=[DiagnosticStatus(name="guard")])

    def mark_start(self) -> None:
        """Add the current time to all later messages, as the start time of the trial."""
        start_time = KeyValue(key=START_TIME_KEY, value=str(self._clock.get_stamp_ns()))
        self._message.status[0].values = [start_time]

    def publish(self, status: GuardStatus) -> None:
        """Publish `status` with the current stamp."""
        status.encode(self._message)
        set_stamp(self._message.header.stamp, self._clock.get_stamp_ns())
        self._publisher.publish(self._message)
        if status.state not in (self._logged_state, GuardState.CLAMPING):
            self._logged_state = status.state
            if status.state is GuardState.STOPPED:
                self._logger.error(f"stopped the robots: {status.reason}")
            else:
                self._logger.info(f"{status.state.name.lower()} {status.reason}".strip())
