"""The command lines of a launch file's `Node` actions.

`ros2 launch` runs on the system Python, which may lack ethobot's dependencies. This module
therefore imports none of them, and asks `ethobot run` for the nodes of the trial.
"""

import json
import secrets
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ament_index_python import PackageNotFoundError, get_package_prefix

from ethobot_core.errors import InputError

RUN_OPTIONS = {
    "backend": "fast (the default), gazebo or hardware",
    "config": "a YAML config file; any other KEY:=VALUE overrides one key",
    "rig": "the rig file, for backend:=hardware",
    "robot": "on a robot's own computer, run only the nodes of this robot",
    "seed": "the random seed (default 0)",
    "out": "the output directory (default: a new one in runs/)",
    "note": "a note to store with the result",
    "processes": "run the nodes in up to this many processes (default: 1 on fast, otherwise 16)",
}
"""The launch arguments that are options of `ethobot run`, and their descriptions."""


class NodeCommand(NamedTuple):
    """The arguments of one `Node` action. Its namespace is relative to the team's."""

    package: str
    executable: str
    namespace: str | None
    name: str | None
    arguments: list[str]


def plan_launch(
    experiment: str,
    arguments: Mapping[str, str],
    inherited_arguments: Mapping[str, str],
    namespace: str = "",
) -> list[NodeCommand]:
    """Validate a trial's config, and describe its processes.

    Args:
        experiment: The experiment's name.
        arguments: The launch file's own arguments. Each must be in `RUN_OPTIONS` or a config key.
        inherited_arguments: Those of a parent launch file. The ones that are neither are ignored.
        namespace: The team's namespace.

    Returns:
        The supervisor's command, and then one for each node that has an executable.

    Raises:
        InputError: The trial cannot run. The message is that of `ethobot run`.
    """
    run_arguments = ["run", experiment, f"--namespace={namespace}"]
    for option, values in (("--set-if-key", inherited_arguments), ("--set", arguments)):
        for key, value in values.items():
            if key not in RUN_OPTIONS:
                run_arguments.append(f"{option}={key}={value}")
            elif value:
                run_arguments.append(f"--{key}={value}")
    ethobot = find_executable("ethobot", "ethobot") or "ethobot"
    listing = subprocess.run(
        [ethobot, *run_arguments, "--list-nodes"], capture_output=True, text=True
    )
    if listing.returncode:
        raise InputError(listing.stderr.strip())
    # A user's controller file may print while it loads.
    nodes = json.loads(listing.stdout.splitlines()[-1])
    address = f"ethobot-link-{secrets.token_hex(16)}"
    commands = []
    run_arguments.append(f"--link={address}")
    for graph_name, package, executable in nodes:
        # The supervisor itself starts a node without an executable, as in `ethobot run`.
        if find_executable(package, executable):
            node_namespace, _, name = graph_name.lstrip("/").rpartition("/")
            link = ["--link", address, graph_name]
            commands.append(NodeCommand(package, executable, node_namespace or None, name, link))
            run_arguments.append(f"--linked-node={graph_name}")
    return [NodeCommand("ethobot", "ethobot", None, None, run_arguments), *commands]


def find_executable(package: str, executable: str) -> Path | None:
    """Return the file that `ros2 run PACKAGE EXECUTABLE` starts, or None if there is none."""
    try:
        path = Path(get_package_prefix(package), "lib", package, executable)
    except PackageNotFoundError:
        return None
    return path if path.is_file() else None
