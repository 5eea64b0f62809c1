"""Run a node alone, from its ROS command line. rclpy is imported only once that has begun."""

import contextlib
import dataclasses
import re
import signal
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ethobot_core.errors import InputError, RunError
from ethobot_core.ros.parameters import to_parameter_value
from ethobot_core.ros.standalone.request import NodeRequest

if TYPE_CHECKING:
    from rclpy.context import Context

_POLL_PERIOD_S = 0.05
_RCLPY_PARAMETERS = re.compile(r"use_sim_time|start_type_description_service|qos_overrides\..*")
_RCL_ERROR_LOCATION = re.compile(r",? at \S+:\d+")


@dataclasses.dataclass(frozen=True)
class Executable:
    """What `ros2 run PACKAGE NAME` starts."""

    node_names: tuple[str, ...]
    """The default names under which a parameter file may address it."""
    parameter_types: tuple[type, ...]
    """The dataclasses of settings that its generated parameter file lists."""
    create_nodes: Callable[[NodeRequest], Iterable[Any]]
    select_transport: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    """Sets the middleware's environment variables, before rclpy is imported."""


def run_executable(executable: Executable, ros_arguments: Sequence[str]) -> None:
    """Spin the nodes of `executable` until SIGINT, SIGTERM or SIGHUP.

    Args:
        executable: The nodes to create.
        ros_arguments: The command line from `--ros-args` on.

    Raises:
        InputError: An argument or a parameter is unknown or not valid.
        RunError: A node failed, or ROS is not installed.
    """
    signals: list[int] = []
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal_number != signal.SIGHUP or signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, lambda number, _: signals.append(number))
    with executable.select_transport(), contextlib.ExitStack() as cleanup:
        try:
            from ethobot_core.ros.executor import BackgroundExecutor
        except ImportError as error:
            raise RunError(
                f"nodes need ROS 2 ({error}); source it, or install ethobot[ros]"
            ) from None
        requests: list[NodeRequest] = []

        def create_nodes(context: "Context") -> list[Any]:
            requests.append(request := _read_request(executable.node_names, context, cleanup))
            nodes = list(executable.create_nodes(request))
            _declare_remaining_parameters(nodes[0], request)
            return nodes

        try:
            # The first rule for `__ns` applies, so this one only replaces the graph's namespace.
            arguments = [*ros_arguments, "--ros-args", "-r", "__ns:=/"]
            executor = BackgroundExecutor(create_nodes, arguments)
        except RuntimeError as error:
            if requests:
                raise
            raise InputError(_RCL_ERROR_LOCATION.sub("", str(error))) from None
        with executor:
            while not signals:
                time.sleep(_POLL_PERIOD_S)
                executor.raise_if_failed()
                for check in requests[0].periodic_checks:
                    check()


def _read_request(
    node_names: Sequence[str], context: "Context", cleanup: contextlib.ExitStack
) -> NodeRequest:
    """Let rcl select the parameters and the namespace, through a temporary node for each name."""
    from rclpy.node import Node

    parameters: dict[str, Any] = {}
    for name in node_names:
        node = Node(
            name,
            context=context,
            enable_rosout=False,
            start_parameter_services=False,
            automatically_declare_parameters_from_overrides=True,
        )
        parameters |= {key: entry.value for key, entry in node.get_parameters_by_prefix("").items()}
        namespace = node.get_namespace()
        node.destroy_node()
    use_sim_time = parameters["use_sim_time"]
    if not isinstance(use_sim_time, bool):
        raise InputError(f"use_sim_time: `{use_sim_time}` is not valid; expected true or false")
    values = {
        key: value for key, value in parameters.items() if not _RCLPY_PARAMETERS.fullmatch(key)
    }
    return NodeRequest(values, namespace, use_sim_time, context, cleanup)


def _declare_remaining_parameters(node: Any, request: NodeRequest) -> None:
    """Show every given parameter in `ros2 param`, including those that only selected the node."""
    from rcl_interfaces.msg import ParameterDescriptor

    parameters = [
        (key, to_parameter_value(value), ParameterDescriptor(read_only=True))
        for key, value in request.parameters.items()
        if not node.has_parameter(key)
    ]
    node.declare_parameters("", parameters, ignore_override=True)
