"""The cable world: an effector suspended between winches on elastic cables.

The physics engine supports kinematic trees but no closed loops. Each cable is therefore a chain of
joints from the effector to an anchor of very large mass: a swivel, a prismatic joint with a
tension-only spring, the spool, a screw joint from spool angle to wound length, and another swivel.
"""

import math
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from ethobot_core.graph import Graph
from ethobot_core.graph.scene import Rectangle
from sim_worlds import sdf
from sim_worlds.bridge_config import EffortsCodec
from sim_worlds.template import (
    ROBOT_MATERIAL,
    ROPE_MATERIAL,
    Template,
    TopicValues,
    make_tag_visual,
    make_tension_springs,
)

_EFFECTOR = "effector"
_WINCH_TOPIC = "/winches"
_ANCHOR_MASS = 1e10
_CABLE_HEIGHT = 0.025
_VIEW_MARGIN = 0.1


class CableTemplate(Template):
    """Simulates the effector's pose and each cable's tension."""

    gravity = 0.0
    """The effector slides on a frictionless table."""

    def __init__(self, graph: Graph, seed: int) -> None:
        super().__init__(graph, seed)
        rig = self.values
        robot_count = len(rig.anchors)
        self._robots = [f"robot_{number}" for number in range(1, robot_count + 1)]
        self._holding_torques = [tension * rig.spool_radius for tension in rig.tensions]
        reduced_mass = 1 / (robot_count / rig.mass + rig.spool_radius**2 / rig.inertia)
        self.longest_step = min(rig.step, 0.1 * math.sqrt(reduced_mass / rig.stiffness))
        parts = [self._build_effector()]
        for robot, anchor in zip(self._robots, rig.anchors, strict=True):
            parts += self._build_cable(robot, anchor)
        parts += self._build_winch_controller(), self.make_pose_publisher(_EFFECTOR)
        disc, green = sdf.make_cylinder(0.02, 0.001), sdf.make_material(0.1, 0.7, 0.25)
        self.models = [
            sdf.make_model(_EFFECTOR, *parts, pose=sdf.pad_pose((*rig.start, 0))),
            sdf.make_static_model(
                "target", sdf.make_visual("target", disc, green, (*rig.target, 0))
            ),
        ]
        (xs, ys), margin = zip(*rig.anchors, strict=True), _VIEW_MARGIN
        self.view = Rectangle(
            min(xs) - margin, max(xs) + margin, min(ys) - margin, max(ys) + margin
        )

    def sense(self, readings: TopicValues) -> TopicValues:
        tensions = {
            f"/{robot}/tension": [max(*readings[f"/{robot}/cable"], 0.0)] for robot in self._robots
        }
        return {f"/{_EFFECTOR}/pose": readings[f"/model/{_EFFECTOR}/pose"], **tensions}

    def drive(self, commands: TopicValues) -> TopicValues:
        # Back EMF is modelled as spool damping. The electrical time constant is under one step.
        torque_per_volt = self.values.torque_constant / self.values.resistance
        torques = [
            torque_per_volt * commands[f"/{robot}/voltage"][0] - holding_torque
            for robot, holding_torque in zip(self._robots, self._holding_torques, strict=True)
        ]
        return {_WINCH_TOPIC: torques}

    def _build_winch_controller(self) -> Element:
        cables = [f"{robot}_cable" for robot in self._robots]
        spools = tuple(f"{robot}_spool" for robot in self._robots)
        rest_positions = [-tension / self.values.stiffness for tension in self.values.tensions]
        # The offsets hold each cable's pretension until the first command arrives.
        offsets = [0] * len(cables) + self._holding_torques
        return sdf.make_system(
            "JointTrajectoryController",
            *make_tension_springs(cables, rest_positions, self.values.stiffness, 0.0),
            *sdf.make_repeated(joint_name=spools, velocity_cmd_offset=offsets),
            topic=self.command(_WINCH_TOPIC, EffortsCodec(spools)),
        )

    def _build_effector(self) -> Element:
        body, mass = self.bodies[_EFFECTOR], self.values.mass
        radius, height = 0.9 * body.tag_size, body.tag_height - 0.001
        cylinder, orange = sdf.make_cylinder(radius, height), sdf.make_material(0.9, 0.55, 0.1)
        parts = sdf.make_visual("puck", cylinder, orange, (0, 0, height / 2)), make_tag_visual(body)
        inertia, centre = [mass * radius**2 / 2] * 3, (0, 0, _CABLE_HEIGHT)
        return sdf.make_link(_EFFECTOR, sdf.ORIGIN, mass, inertia, *parts, centre=centre)

    def _build_cable(self, robot: str, anchor: Sequence[float]) -> Iterator[Element]:
        rig = self.values
        x, y = anchor[0] - rig.start[0], anchor[1] - rig.start[1]
        length, yaw = math.hypot(x, y), math.atan2(y, x)
        effector_pose, anchor_pose = (
            (0, 0, _CABLE_HEIGHT, 0, 0, yaw),
            (x, y, _CABLE_HEIGHT, 0, 0, yaw),
        )
        eye, end, drum, guide = (f"{robot}_{part}" for part in ("eye", "end", "drum", "guide"))

        def make_cable_visual(direction: int) -> Element:
            pose = (direction * length / 2, 0, 0, 0, math.pi / 2, 0)
            return sdf.make_visual("cable", sdf.make_cylinder(0.002, length), ROPE_MATERIAL, pose)

        winch_box = sdf.make_box(0.09, 0.07, 2 * _CABLE_HEIGHT - 0.002)
        winch = sdf.make_visual("winch", winch_box, ROBOT_MATERIAL)
        drum_inertia = rig.inertia, rig.inertia / 2, rig.inertia / 2
        yield sdf.make_dummy_link(eye, effector_pose, rig.mass, make_cable_visual(1))
        yield sdf.make_dummy_link(end, anchor_pose, rig.mass)
        yield sdf.make_link(drum, anchor_pose, 1e-4 * rig.mass, drum_inertia)
        yield sdf.make_dummy_link(guide, anchor_pose, rig.mass, make_cable_visual(-1))
        yield sdf.make_link(robot, anchor_pose, _ANCHOR_MASS, [_ANCHOR_MASS] * 3, winch)

        damping = rig.friction + rig.torque_constant * rig.back_emf / rig.resistance
        spool_axis = {"xyz": sdf.X_AXIS, "dynamics": {"damping": damping}}
        thread = {"screw_thread_pitch": math.tau * rig.spool_radius}
        cable_joint = sdf.make_joint(f"{robot}_cable", "prismatic", eye, end, sdf.X_AXIS)
        yield sdf.make_joint(f"{robot}_swivel", "revolute", _EFFECTOR, eye, sdf.Z_AXIS)
        yield self.add_tension_sensor(cable_joint, f"/{robot}/cable")
        yield sdf.make_joint(f"{robot}_spool", "revolute", end, drum, spool_axis)
        yield sdf.make_joint(f"{robot}_winding", "screw", drum, guide, sdf.X_AXIS, **thread)
        yield sdf.make_joint(f"{robot}_fairlead", "revolute", guide, robot, sdf.Z_AXIS)


TEMPLATE = CableTemplate
