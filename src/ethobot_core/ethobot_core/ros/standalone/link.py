"""The private socket between a launched node's process and the trial's supervisor.

It is not a ROS interface, so neither a bag nor another computer can start a trial through it. This
module imports little, since the supervisor selects the middleware before rclpy is loaded.
"""

import contextlib
import os
import signal
import socket
import struct
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from ethobot_core.errors import RunError

LINK_TIMEOUT_S = 60.0
_RETRY_PERIOD_S = 0.02
_CREDENTIALS = struct.Struct("3i")


def join_trial(address: str, graph_name: str, ros_arguments: Sequence[str]) -> None:
    """Register a node with the supervisor at `address`, and return when the trial ends.

    The supervisor either sends this process the nodes to run, or runs the node in another process.
    """
    connection, _ = open_connection(_connect_socket(address))
    # The supervisor handles Ctrl-C and Ctrl-Z, and needs the nodes to end the trial in order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with contextlib.suppress(PermissionError):
        os.setsid()
    try:
        connection.send((graph_name, list(ros_arguments)))
        environment, file_descriptors = connection.recv()
        os.environ.clear()
        os.environ.update(environment)
        for descriptor in file_descriptors:
            # The supervisor refers to each file by its own number, which is free in this process.
            os.dup2(received := recv_handle(connection), descriptor)
            os.close(received)
        run_nodes = connection.recv()
    except (EOFError, ConnectionError):
        return
    run_nodes(connection)


def open_connection(link_socket: socket.socket) -> tuple[Connection, int]:
    """Return a connection and the peer's process id. Raise `RunError` for another user's peer."""
    with link_socket:
        option = link_socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        process_id, user_id, _ = _CREDENTIALS.unpack(option)
        if user_id != os.geteuid():
            raise RunError(f"process {process_id} of user {user_id} is on the supervisor's link")
        return Connection(link_socket.detach()), process_id


def _connect_socket(address: str) -> socket.socket:
    link_socket = socket.socket(socket.AF_UNIX)
    deadline = time.monotonic() + LINK_TIMEOUT_S
    while link_socket.connect_ex(f"\0{address}"):
        if time.monotonic() > deadline:
            raise RunError(f"the trial's supervisor did not start within {LINK_TIMEOUT_S:g} s")
        time.sleep(_RETRY_PERIOD_S)
    return link_socket
