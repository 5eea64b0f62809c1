"""Start, emergency stop and release requests from another terminal or computer."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from ethobot_core.errors import RunError
from ethobot_core.ros.channel_node import ESTOP_TOPIC, RELIABLE_QOS, ChannelNode
from ethobot_core.ros.domain import get_environment_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.names import GlobalName
from ethobot_drivers.nodes.operator_node import (
    HAS_STARTED_SERVICE,
    OPERATOR_NODE_NAME,
    RELEASE_SERVICE,
    START_SERVICE,
    STOP_SERVICE,
)
from ethobot_drivers.safety.start_request import START_TIMEOUT_S
from ethobot_drivers.safety.stop_socket import StopReport

_DISCOVERY_TIMEOUT_S = 5.0
_FURTHER_DISCOVERY_S = 0.5
_POLL_PERIOD_S = 0.1
_ESTOP_DURATION_S, _ESTOP_PERIOD_S = 1.5, 0.02
_CONFIRMATION_TIMEOUT_S = 2.0


class EstopDelivery(NamedTuple):
    """The result of publishing the emergency stop."""

    node_count: int
    """The number of subscribed nodes."""
    reports: dict[str, StopReport | None]
    """The confirmation of each hardware run by namespace, or None if it gave none."""


def request_start() -> None:
    """Start the waiting trial and block until it runs. Raise `RunError` if it does not start."""
    with _open_client_node() as node:
        if (response := _call_service(node.create_client(Trigger, START_SERVICE))) is None:
            raise RunError(f"no hardware run responds on ROS domain {get_environment_domain()}")
        status_client = node.create_client(Trigger, HAS_STARTED_SERVICE)
        deadline = time.monotonic() + 2 * START_TIMEOUT_S
        while not (response and response.message):
            if time.monotonic() > deadline:
                raise RunError("start request accepted but not confirmed; see the run's terminal")
            time.sleep(_POLL_PERIOD_S)
            if (response := _call_service(status_client)) and response.success:
                return
        raise RunError(f"not started: {response.message}")


def release_estop() -> bool:
    """Ask the hardware runs of all namespaces to release their emergency stop latches.

    Returns:
        Whether a run responded.

    Raises:
        RunError: The run could not remove its latch.
    """
    with _open_client_node() as node:
        deadline = time.monotonic() + _DISCOVERY_TIMEOUT_S
        services: set[str] = set()
        while time.monotonic() < deadline:
            time.sleep(_POLL_PERIOD_S)
            names = (name for name, _ in node.get_service_names_and_types())
            if found := {name for name in names if name.endswith(RELEASE_SERVICE)} - services:
                services, deadline = services | found, time.monotonic() + _FURTHER_DISCOVERY_S
        clients = [node.create_client(Trigger, GlobalName(name)) for name in services]
        responses = list(filter(None, map(_call_service, clients)))
    if error := next((response.message for response in responses if not response.success), ""):
        raise RunError(f"not released: {error}")
    return bool(responses)


def publish_estop() -> EstopDelivery:
    """Publish the emergency stop repeatedly during discovery, and ask each run to confirm it."""
    with _open_client_node() as node:
        publisher = node.create_publisher(Bool, ESTOP_TOPIC, RELIABLE_QOS)
        clients: dict[str, _StopClient] = {}
        matched_count = node_count = 0
        deadline = time.monotonic() + _DISCOVERY_TIMEOUT_S
        while True:
            if (count := publisher.get_subscription_count()) > matched_count:
                # Restart the timer: the new subscriber may not have discovered this node yet.
                matched_count, deadline = count, time.monotonic() + _ESTOP_DURATION_S
            publisher.publish(Bool(data=True))
            subscriptions = node.get_subscriptions_info_by_topic(ESTOP_TOPIC)
            node_names = {(info.node_namespace, info.node_name) for info in subscriptions}
            node_count = max(node_count, len(node_names))
            for namespace, name in node_names:
                if f"/{name}" == OPERATOR_NODE_NAME and namespace not in clients:
                    clients[namespace] = _StopClient(node, namespace)
            reports = {namespace: client.poll_report() for namespace, client in clients.items()}
            grace_period_s = 0.0 if all(reports.values()) else _CONFIRMATION_TIMEOUT_S
            if time.monotonic() > deadline + grace_period_s:
                return EstopDelivery(node_count if matched_count else 0, reports)
            time.sleep(_ESTOP_PERIOD_S)


class _StopClient:
    """Calls a run's stop service until the run reports that it has stopped."""

    def __init__(self, node: ChannelNode, namespace: str) -> None:
        service = GlobalName(namespace.rstrip("/") + STOP_SERVICE)
        self._client = node.create_client(Trigger, service)
        self._calls: list[Any] = []
        self._next_call_time = 0.0

    def poll_report(self) -> StopReport | None:
        responses = (call.result() for call in self._calls if call.done())
        if response := next((response for response in responses if response.success), None):
            return StopReport.from_json(response.message)
        if time.monotonic() > self._next_call_time and self._client.service_is_ready():
            self._next_call_time = time.monotonic() + _POLL_PERIOD_S
            self._calls.append(self._client.call_async(Trigger.Request()))
        return None


@contextlib.contextmanager
def _open_client_node() -> Iterator[ChannelNode]:
    with BackgroundExecutor(lambda context: [ChannelNode("/operator", {}, context)]) as executor:
        yield executor.nodes["/operator"]


def _call_service(client: Any) -> Any:
    """Call a `Trigger` service. Return its response, or None on timeout."""
    if not client.wait_for_service(_DISCOVERY_TIMEOUT_S):
        return None
    return client.call(Trigger.Request(), _DISCOVERY_TIMEOUT_S)
