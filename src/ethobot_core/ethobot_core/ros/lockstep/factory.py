"""Create the nodes of a lock-step graph by name."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rclpy.context import Context

from ethobot_core.graph import GUARD, RECORDER, Graph
from ethobot_core.ros.lockstep.controller_node import LockstepControllerNode
from ethobot_core.ros.lockstep.guard_node import LockstepGuardNode
from ethobot_core.ros.lockstep.node import LockstepNode
from ethobot_core.ros.lockstep.plant_node import PlantNode
from ethobot_core.ros.lockstep.recorder_node import LockstepRecorderNode


def create_nodes(
    graph: Graph, bag_path: Path, real_time: bool, names: Sequence[str], context: Context
) -> Iterator[LockstepNode]:
    """Create the nodes of `graph` with these fully qualified `names`."""
    controllers = {spec.name: spec for spec in graph.controllers}
    for name in names:
        if name == RECORDER:
            yield LockstepRecorderNode(graph, context, bag_path)
        elif name == GUARD:
            yield LockstepGuardNode(graph, context, real_time=real_time)
        elif name == graph.plant.name:
            yield PlantNode(graph, context, real_time=real_time)
        else:
            yield LockstepControllerNode(controllers[name], graph, context)
