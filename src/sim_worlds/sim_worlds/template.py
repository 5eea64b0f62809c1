"""The base class of world templates, and model parts that several templates share."""

import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from xml.etree.ElementTree import Element

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.graph import Channel, Graph
from ethobot_core.graph.scene import Body, Rectangle
from ethobot_core.messages import FORCE, POSE, JointStateCodec, MessageCodec
from sim_worlds import sdf
from sim_worlds.bridge_config import UNSTAMPED_TWIST

TopicValues = Mapping[str, Sequence[float]]

ROBOT_MATERIAL = sdf.make_material(0.15, 0.35, 0.75)
ROPE_MATERIAL = sdf.make_material(0.9, 0.2, 0.15)
_TAG_IMAGE_SCALE = 1.25
"""The side of a tag's image, including the white border, divided by that of its black square."""


class Template(ABC):
    """The world of one trial. A subclass's constructor sets `models` and `view` from `values`."""

    view: Rectangle
    """The area that the overhead camera must cover."""
    longest_step = 0.01
    """The maximum physics step in s."""
    gravity = 9.81
    ground_height = 0.0

    def __init__(self, graph: Graph, seed: int) -> None:
        assert graph.world is not None
        self.values = SimpleNamespace(**graph.world.values)
        self.bodies = {body.name: body for body in graph.bodies}
        self.rate_hz, self.duration = graph.rate_hz, graph.duration
        self.rng = np.random.default_rng(seed)
        self.models: list[Element] = []
        self.files: dict[str, str] = {}
        """The content of text files that the models refer to, by file name."""
        self.sensors: list[Channel] = []
        self.motors: list[Channel] = []

    @abstractmethod
    def sense(self, readings: TopicValues) -> TopicValues:
        """Convert one tick of Gazebo's sensor values to the experiment's.

        Args:
            readings: The values of each topic that was declared with `listen`.

        Returns:
            The values of the experiment's sensor and pose topics, in SI units.
        """

    @abstractmethod
    def drive(self, commands: TopicValues) -> TopicValues:
        """Convert the experiment's commands to Gazebo's for the next tick.

        Args:
            commands: The guard's output on each command topic, in SI units.

        Returns:
            The values of each topic that was declared with `command`.
        """

    def listen(self, topic: str, codec: MessageCodec) -> str:
        """Declare a Gazebo `topic` that publishes every tick, decoded by `codec`, and return it."""
        self.sensors.append(Channel(topic, codec))
        return topic

    def command(self, topic: str, codec: MessageCodec) -> str:
        """Declare a Gazebo `topic` that takes commands, encoded by `codec`, and return it."""
        self.motors.append(Channel(topic, codec))
        return topic

    def make_pose_publisher(self, model: str) -> Element:
        """Declare `/model/MODEL/pose`, and make the system that publishes it."""
        self.listen(f"/model/{model}/pose", POSE)
        return sdf.make_system(
            "PosePublisher",
            publish_link_pose=False,
            publish_model_pose=True,
            publish_nested_model_pose=True,
            update_frequency=self.rate_hz,
        )

    def make_joint_publisher(self, model: str, codec: JointStateCodec) -> Element:
        """Declare `/MODEL/joints`, and make the system that publishes it."""
        topic = self.listen(f"/{model}/joints", codec)
        names = sdf.make_repeated(joint_name=codec.joints)
        return sdf.make_system("JointStatePublisher", *names, topic=topic, update_rate=self.rate_hz)

    def add_tension_sensor(self, joint: Element, topic: str) -> Element:
        """Add a sensor of the force along x to `joint`, declare `topic`, and return `joint`."""
        fields = {"force_torque": {"frame": "child", "measure_direction": "child_to_parent"}}
        self.listen(topic, FORCE)
        joint.append(sdf.make_sensor("gauge", "force_torque", topic, self.rate_hz, **fields))
        return joint

    def make_differential_drive(
        self, robot: str, wheels: Sequence[str], track: float, radius: float, **limits: float
    ) -> Element:
        """Declare `/ROBOT/wheels`, and make a drive for it that publishes `/ROBOT/odometry`."""
        return sdf.make_system(
            "DiffDrive",
            left_joint=wheels[0],
            right_joint=wheels[1],
            wheel_separation=track,
            wheel_radius=radius,
            topic=self.command(f"/{robot}/wheels", UNSTAMPED_TWIST),
            odom_topic=f"/{robot}/odometry",
            odom_publish_frequency=self.rate_hz,
            **limits,
        )


class MotorLag:
    """The first-order response of a robot's speed loop, which `DiffDrive` does not model."""

    def __init__(self, time_constant_s: float, period_s: float) -> None:
        self._decay = math.exp(-period_s / time_constant_s)
        self._mean_decay = (1 - self._decay) * time_constant_s / period_s
        self._twist = np.zeros(2)

    def filter_command(self, command: Sequence[float]) -> list[float]:
        """Advance one period, and return its mean speed (m/s) and turn rate (rad/s)."""
        error = self._twist - command
        self._twist = command + error * self._decay
        return list(command + error * self._mean_decay)


def get_tag_file_name(body: Body) -> str:
    return f"tag_{body.tag}.png"


def make_tag_visual(body: Body, link_height: float = 0.0) -> Element:
    """Make the AprilTag of `body`, for a link `link_height` m above the body's origin."""
    side = _TAG_IMAGE_SCALE * body.tag_size
    texture = {"metal": {"albedo_map": get_tag_file_name(body), "metalness": 0, "roughness": 1}}
    material = sdf.make_material(1, 1, 1) | {"pbr": texture}
    pose = (*body.tag_offset, body.tag_height - link_height)
    return sdf.make_visual("tag", sdf.make_plane(side, side), material, pose)


def make_tension_springs(
    joints: Sequence[str], rest_positions: Sequence[float], stiffness: float, damping: float
) -> list[Element]:
    """Make `JointTrajectoryController` settings for springs that pull but never push.

    A joint's built-in spring also pushes, so a rope could not go slack.
    """
    return sdf.make_repeated(
        joint_name=joints,
        initial_position=rest_positions,
        position_p_gain=[stiffness] * len(joints),
        position_d_gain=[damping] * len(joints),
        position_cmd_min=[-1e9] * len(joints),
        position_cmd_max=[0] * len(joints),
    )


def load_template(graph: Graph, seed: int) -> Template:
    """Instantiate the graph's template: a built-in name, or a module path with a `TEMPLATE`."""
    if graph.world is None or not graph.bodies:
        raise InputError("backend: this experiment declares no Gazebo world; use `fast`")
    name = graph.world.template
    module = importlib.import_module(name if "." in name else f"sim_worlds.templates.{name}")
    template: Template = module.TEMPLATE(graph, seed)
    return template
