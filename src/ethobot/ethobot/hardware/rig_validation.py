"""Validate a rig file against an experiment, before anything is started."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from ethobot_core.config import Config
from ethobot_core.config.yaml_loader import prefix_errors
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.graph import Graph
from ethobot_core.graph.scene import Footprint, Rectangle
from ethobot_core.graph.standard_channels import make_pose_channel, parse_pose_topic
from ethobot_core.messages import POSE
from ethobot_drivers.calibration.curves import Calibration, read_calibration
from ethobot_drivers.rig.base_timeouts import require_stop_time
from ethobot_drivers.rig.bindings import BaseBinding, BoardBinding, DriverBinding, bind_rig
from ethobot_drivers.rig.config import Rig, read_rig
from ethobot_drivers.rig.sources import SourceBinding
from tag_tracker.calibration.camera_model import read_camera, read_camera_pose
from tag_tracker.config import Body, TrackerSetup, parse_bodies

STALE_AFTER_S = 0.18
"""Checked every 20 ms, so the guard stops within 200 ms, just before the drivers time out."""


class ValidatedRig(NamedTuple):
    """A rig that supplies every sensor and motor of a graph."""

    rig: Rig
    bindings: list[DriverBinding]
    tracker_setup: TrackerSetup | None
    """None if another node publishes the poses."""

    @property
    def bases(self) -> list[BaseBinding]:
        """The third-party bases that the graph uses."""
        return [binding for binding in self.bindings if isinstance(binding, BaseBinding)]

    @property
    def local_bindings(self) -> list[DriverBinding]:
        """The bindings whose nodes run on the main computer."""
        return [b for b in self.bindings if b.robot not in self.rig.remote or b in self.bases]

    def require_base_timeouts(self, rig_path: Path) -> None:
        """Raise `InputError` if a base has neither a watchdog nor a measured timeout."""
        for binding in self.bases:
            if not binding.is_monitor:
                require_stop_time(rig_path, binding.robot, binding.base)

    def adapt_graph(self, graph: Graph) -> Graph:
        """Add the rig's topics, arena and limits to `graph`. The guard watches every board."""
        boards = [binding for binding in self.bindings if isinstance(binding, BoardBinding)]
        sensors = graph.required_sensors
        supplied = (
            channel
            for binding in self.bindings
            for channel in binding.outputs
            if not channel.sporadic
        )
        outputs = tuple(dict.fromkeys((*sensors, *supplied)))
        unwatched = (board for board in boards if set(board.outputs).isdisjoint(sensors))
        limited = (binding for binding in self.bindings if not isinstance(binding, BaseBinding))
        radii = {binding.robot: binding.base.radius for binding in self.bases}
        bodies = tuple(
            dataclasses.replace(body, footprint=Footprint(radius))
            if (radius := radii.get(body.name))
            else body
            for body in graph.bodies
        )
        tracked_by_user = (
            parse_pose_topic(channel.topic)
            for binding in self.bindings
            if isinstance(binding, SourceBinding)
            for channel, source in binding.sources.items()
            if source.frame
        )
        return dataclasses.replace(
            graph,
            bodies=bodies,
            plant=dataclasses.replace(graph.plant, outputs=outputs),
            watched=(*sensors, *(board.raw_channel for board in unwatched)),
            arena=get_arena(self.rig, graph),
            limits=(*graph.limits, *(limit for binding in limited for limit in binding.limits)),
            stale_after=STALE_AFTER_S,
            external_tf_bodies=frozenset((*radii, *filter(None, tracked_by_user))),
        )


def validate_rig(experiment: Experiment[Any], config: Config) -> ValidatedRig:
    """Read `config.rig` and its calibrations, and check them against the experiment's graph."""
    rig, graph = read_experiment_rig(experiment, config), experiment.graph(config)
    bindings = bind_drivers(rig, config, graph, read_calibration(rig.calibration))
    if rig.camera is None:
        return ValidatedRig(rig, bindings, None)
    for path, subcommand in ((rig.camera.calibration, "camera"), (rig.camera.pose, "arena")):
        if not path.exists():
            raise InputError(f"{path}: no such file; `ethobot calibrate {subcommand}` makes it")
    camera, pose = read_camera(rig.camera.calibration), read_camera_pose(rig.camera.pose)
    try:
        setup = TrackerSetup(camera, pose, select_tracked_bodies(rig, graph))
    except InputError as error:
        raise InputError(f"{config.rig}: {error}") from None
    return ValidatedRig(rig, bindings, setup)


def read_experiment_rig(experiment: Experiment[Any], config: Config) -> Rig:
    """Read `config.rig`, and raise `InputError` if it is for another experiment."""
    rig = read_rig(config.rig)
    if rig.experiment.casefold() != experiment.name:
        raise InputError(f"{config.rig}: this rig is for {rig.experiment}, not {experiment.name}")
    with prefix_errors(config.rig):
        parse_bodies(rig.bodies)
    return rig


def bind_drivers(
    rig: Rig, config: Config, graph: Graph, calibration: Calibration
) -> list[DriverBinding]:
    """Bind the rig's drivers to the channels of `graph`. Errors name `config.rig`."""
    try:
        if not get_arena(rig, graph) or not graph.bodies:
            raise InputError("`arena` must be given, as [[x_min, x_max, y_min, y_max]] in m")
        return bind_rig(rig, graph, calibration)
    except InputError as error:
        raise InputError(f"{config.rig}: {error}") from None


def get_arena(rig: Rig, graph: Graph) -> tuple[Rectangle, ...]:
    """Return the rig's arena if it has one, or else the experiment's."""
    return tuple(Rectangle(*bounds) for bounds in rig.arena) or graph.arena


def select_tracked_bodies(rig: Rig, graph: Graph) -> list[Body]:
    """Return the rig's tagged bodies whose poses `graph` uses, including any live animal."""
    bodies = {make_pose_channel(body.name).topic: body for body in parse_bodies(rig.bodies)}
    sourced = {f"/{name}" for name in rig.sources}
    for channel in graph.required_sensors:
        if channel.codec == POSE and channel.topic not in {*bodies, *sourced}:
            name = channel.topic.split("/")[1]
            raise InputError(f"bodies.{name} must be given, with its tag's id, size and height")
    computed = {channel.topic for spec in graph.controllers for channel in spec.outputs}
    tracked = graph.channels.keys() - computed - sourced
    return [body for topic, body in bodies.items() if topic in tracked]
