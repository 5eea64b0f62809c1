"""Spin rclpy nodes on a background thread."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Self

import rclpy
from rclpy.context import Context
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from ethobot_core.ros.realtime.supervisor_command import SupervisorCommand

_SPIN_TIMEOUT_S = 0.1
_JOIN_TIMEOUT_S = 2.0
_DEFAULT_ARGUMENTS = ("--ros-args", "--disable-external-lib-logs")
_DISABLE_TYPE_SERVICE = "start_type_description_service:=false"
"""Standard messages do not need this service, and rclpy can crash while destroying it."""


class BackgroundExecutor:
    """Spins nodes on their own thread, so that the caller can detect a node that hangs.

    A node may define any of these, which are used from the caller's thread:
    `get_pending_connections()`, `handle_command(command)`, `close()` and `failure`.

    Nodes log to `/rosout`. Only with `ros_arguments`, the command line of a node that runs alone,
    do they also log to the terminal; a trial's supervisor prints its own messages.
    """

    def __init__(
        self,
        create_nodes: Callable[[Context], Iterable[Node]],
        ros_arguments: Sequence[str] | None = None,
    ) -> None:
        if ros_arguments is None:
            ros_arguments = ["--ros-args", "--disable-stdout-logs"]
        self._context = Context()
        rclpy.init(
            args=[*_DEFAULT_ARGUMENTS, "-p", _DISABLE_TYPE_SERVICE, "--", *ros_arguments],
            context=self._context,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        # The default executor rebuilds its wait set for each callback, which triples a tick's cost.
        # This one enables `faulthandler`, which fails if `sys.stderr` has no file descriptor.
        with contextlib.redirect_stderr(sys.__stderr__):
            self._executor = EventsExecutor(context=self._context)
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._is_stopping = False
        self._error: BaseException | None = None
        self.nodes = {
            getattr(node, "graph_name", node.get_fully_qualified_name()): node
            for node in create_nodes(self._context)
        }
        self._unconnected_nodes = self._find_nodes_with("get_pending_connections")
        for node in self.nodes.values():
            self._executor.add_node(node)

    def __enter__(self) -> Self:
        for node in self.nodes.values():
            node.get_logger().info("started")
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopping = True
        self._thread.join(_JOIN_TIMEOUT_S)
        for node in self._find_nodes_with("close"):
            node.close()
        if not self._thread.is_alive():
            self._executor.shutdown()
            for node in self.nodes.values():
                node.destroy_node()
            self._context.try_shutdown()

    def raise_if_failed(self) -> None:
        """Raise the exception of a callback, or the `failure` of a node."""
        if self._error is not None:
            raise self._error
        for node in self._find_nodes_with("failure"):
            if node.failure:
                node.get_logger().error(str(node.failure))
                raise node.failure

    def get_wait_reason(self) -> str:
        """Describe one connection that is not established yet, or return "" once all are."""
        while self._unconnected_nodes:
            if missing := next(self._unconnected_nodes[-1].get_pending_connections(), ""):
                return str(missing)
            self._unconnected_nodes.pop()
        return ""

    def send_command(self, command: SupervisorCommand) -> None:
        """Pass `command` to every node that defines `handle_command`."""
        for node in self._find_nodes_with("handle_command"):
            node.handle_command(command)

    def _find_nodes_with(self, attribute: str) -> list[Node]:
        return [node for node in self.nodes.values() if hasattr(node, attribute)]

    def _spin(self) -> None:
        try:
            # Without a timeout, this executor polls while holding the lock that publishers need.
            never_done = Future()
            while not self._is_stopping:
                self._executor.spin_until_future_complete(never_done, timeout_sec=_SPIN_TIMEOUT_S)
        except BaseException as error:
            self._error = error
