"""The executable that `ros2 run sim_worlds` starts."""

import dataclasses
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ethobot_core.errors import RunError
from ethobot_core.ros.standalone.executable import Executable
from ethobot_core.ros.standalone.request import ExperimentChoice, NodeRequest
from sim_worlds.installation import find_installation
from sim_worlds.server import start_gazebo
from sim_worlds.world import GazeboWorld


def _create_gazebo_nodes(request: NodeRequest) -> Iterator[Any]:
    from sim_worlds.nodes.gazebo_adapter_node import GazeboAdapterNode

    experiment = request.load_experiment()
    config = dataclasses.replace(request.parse_config(experiment), backend="gazebo", real_time=True)
    graph = experiment.graph(config)
    world, installation = GazeboWorld(config, graph), find_installation()
    has_ros_gz = installation.ros_gz_bridge is not None
    adapter = GazeboAdapterNode(world, graph, has_ros_gz, request.context, is_autonomous=True)
    os.environ.update(GZ_IP="127.0.0.1", GZ_PARTITION=f"ethobot_node_{os.getpid()}")
    directory = Path(request.cleanup.enter_context(tempfile.TemporaryDirectory()), "world")
    namespace = adapter.team_namespace
    processes = start_gazebo(world, installation, directory, namespace, request.cleanup)

    def poll_gazebo() -> None:
        for process in processes:
            if process.exit_code is not None:
                raise RunError(f"{process.name} died. {process.get_log_tail()}")
        if not any(adapter.get_pending_connections()):
            adapter.warm_up()

    request.periodic_checks.append(poll_gazebo)
    yield adapter


GAZEBO_NODE = Executable(("gazebo",), (ExperimentChoice,), _create_gazebo_nodes)
