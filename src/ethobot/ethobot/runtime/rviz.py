"""Display a trial in RViz."""

import contextlib
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ethobot.runtime.worker import Worker, stop_workers
from ethobot_core.graph import Graph
from ethobot_core.processes import spawn_process
from ethobot_core.ros.names import get_team_namespace

_CONFIG_PATH = Path(__file__).with_name("ethobot.rviz")
_TOPICS = ("/markers", "/goal_pose", "/tf", "/tf_static")
"""The absolute names that RViz uses, which are in the team's namespace."""
_logger = logging.getLogger(__name__)


@contextlib.contextmanager
def open_rviz(graph: Graph) -> Iterator[None]:
    """Publish the scene's markers, and open RViz if installed. Neither can fail the trial."""
    with contextlib.ExitStack() as stack:
        worker = Worker(["/markers"], _create_marker_nodes, graph.strip_implementations())
        stack.callback(stop_workers, [worker])
        if executable := shutil.which("rviz2"):
            namespace = get_team_namespace()
            rules = [part for topic in _TOPICS for part in ("-r", f"{topic}:={namespace}{topic}")]
            command = [executable, "-d", str(_CONFIG_PATH), "--ros-args", *rules]
            stack.callback(spawn_process("RViz", command).stop)
        else:
            _logger.warning("rviz2 is not on the PATH; elsewhere, run `rviz2 -d %s`", _CONFIG_PATH)
        yield


def _create_marker_nodes(graph: Graph, context: Any) -> list[Any]:
    from ethobot_core.ros.marker_node import MarkerNode

    return [MarkerNode(graph, context)]
