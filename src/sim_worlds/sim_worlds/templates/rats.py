"""The rats world: a walled arena with one or two articulated robots from the experiment's URDF."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ethobot_core.graph import Graph
from ethobot_core.graph.scene import Rectangle
from ethobot_core.messages import JointStateCodec
from sim_worlds import sdf
from sim_worlds.bridge_config import FLOAT64
from sim_worlds.template import Template, TopicValues, make_tag_visual

_URDF_FILE = "rat.urdf"
_WALL_THICKNESS = 0.02
_WALL_MATERIAL = sdf.make_material(0.3, 0.42, 0.55)
_MAST_MATERIAL = sdf.make_material(0.1, 0.1, 0.1)


class RatsTemplate(Template):
    """Simulates each rat's pose and joint angles. The joints are torque-limited servos."""

    longest_step = 0.005

    def __init__(self, graph: Graph, seed: int) -> None:
        super().__init__(graph, seed)
        rig = self.values
        self.files[_URDF_FILE] = _read_urdf_with_friction(Path(rig.urdf), rig.wheels)
        self._joint_angles: dict[str, Sequence[float]] = {}
        self._servo_gain_per_s = (1 - math.exp(-1 / (self.rate_hz * rig.servo_lag))) * self.rate_hz
        rats = map(self._build_rat, self.bodies, rig.starts)
        self.models = [sdf.make_static_model("arena", *self._build_walls()), *rats]
        x, y = (side / 2 + _WALL_THICKNESS for side in rig.arena)
        self.view = Rectangle(-x, x, -y, y)

    def sense(self, readings: TopicValues) -> TopicValues:
        self._joint_angles = {rat: readings[f"/{rat}/joints"] for rat in self.bodies}
        poses = {f"/{rat}/pose": readings[f"/model/{rat}/pose"] for rat in self.bodies}
        return poses | {f"/{rat}/joint_states": self._joint_angles[rat] for rat in self.bodies}

    def drive(self, commands: TopicValues) -> TopicValues:
        velocities = {f"/{rat}/wheels": commands[f"/{rat}/cmd_vel"] for rat in self.bodies}
        for rat, angles in self._joint_angles.items():
            targets = commands[f"/{rat}/joint_command"]
            for joint, angle, target in zip(self.values.joints, angles, targets, strict=True):
                velocities[f"/{rat}/{joint}"] = [self._servo_gain_per_s * (target - angle)]
        return velocities

    def _build_walls(self) -> Iterator[Element]:
        (length, width), height = self.values.arena, self.values.wall_height
        x, y = (length + _WALL_THICKNESS) / 2, (width + _WALL_THICKNESS) / 2
        for name, size, centre in (
            ("east", (_WALL_THICKNESS, width), (x, 0)),
            ("west", (_WALL_THICKNESS, width), (-x, 0)),
            ("north", (length + 2 * _WALL_THICKNESS, _WALL_THICKNESS), (0, y)),
            ("south", (length + 2 * _WALL_THICKNESS, _WALL_THICKNESS), (0, -y)),
        ):
            box = sdf.make_box(*size, height)
            yield from sdf.make_solid(name, box, _WALL_MATERIAL, (*centre, height / 2))

    def _build_rat(self, name: str, start_pose: Sequence[float]) -> Element:
        rig, body, (x, y, _, yaw) = self.values, self.bodies[name], start_pose
        rod = sdf.make_cylinder(0.002, body.tag_height * 0.59)
        mast = sdf.make_visual(
            "mast", rod, _MAST_MATERIAL, (*body.tag_offset, body.tag_height * 0.7)
        )
        servos = []
        for joint in rig.joints:
            topic = self.command(f"/{name}/{joint}", FLOAT64)
            servos.append(sdf.make_system("JointController", joint_name=joint, topic=topic))
        return sdf.make_model(
            name,
            sdf.make_element("include", {"merge": "true"}, uri=_URDF_FILE),
            sdf.make_dummy_link("tag_plate", sdf.ORIGIN, 1.0, make_tag_visual(body), mast),
            sdf.make_joint("tag_bolt", "fixed", "base_link", "tag_plate", sdf.Z_AXIS),
            *servos,
            self.make_differential_drive(name, rig.wheels, rig.track, rig.wheel_radius),
            self.make_pose_publisher(name),
            self.make_joint_publisher(name, JointStateCodec(tuple(rig.joints))),
            pose=(x, y, 0, 0, 0, yaw),
        )


def _read_urdf_with_friction(path: Path, wheel_joints: Sequence[str]) -> str:
    """Add Gazebo's friction extension to a URDF: mu is 1 for wheels and 0 for other links."""
    robot = ElementTree.parse(path).getroot()
    wheel_links = {
        child.get("link")
        for joint in wheel_joints
        for child in robot.findall(f"joint[@name='{joint}']/child")
    }
    for link in robot.findall("link[collision]"):
        mu = 1.0 if link.get("name") in wheel_links else 0.0
        robot.append(sdf.make_element("gazebo", {"reference": link.attrib["name"]}, mu1=mu, mu2=mu))
    return ElementTree.tostring(robot, "unicode")


TEMPLATE = RatsTemplate
