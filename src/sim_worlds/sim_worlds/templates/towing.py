"""The towing world: a bar on the floor, pulled by robots through ropes.

The physics engine supports only kinematic trees, so everything is one model rooted at the bar.
A rope is a chain of joints: the potentiometer, a prismatic joint with a tension-only spring, and a
swivel. Two more joints let the robot rest on both wheels and keep it upright without casters.
"""

import math
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ethobot_core.graph import Graph
from ethobot_core.graph.scene import Rectangle
from ethobot_core.messages import JointStateCodec
from sim_worlds import sdf
from sim_worlds.template import (
    ROBOT_MATERIAL,
    ROPE_MATERIAL,
    MotorLag,
    Template,
    TopicValues,
    make_tag_visual,
    make_tension_springs,
)

_LOAD = "load"
_ROBOT_JOINTS = ("potentiometer", "rope", "swivel", "left", "right")
_ROPE_HEIGHT = 0.02
_WHEEL_RADIUS = 0.02
_FOOT_RADIUS = 0.004
_VIEW_MARGIN = 0.4
_NO_SLIP_FRACTION = 0.6
"""The fraction of a tyre's traction that is available without slip."""
_MAX_SLIP_RATIO = 1.8
"""The slip speed at full traction, divided by the speed of the slowest robot."""


class TowingTemplate(Template):
    """Simulates the load's pose, and each robot's pose, rope force, rope angle and odometry."""

    def __init__(self, graph: Graph, seed: int) -> None:
        super().__init__(graph, seed)
        rig = self.values
        self._robots = robots = [name for name in self.bodies if name != _LOAD]
        self._motor_lags = {robot: MotorLag(rig.motor_lag, 1 / self.rate_hz) for robot in robots}
        self._potentiometer_angles = dict.fromkeys(robots, 0.0)
        self._team_speed = min(rig.max_speeds)
        reduced_mass = 1 / (1 / rig.robot_mass + len(robots) / rig.load_mass)
        self.longest_step = 0.7 * math.sqrt(reduced_mass / rig.rope_stiffness)
        damping = math.sqrt(rig.rope_stiffness * reduced_mass)
        ropes = [f"{robot}_rope" for robot in robots]
        springs = make_tension_springs(ropes, [0] * len(ropes), rig.rope_stiffness, damping)
        joints = tuple(f"{robot}_{joint}" for robot in robots for joint in _ROBOT_JOINTS)
        parts = [self._build_load()]
        for robot, offset, gain in zip(robots, rig.rope_offsets, rig.motor_gains, strict=True):
            parts += *self._build_rope(robot, offset), *self._build_robot(robot, offset, gain)
        parts += [
            sdf.make_system("JointTrajectoryController", *springs),
            self.make_pose_publisher(_LOAD),
            self.make_joint_publisher(_LOAD, JointStateCodec(joints, ("position", "velocity"))),
        ]
        self.models = [sdf.make_model(_LOAD, *parts, self_collide=True)]
        max_distance = max(rig.max_speeds) * max(rig.motor_gains) * self.duration
        x_max = min(max_distance, rig.distance or math.inf) + rig.rope_length + _VIEW_MARGIN
        y_max = rig.load_length / 2 + _VIEW_MARGIN
        self.view = Rectangle(-_VIEW_MARGIN, x_max, -y_max, y_max)

    def sense(self, readings: TopicValues) -> TopicValues:
        rig, load_pose = self.values, readings[f"/model/{_LOAD}/pose"]
        joint_states = np.reshape(readings[f"/{_LOAD}/joints"], (2, -1, len(_ROBOT_JOINTS)))
        positions, velocities = joint_states.tolist()
        noise = self.rng.normal(size=(len(self._robots), 3)).tolist()
        outputs = {f"/{_LOAD}/pose": load_pose}
        for index, robot in enumerate(self._robots):
            angle, stretch, swivel, _, _ = positions[index]
            *_, left, right = (_WHEEL_RADIUS * velocity for velocity in velocities[index])
            force_noise, angle_noise, speed_noise = noise[index]
            (tension,) = readings[f"/{robot}/rope"]
            force = 0.0
            if tension > rig.force_threshold:
                force = max(tension + rig.force_error * force_noise, 0.0)
                self._update_potentiometer(robot, angle, tension)
            measured_angle = self._potentiometer_angles[robot] + rig.angle_error * angle_noise
            speed = (left + right) / 2 + rig.speed_noise * speed_noise
            pose = self._compute_pose(load_pose, rig.rope_offsets[index], angle, stretch, swivel)
            outputs |= {
                f"/{robot}/pose": pose,
                f"/{robot}/rope_force": [force],
                f"/{robot}/rope_angle": [measured_angle],
                f"/{robot}/odom": [speed, (right - left) / (2 * rig.robot_radius)],
            }
        return outputs

    def drive(self, commands: TopicValues) -> TopicValues:
        return {
            f"/{robot}/wheels": motor_lag.filter_command(commands[f"/{robot}/cmd_vel"])
            for robot, motor_lag in self._motor_lags.items()
        }

    def _update_potentiometer(self, robot: str, rope_angle: float, tension: float) -> None:
        """Model static friction as a dead band that narrows with increasing tension."""
        dead_band = self.values.angle_friction / tension
        low, high = rope_angle - dead_band, rope_angle + dead_band
        self._potentiometer_angles[robot] = min(max(self._potentiometer_angles[robot], low), high)

    def _compute_pose(
        self, load_pose: Sequence[float], offset: float, angle: float, stretch: float, swivel: float
    ) -> list[float]:
        """Compute a robot's pose by forward kinematics from the load along the rope's joints."""
        rig, (x, y, _, yaw) = self.values, load_pose
        for dx, dy, rotation in (
            (rig.load_width / 2, offset, angle),
            (rig.rope_length + stretch, 0.0, swivel),
            (rig.hitch, 0.0, 0.0),
        ):
            cos, sin = math.cos(yaw), math.sin(yaw)
            x, y, yaw = x + dx * cos - dy * sin, y + dx * sin + dy * cos, yaw + rotation
        return [x, y, 0.0, math.remainder(yaw, math.tau)]

    def _build_load(self) -> Element:
        rig, body = self.values, self.bodies[_LOAD]
        width, length, mass = rig.load_width, rig.load_length, rig.load_mass
        height = body.tag_height - _FOOT_RADIUS - 0.001
        box, material = sdf.make_box(width, length, height), sdf.make_material(0.75, 0.55, 0.3)
        parts = [*sdf.make_solid("bar", box, material, (0, 0, _FOOT_RADIUS + height / 2))]
        # The engine applies friction per axis. A real bar that slides forward resists lateral
        # motion in proportion to the lateral speed, which slip along the second axis reproduces.
        friction = {"mu": rig.load_drag / (mass * self.gravity)}
        if rig.load_drag:
            friction |= {"fdir1": sdf.X_AXIS, "slip2": 4 * self._team_speed / rig.load_drag}
        # With this spacing, four feet have the same second moment as the bar's whole underside.
        foot = sdf.make_sphere(_FOOT_RADIUS)
        for index, (x, y) in enumerate(((1, 1), (1, -1), (-1, 1), (-1, -1))):
            pose = (x * width / 2, y * length / math.sqrt(12), _FOOT_RADIUS)
            parts.append(sdf.make_collision(f"foot_{index}", foot, pose, **friction))
        parts.append(make_tag_visual(body))
        inertia = [mass * squared / 12 for squared in (length**2, width**2, length**2 + width**2)]
        return sdf.make_link(_LOAD, sdf.ORIGIN, mass, inertia, *parts, centre=(0, 0, _ROPE_HEIGHT))

    def _build_rope(self, robot: str, offset: float) -> Iterator[Element]:
        rig, parent = self.values, _LOAD
        load_end = (rig.load_width / 2, offset, _ROPE_HEIGHT)
        robot_end = (rig.load_width / 2 + rig.rope_length, offset, _ROPE_HEIGHT)
        cylinder = sdf.make_cylinder(0.002, rig.rope_length)
        visual_pose = (rig.rope_length / 2, 0, 0, 0, math.pi / 2, 0)
        visual = sdf.make_visual("rope", cylinder, ROPE_MATERIAL, visual_pose)
        for name, joint_type, axis, pose, parts in (
            ("potentiometer", "revolute", sdf.Z_AXIS, load_end, [visual]),
            ("rope", "prismatic", sdf.X_AXIS, robot_end, []),
            ("swivel", "revolute", sdf.Z_AXIS, robot_end, []),
            ("rise", "prismatic", sdf.Z_AXIS, robot_end, []),
        ):
            child = f"{robot}_{name}_link"
            yield sdf.make_dummy_link(child, pose, min(rig.robot_mass, rig.load_mass), *parts)
            joint = sdf.make_joint(f"{robot}_{name}", joint_type, parent, child, axis)
            yield self.add_tension_sensor(joint, f"/{robot}/rope") if name == "rope" else joint
            parent = child

    def _build_robot(self, robot: str, offset: float, motor_gain: float) -> Iterator[Element]:
        rig, body = self.values, self.bodies[robot]
        mass, radius, height = rig.robot_mass, rig.robot_radius, body.tag_height - 0.006
        x = rig.load_width / 2 + rig.rope_length + rig.hitch
        chassis_pose = (0, 0, 0.005 + height / 2 - _ROPE_HEIGHT)
        chassis = sdf.make_solid(
            "shell", sdf.make_cylinder(radius, height), ROBOT_MATERIAL, chassis_pose
        )
        inertia = [mass * radius**2 / divisor for divisor in (3, 3, 2)]
        tag = make_tag_visual(body, _ROPE_HEIGHT)
        yield sdf.make_link(robot, (x, offset, _ROPE_HEIGHT), 0.9 * mass, inertia, *chassis, tag)
        yield sdf.make_joint(f"{robot}_roll", "revolute", f"{robot}_rise_link", robot, sdf.X_AXIS)
        wheels = [f"{robot}_left", f"{robot}_right"]
        for wheel, y in zip(wheels, (offset + radius, offset - radius), strict=True):
            # The motor gain is modelled as an error in the wheel radius.
            yield self._build_wheel(f"{wheel}_wheel", x, y, motor_gain * _WHEEL_RADIUS)
            yield sdf.make_joint(wheel, "revolute", robot, f"{wheel}_wheel", sdf.Y_AXIS)
        yield self.make_differential_drive(robot, wheels, 2 * radius, _WHEEL_RADIUS)

    def _build_wheel(self, name: str, x: float, y: float, radius: float) -> Element:
        """Split the load over two contacts: one with static friction, one with viscous slip."""
        rig, slip_fraction = self.values, 1 - _NO_SLIP_FRACTION
        slip_force = slip_fraction * rig.traction * rig.robot_mass * self.gravity / 2
        slip = dict.fromkeys(("slip1", "slip2"), _MAX_SLIP_RATIO * self._team_speed / slip_force)
        sphere, mass = sdf.make_sphere(radius), 0.05 * rig.robot_mass
        tyre, black = sdf.make_cylinder(radius, 0.01), sdf.make_material(0.08, 0.08, 0.08)
        parts = (
            sdf.make_collision("firm", sphere, mu=2 * _NO_SLIP_FRACTION * rig.traction),
            sdf.make_collision("soft", sphere, mu=2 * slip_fraction * rig.traction, **slip),
            sdf.make_visual("tyre", tyre, black, (0, 0, 0, math.pi / 2, 0, 0)),
        )
        return sdf.make_link(name, (x, y, radius), mass, [mass * radius**2 / 2] * 3, *parts)


TEMPLATE = TowingTemplate
