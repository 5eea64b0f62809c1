"""Validation of the ROS parameters of a node that runs alone."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ethobot_core.config import AnyConfig, flatten_config, parse_section
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.graph import Graph
from ethobot_core.io.entry_points import load_experiment_entry_point
from ethobot_core.ros.parameters import from_parameter_value
from ethobot_core.settings import REQUIRED, setting

if TYPE_CHECKING:
    from rclpy.context import Context

    from ethobot_core.ros.clock import WallClock

Section = TypeVar("Section")

SUPERVISOR_KEYS = ("backend", "rig", "rviz", "view", "real_time", "domain", "timeout", "study")
"""Config keys that only `ethobot run` and the launch files can honour."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExperimentChoice:
    """The parameter of a node that serves any experiment."""

    experiment: str = setting(REQUIRED, "The experiment, whose config keys are parameters too")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RobotChoice:
    """The parameter of a node that serves one robot."""

    robot: int | None = setting(
        None, "The robot's number; null: the number that ends the namespace, or 1", "", 1, 10_000
    )


@dataclasses.dataclass
class NodeRequest:
    """A node's command line, as rcl parsed it, and the resources of its process."""

    parameters: Mapping[str, Any]
    namespace: str
    use_sim_time: bool
    context: "Context"
    cleanup: contextlib.ExitStack
    """Closed after the nodes."""
    periodic_checks: list[Callable[[], object]] = dataclasses.field(default_factory=list)
    """Called on the main thread while the nodes spin. They may raise `RunError`."""
    _parsed_names: set[str] = dataclasses.field(default_factory=set)

    def parse_section(self, section_type: type[Section]) -> Section:
        """Validate the parameters that are fields of `section_type`."""
        values = self._get_unparsed_values()
        names = {field.name for field in dataclasses.fields(section_type)}  # type: ignore[arg-type]
        self._parsed_names |= names
        own_values = {key: value for key, value in values.items() if _get_head(key) in names}
        return parse_section(section_type, own_values)

    def parse_remaining(self, section_type: type[Section], path: Path | None = None) -> Section:
        """Validate all remaining parameters as fields of `section_type`, over those in a file."""
        return parse_section(section_type, self._get_unparsed_values(), path)

    def load_experiment(self) -> Experiment[Any]:
        """Import the experiment that the parameter `experiment` names."""
        choice = self.parse_section(ExperimentChoice)
        experiment: Experiment[Any] = load_experiment_entry_point(choice.experiment)
        return experiment

    def parse_config(self, experiment: Experiment[AnyConfig]) -> AnyConfig:
        """Validate all remaining parameters as config keys of `experiment`."""
        config = experiment.config(self._get_unparsed_values())
        defaults = flatten_config(experiment.config_type())
        for key, value in flatten_config(config).items():
            if _get_head(key) in SUPERVISOR_KEYS and value != defaults.get(key):
                raise InputError(f"{key}: a single node cannot honour it; use a launch file")
        return experiment.add_shipped_model(config)

    def get_robot_number(self, choice: RobotChoice) -> int:
        """Return the number of the robot that the node serves."""
        suffix = re.search(r"_([1-9]\d{0,3})$", self.namespace)
        return choice.robot or (int(suffix[1]) if suffix else 1)

    def create_clock(self) -> "WallClock":
        """Return the clock that `use_sim_time` selects."""
        from ethobot_core.ros.clock import SimulatedClock, WallClock

        return SimulatedClock() if self.use_sim_time else WallClock()

    def require_wall_clock(self) -> None:
        """Raise `InputError` if `use_sim_time` is set, for a node that drives a device."""
        if self.use_sim_time:
            raise InputError("use_sim_time: a device runs in real time; expected false")

    def _get_unparsed_values(self) -> dict[str, Any]:
        return {
            key: from_parameter_value(key, value)
            for key, value in self.parameters.items()
            if _get_head(key) not in self._parsed_names
        }


def select_robot(graph: Graph, robot_number: int) -> str:
    """Return the name of a robot of `graph`, or raise `InputError` if there is no such number."""
    names = list(dict.fromkeys(command.channel.topic.split("/")[1] for command in graph.commands))
    if robot_number > len(names):
        raise InputError(f"robot: {robot_number} is not valid; the config has {', '.join(names)}")
    return names[robot_number - 1]


def _get_head(key: str) -> str:
    return key.partition(".")[0]
