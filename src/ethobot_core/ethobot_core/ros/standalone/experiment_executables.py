"""The `controller_node` and `plant_node` executables that each experiment package declares."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.graph.simulation import warm_up_graph
from ethobot_core.ros.standalone.executable import Executable
from ethobot_core.ros.standalone.request import NodeRequest, RobotChoice, select_robot


@dataclasses.dataclass(frozen=True, kw_only=True)
class ControllerParameters(RobotChoice):
    """A controller node's parameters besides the config keys. An experiment may add its own."""

    def apply_to_config(self, config: Any, robot_number: int) -> Any:
        """Return `config` with these parameters applied to one robot."""
        return config


def make_controller_executable(
    experiment: Experiment[Any],
    parameter_type: type[ControllerParameters] = ControllerParameters,
    node_names: tuple[str, ...] = ("controller",),
) -> Executable:
    """Declare the executable that runs the controller nodes of one namespace of the graph.

    Args:
        experiment: The experiment, whose config keys are the node's parameters.
        parameter_type: Further parameters.
        node_names: The names of the controller nodes, without their namespace.

    Returns:
        The executable, for a script in the package's `libexec` to name.
    """
    create_nodes = functools.partial(_create_controller_nodes, experiment, parameter_type)
    return Executable(node_names, (parameter_type, experiment.config_type), create_nodes)


def make_plant_executable(experiment: Experiment[Any]) -> Executable:
    """Declare the executable that runs the built-in simulator of `experiment` in real time."""
    create_nodes = functools.partial(_create_plant_nodes, experiment)
    return Executable(("plant",), (experiment.config_type,), create_nodes)


def _create_controller_nodes(
    experiment: Experiment[Any], parameter_type: type[ControllerParameters], request: NodeRequest
) -> Iterator[Any]:
    from ethobot_core.ros.realtime.controller_node import RealtimeControllerNode

    parameters = request.parse_section(parameter_type)
    robot_number = request.get_robot_number(parameters)
    config = parameters.apply_to_config(request.parse_config(experiment), robot_number)
    graph = experiment.graph(config)
    # The namespace may also name a node that belongs to no robot, such as `/target/source`.
    group = request.namespace.rpartition("/")[2]
    if parameters.robot or all(spec.name.split("/")[1] != group for spec in graph.controllers):
        group = select_robot(graph, robot_number)
    specs = [spec for spec in graph.managed_controllers if spec.name.split("/")[1] == group]
    if not specs:
        raise InputError("controller: `external` is your own node; expected a controller to run")
    warm_up_graph(graph)
    clock = request.create_clock()
    for spec in specs:
        yield RealtimeControllerNode(spec, graph, request.context, clock, is_autonomous=True)


def _create_plant_nodes(experiment: Experiment[Any], request: NodeRequest) -> Iterator[Any]:
    from ethobot_core.ros.standalone.plant_node import StandalonePlantNode

    graph = experiment.graph(request.parse_config(experiment))
    warm_up_graph(graph)
    yield StandalonePlantNode(graph, request.context)
