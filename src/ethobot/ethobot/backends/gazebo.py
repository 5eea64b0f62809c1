"""The `gazebo` back end: a generated world in `gz sim`, a ROS bridge and an optional tracker.

rclpy is imported only inside a session, which selects the middleware first.
"""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ethobot.backends.base import Appendix, NodeExecutable, RealtimeBackend
from ethobot_core.bags import read_signals
from ethobot_core.config import Config
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.experiment.tracks import wrap_angle
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Section, Table
from ethobot_core.graph import Graph
from ethobot_core.output_directory import (
    BAG_DIRECTORY,
    INPUTS_DIRECTORY,
    WORLD_DIRECTORY,
    OutputDirectory,
)
from ethobot_core.processes import ChildProcess
from ethobot_core.ros.names import get_team_namespace
from ethobot_core.types import Row, Signal
from sim_worlds.camera import make_ground_truth_channel
from sim_worlds.installation import find_installation
from sim_worlds.server import start_gazebo
from sim_worlds.world import GazeboWorld
from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.config import Body, TrackerSetup, write_setup
from tag_tracker.transport import enable_large_image_transport


class GazeboBackend(RealtimeBackend):
    """Starts a server and a bridge for each trial, in the session's own Gazebo partition."""

    def __init__(self, experiment: Experiment[Any], config: Config) -> None:
        super().__init__(experiment, config)
        if config.gui and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise InputError("gui: there is no display; DISPLAY and WAYLAND_DISPLAY are unset")
        self._installation = find_installation()
        self._processes: list[ChildProcess] = []
        self._cleanup = contextlib.ExitStack()

    def list_nodes(self, graph: Graph) -> list[NodeExecutable]:
        nodes = [*super().list_nodes(graph), NodeExecutable("/gazebo", "sim_worlds", "gazebo_node")]
        if self.config.camera:
            nodes.append(NodeExecutable("/tag_tracker", "tag_tracker", "tracker_node"))
        return nodes

    def prepare_trial(self, config: Config, graph: Graph, directory: OutputDirectory) -> None:
        self._graph, self._world, self._processes = graph, GazeboWorld(config, graph), []
        world_path = (directory.path / WORLD_DIRECTORY).absolute()
        if config.camera:
            enable_large_image_transport()
            write_setup(self._create_tracker_setup(), directory.path / INPUTS_DIRECTORY)
        self._processes = start_gazebo(
            self._world, self._installation, world_path, get_team_namespace(), self._cleanup
        )

    def create_nodes(self, context: Any) -> Iterator[Any]:
        from sim_worlds.nodes.gazebo_adapter_node import GazeboAdapterNode

        has_ros_gz = self._installation.ros_gz_bridge is not None
        self._adapter = GazeboAdapterNode(self._world, self._graph, has_ros_gz, context)
        yield self._adapter
        if self._world.config.camera:
            from rclpy.logging import LoggingSeverity

            from tag_tracker.nodes.tracker_node import TrackerNode

            # The world waits for the poses of each frame, so no frame can become stale.
            setup = self._create_tracker_setup()
            tracker = TrackerNode(setup, context, max_wait=math.inf, publishes_tf=False)
            # Otherwise it warns of a disconnected camera while the world loads.
            tracker.get_logger().set_level(LoggingSeverity.ERROR)
            yield tracker

    def raise_if_failed(self) -> None:
        for process in self._processes:
            process.raise_if_exited()

    def get_wait_reason(self) -> str:
        return self._adapter.warm_up()

    def stop_trial(self) -> None:
        self._cleanup.close()

    def get_failure_details(self) -> list[str]:
        return [process.get_log_tail() for process in self._processes]

    def build_appendix(self, trial: Trial[Any], directory: OutputDirectory) -> Appendix:
        bridge = "ros_gz_bridge" if self._installation.ros_gz_bridge else "ethobot"
        summary: dict[str, Any] = {"gazebo": {"bridge": bridge, "step_s": self._world.step_size_s}}
        if not trial.config.camera:
            return Appendix(summary=summary)
        channels = {body: make_ground_truth_channel(body) for body in self._graph.bodies}
        by_topic = {channel.topic: channel for channel in channels.values()}
        truth = read_signals(directory.path / BAG_DIRECTORY, by_topic)
        rows = [
            {"body": body.name} | _compare_poses(trial.signals[body.topic], truth[channel.topic])
            for body, channel in channels.items()
            if body.topic in trial.signals and channel.topic in truth
        ]
        camera = self._world.camera
        caption = (
            f"The tracker's poses, from {camera.width} × {camera.height} images rendered at "
            f"{camera.rate_hz:g} Hz, against Gazebo's ground truth."
        )
        section = Section("Tracking", [Table(caption, rows, "tracking")])
        return Appendix([section], summary | {"tracking": rows})

    def _create_tracker_setup(self) -> TrackerSetup:
        camera = self._world.camera
        bodies = [
            Body(body.name, body.tag, body.tag_size, body.tag_height, (*body.tag_offset, 0.0))
            for body in self._graph.bodies
        ]
        intrinsics = Camera.from_field_of_view(camera.width, camera.height, camera.horizontal_fov)
        return TrackerSetup(intrinsics, CameraPose(camera.position), bodies)


def _compare_poses(tracked: Signal, truth: Signal) -> Row:
    """Compute the position and yaw errors of `tracked`, at the stamps that both signals have."""
    _, tracked_rows, truth_rows = np.intersect1d(tracked.time, truth.time, return_indices=True)
    dx, dy, _, yaw_error = (tracked.values[tracked_rows] - truth.values[truth_rows]).T
    distance = np.hypot(dx, dy)
    return {
        "poses": len(tracked_rows),
        "position_rms_m": math.sqrt(np.mean(distance**2)),
        "position_peak_m": float(distance.max()),
        "yaw_rms_rad": math.sqrt(np.mean(wrap_angle(yaw_error) ** 2)),
    }
