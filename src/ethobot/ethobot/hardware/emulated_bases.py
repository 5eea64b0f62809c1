"""Emulated third-party bases, motion capture and sensor nodes around the built-in plant."""

import contextlib
import dataclasses
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.context import Context
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Float64

from ethobot.hardware.rig_validation import bind_drivers
from ethobot_core.bags import get_standard_typestore
from ethobot_core.config import Config
from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.graph import Channel
from ethobot_core.graph.simulation import warm_up_graph
from ethobot_core.messages import POSE
from ethobot_core.ros.channel_node import RELIABLE_QOS, ChannelNode, set_stamp
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.tf_type_support import get_tf_message_class
from ethobot_core.transforms import TF_STATIC_TOPIC, TF_TOPIC, TF_TYPE
from ethobot_core.types import Floats
from ethobot_drivers.calibration.curves import Calibration
from ethobot_drivers.emulation.mobile_base import EmulatedBase
from ethobot_drivers.rig.bindings import BaseBinding
from ethobot_drivers.rig.config import Rig, Source
from ethobot_drivers.rig.sources import is_direct, match_sources

CAPTURE_FRAME = "emulated_world"
_CAPTURE_ORIGIN = (1.0, -2.0, 0.0, math.pi / 2)
"""The pose of `CAPTURE_FRAME` in the arena, chosen so that an omitted transform shows."""
_STATIC_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class EmulatedBaseRig:
    """Stands in for the user's own nodes on a rig without boards. It is paused until a base moves.

    Command topics get the prefix /emulated, so that a timeout measured here is never stored for
    the real rig.
    """

    def __init__(
        self, experiment: Experiment[Any], config: Config, rig: Rig, directory: Path
    ) -> None:
        if rig.boards or rig.camera or rig.remote:
            raise InputError("bases: cannot be emulated with `boards`, `camera` or `remote`")
        self.rig_path = directory / "rig.yaml"
        self.bases: dict[str, EmulatedBase] = {}
        self.pose_frame = CAPTURE_FRAME
        """Fault injection: the frame in which motion capture claims to measure."""
        self.pose_latency_s = 0.0
        """Fault injection: the age of the poses' stamps."""
        self._experiment, self._config = experiment, experiment.add_shipped_model(config)
        self._graph = graph = experiment.graph(self._config)
        bases = {
            robot: dataclasses.replace(base, command=f"/emulated{base.command}")
            for robot, base in rig.bases.items()
        }
        self._rig = rig = dataclasses.replace(rig, bases=bases)
        rig_config = dataclasses.replace(config, rig=self.rig_path)
        bindings = bind_drivers(rig, rig_config, graph, Calibration())
        self._bindings = [binding for binding in bindings if isinstance(binding, BaseBinding)]
        self._lock, self._exit_stack = threading.Lock(), contextlib.ExitStack()
        self._publishers: dict[str, Callable[[Floats], None]] = {}
        directory.mkdir(parents=True, exist_ok=True)
        write_yaml(rig, self.rig_path)
        warm_up_graph(graph)
        self.reset(config.seed)

    def __enter__(self) -> Self:
        self._exit_stack.enter_context(BackgroundExecutor(self._create_nodes))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    @property
    def is_powered(self) -> bool:
        """Whether any base is driving."""
        return any(any(base.get_twist()) for base in self.bases.values())

    def reset(self, seed: int) -> None:
        """Reset the plant to the initial state of the trial with this `seed`."""
        plant = self._experiment.graph(dataclasses.replace(self._config, seed=seed)).plant.build()
        with self._lock:
            self._plant, self._is_moving = plant, False

    def _create_nodes(self, context: Context) -> Iterator[Any]:
        self._node = node = ChannelNode("/emulated_rig", {}, context)
        sources = dict.fromkeys(self._graph.required_sensors, Source())
        for binding in self._bindings:
            self.bases[binding.robot] = base = EmulatedBase(binding.robot, binding.base, context)
            yield from filter(None, (base, base.watchdog_node))
            if binding.odometry:
                sources[binding.odometry] = Source(topic=binding.base.odometry)
        self._tf_publisher = node.create_publisher(get_tf_message_class(), TF_TOPIC, RELIABLE_QOS)
        node.create_publisher(get_tf_message_class(), TF_STATIC_TOPIC, _STATIC_QOS).publish(
            _serialize_transform(_make_pose(self._rig.frame, _CAPTURE_ORIGIN, 0), CAPTURE_FRAME)
        )
        for channel, source in (sources | match_sources(self._rig, self._graph)).items():
            self._publishers[channel.topic] = self._create_publisher(channel, source)
        node.run_clock.create_timer(node, 1 / self._graph.rate_hz, self._run_tick)
        yield node

    def _create_publisher(self, channel: Channel, source: Source) -> Callable[[Floats], None]:
        topic = source.topic or channel.topic
        if channel.codec == POSE and not is_direct(channel, source):
            publisher = source.topic and self._node.create_publisher(
                PoseStamped, topic, RELIABLE_QOS
            )
            return functools.partial(self._publish_pose, source, publisher)
        if source.fields == ("data",):
            publisher = self._node.create_publisher(Float64, topic, RELIABLE_QOS)
            return lambda values: publisher.publish(Float64(data=values[0] / source.scale))
        if source.fields:
            raise InputError(f"{topic}: of `fields`, only [data] can be emulated")
        frame = self._rig.frame if channel.codec == POSE else channel.frame
        publish = self._node.create_channel_publisher(Channel(topic, channel.codec, frame))
        return lambda values: publish(values / source.scale)

    def _publish_pose(self, source: Source, publisher: Any, values: Floats) -> None:
        """Publish the pose of the marker in `CAPTURE_FRAME`. Positions are complex numbers."""
        x, y, z, yaw = values.tolist()
        origin_x, origin_y, _, origin_yaw = _CAPTURE_ORIGIN
        position = complex(x, y) + complex(*source.offset[:2]) * np.exp(1j * yaw)
        position = (position - complex(origin_x, origin_y)) * np.exp(-1j * origin_yaw)
        marker_pose = position.real, position.imag, z, yaw + source.offset[2] - origin_yaw
        stamp_ns = time.time_ns() - round(self.pose_latency_s * 1e9)
        message = _make_pose(self.pose_frame, marker_pose, stamp_ns)
        if source.frame:
            self._tf_publisher.publish(_serialize_transform(message, source.frame))
        else:
            publisher.publish(message)

    def _run_tick(self) -> None:
        twists = {b.motor_command: self.bases[b.robot].get_twist() for b in self._bindings}
        with self._lock:
            self._is_moving |= self.is_powered
            if self._is_moving:
                self._plant.advance([np.array(twists[c]) for c in self._graph.plant.inputs])
            outputs = self._plant.sense()
        for channel, values in zip(self._graph.plant.outputs, outputs, strict=True):
            if publish := self._publishers.get(channel.topic):
                publish(np.array(values, dtype=float))


def _make_pose(frame: str, values: tuple[float, ...], stamp_ns: int) -> PoseStamped:
    message = PoseStamped()
    message.header.frame_id = frame
    set_stamp(message.header.stamp, stamp_ns)
    POSE.encode(message, list(map(float, values)))
    return message


def _serialize_transform(pose: PoseStamped, child_frame: str) -> bytes:
    transform = SimpleNamespace(translation=pose.pose.position, rotation=pose.pose.orientation)
    stamped = SimpleNamespace(header=pose.header, child_frame_id=child_frame, transform=transform)
    message = SimpleNamespace(transforms=[stamped])
    return bytes(get_standard_typestore().serialize_cdr(message, TF_TYPE))
