"""The namespace and ROS arguments of a trial's nodes. Does not import rclpy.

Code names topics and nodes as the `Graph` does, such as `/robot_1/odom`. These graph names are
relative to the team's namespace. The settings are environment variables, so that every process of
a trial inherits them.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence

from ethobot_core.errors import InputError

SHARED_TOPICS = ("/clock", "/estop", "/parameter_events", "/rosout")
"""These are absolute in any namespace. One emergency stop reaches every team."""
ANY_NODE = "*"

_NAMESPACE_VARIABLE = "ETHOBOT_NAMESPACE"
_ARGUMENTS_VARIABLE = "ETHOBOT_NODE_ARGUMENTS"
_NAMESPACE = re.compile(r"(/[A-Za-z_]\w*)*", re.ASCII)


class GlobalName(str):
    """An absolute name from the user's own system, which the team's namespace does not prefix."""


def get_team_namespace() -> str:
    """Return the namespace of this process's trial, such as `/team_a`, or "" for the root."""
    return os.environ.get(_NAMESPACE_VARIABLE, "")


def set_team_namespace(namespace: str) -> None:
    """Put the nodes of this process and its children in `namespace`, or raise `InputError`."""
    absolute = f"/{namespace.strip('/')}".rstrip("/")
    if not _NAMESPACE.fullmatch(absolute):
        raise InputError(f"namespace: `{namespace}` is not valid; expected a name such as team_a")
    os.environ[_NAMESPACE_VARIABLE] = absolute


def set_node_arguments(arguments_by_node: Mapping[str, Sequence[str]]) -> None:
    """Set the ROS arguments of nodes by graph name. `ANY_NODE` stands for the unlisted nodes.

    Rules for `__ns` and `__node` are dropped, since the graph and the team determine the names.
    """
    kept: dict[str, list[str]] = {}
    for graph_name, arguments in arguments_by_node.items():
        kept[graph_name] = []
        for argument in arguments:
            if argument.startswith(("__ns:=", "__node:=")):
                kept[graph_name].pop()  # The rule's `-r`.
            else:
                kept[graph_name].append(argument)
    os.environ[_ARGUMENTS_VARIABLE] = json.dumps(kept)


def get_node_arguments(graph_name: str) -> list[str]:
    """Return the `--ros-args` of a node. In ROS, the first remapping that matches applies."""
    arguments_by_node = json.loads(os.environ.get(_ARGUMENTS_VARIABLE, "{}"))
    arguments: list[str] = arguments_by_node.get(graph_name, arguments_by_node.get(ANY_NODE, []))
    if namespace := get_team_namespace():
        # Each team's simulator has its own time.
        arguments += ["--ros-args", "-r", f"/clock:={namespace}/clock"]
    return arguments
