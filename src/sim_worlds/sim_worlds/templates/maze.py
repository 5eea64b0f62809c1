"""The maze world: an elevated plus-maze, and a round robot with wall and floor sensors."""

import math
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ethobot_core.graph import Graph
from ethobot_core.graph.scene import Rectangle
from ethobot_core.messages import POSE
from sim_worlds import sdf
from sim_worlds.bridge_config import BrightnessCodec, RangesCodec, SensorCodec
from sim_worlds.template import ROBOT_MATERIAL, MotorLag, Template, TopicValues, make_tag_visual

_RAT = "rat"
_SCAN_ORDER = ("right", "front", "left", "back")
_BOARD_THICKNESS = 0.01
_ROBOT_MASS = 0.15
_WHEEL_RADIUS = 0.012
_SKID_RADIUS = 0.003
_LIDAR_HEIGHT = 0.035
_FLOOR_CAMERA_HEIGHT = 0.02
_PIXELS_PER_METRE = 4000
_WOOD_MATERIAL = sdf.make_material(0.55, 0.4, 0.28)
_ACCELERATION_LIMITS = {
    "min_linear_acceleration": -5.0,
    "max_linear_acceleration": 5.0,
    "min_angular_acceleration": -150.0,
    "max_angular_acceleration": 150.0,
}
"""Without these, a step in the commanded speed makes the wheels slip."""


class _OdometryPoseCodec(SensorCodec):
    ros_type = "nav_msgs/msg/Odometry"

    def decode(self, message: Any) -> Sequence[float]:
        return POSE.decode(message.pose)


class MazeTemplate(Template):
    """Simulates the robot's pose, odometry, four wall ranges and three floor reflectances.

    A four-ray lidar models the wall sensors, and a small downward camera the floor sensors.
    """

    def __init__(self, graph: Graph, seed: int) -> None:
        super().__init__(graph, seed)
        rig = self.values
        self.ground_height = -rig.maze_height
        self._half_span = rig.arm_width / 2 + rig.arm_length
        self._motor_lag = MotorLag(rig.motor_lag, 1 / self.rate_hz)
        self._odometry_pose: Sequence[float] | None = None
        self._spot_size_px = round(rig.floor_sensor_spot * _PIXELS_PER_METRE)
        self._spot_spacing_px = round(rig.floor_sensor_aside * _PIXELS_PER_METRE)
        walls = self._build_walls() if rig.has_walls else ()
        maze = sdf.make_static_model("maze", *self._build_platform(), *walls)
        self.models = [maze, self._build_robot()]
        extent = self._half_span + 0.03
        self.view = Rectangle(-extent, extent, -extent, extent)

    def sense(self, readings: TopicValues) -> TopicValues:
        rig, columns = self.values, readings[f"/{_RAT}/floor_view"]
        spot_starts = (index * self._spot_spacing_px for index in range(3))
        floor = [np.mean(columns[start : start + self._spot_size_px]) for start in spot_starts]
        ranges = np.subtract(readings[f"/{_RAT}/scan"], rig.radius)
        ranges = np.clip(self.rng.normal(ranges, rig.range_noise), 0, rig.wall_sensor_range)
        return {
            f"/{_RAT}/pose": readings[f"/model/{_RAT}/pose"],
            f"/{_RAT}/floor": self.rng.normal(floor, rig.floor_noise).tolist(),
            f"/{_RAT}/odom": self._compute_mean_twist(readings[f"/{_RAT}/odometry"]),
            **{f"/{_RAT}/range_{side}": [ranges[index]] for index, side in enumerate(_SCAN_ORDER)},
        }

    def drive(self, commands: TopicValues) -> TopicValues:
        return {f"/{_RAT}/wheels": self._motor_lag.filter_command(commands[f"/{_RAT}/cmd_vel"])}

    def _compute_mean_twist(self, odometry_pose: Sequence[float]) -> list[float]:
        """Average over the last tick, so that integrating the twist matches the encoders."""
        previous_x, previous_y, _, previous_yaw = self._odometry_pose or odometry_pose
        x, y, _, yaw = self._odometry_pose = odometry_pose
        rotation = math.remainder(yaw - previous_yaw, math.tau)
        heading = previous_yaw + rotation / 2
        distance = (x - previous_x) * math.cos(heading) + (y - previous_y) * math.sin(heading)
        return [distance * self.rate_hz, rotation * self.rate_hz]

    def _build_platform(self) -> Iterator[Element]:
        rig, half_span = self.values, self._half_span
        width, length, floor = rig.arm_width, rig.arm_length, _make_emissive_grey(rig.bare_floor)
        # Overlapping boards would give a wheel two contacts and double the solver's work.
        for name, y, size in (
            ("open_arms", 0, (2 * half_span, width)),
            ("north_arm", half_span - length / 2, (width, length)),
            ("south_arm", length / 2 - half_span, (width, length)),
        ):
            board, pose = sdf.make_box(*size, _BOARD_THICKNESS), (0, y, -_BOARD_THICKNESS / 2)
            yield from sdf.make_solid(name, board, floor, pose, sdf.MAX_FRICTION)
        for index, marker in enumerate(rig.markers):
            plane = sdf.make_plane(marker["size_x"], marker["size_y"])
            material = _make_emissive_grey(marker["reflectance"])
            yield sdf.make_visual(
                f"mark_{index}", plane, material, (marker["x"], marker["y"], 5e-5)
            )
        leg = sdf.make_box(0.03, 0.03, rig.maze_height - _BOARD_THICKNESS)
        leg_z = -(rig.maze_height + _BOARD_THICKNESS) / 2
        for index, (x, y) in enumerate(((1, 0), (0, 1), (-1, 0), (0, -1))):
            pose = (0.85 * x * half_span, 0.85 * y * half_span, leg_z)
            yield sdf.make_visual(f"leg_{index}", leg, _WOOD_MATERIAL, pose)

    def _build_walls(self) -> Iterator[Element]:
        rig, half_span, thickness = self.values, self._half_span, _BOARD_THICKNESS
        width, length, height = rig.arm_width, rig.arm_length, rig.wall_height
        for arm, sign in (("north", 1), ("south", -1)):
            side_x, side_y = (width + thickness) / 2, sign * (half_span - length / 2)
            for name, size, x, y in (
                ("east", (thickness, length), side_x, side_y),
                ("west", (thickness, length), -side_x, side_y),
                ("end", (width + 2 * thickness, thickness), 0, sign * (half_span + thickness / 2)),
            ):
                box, pose = sdf.make_box(*size, height), (x, y, height / 2)
                yield from sdf.make_solid(f"{arm}_{name}_wall", box, _WOOD_MATERIAL, pose)

    def _build_robot(self) -> Element:
        rig, wheels, parts = self.values, ("left", "right"), [self._build_chassis()]
        for wheel, sign, scale in zip(wheels, (1, -1), rig.wheel_sizes, strict=True):
            true_radius = scale * _WHEEL_RADIUS
            pose = (0, sign * rig.wheel_track / 2, true_radius)
            tyre = sdf.make_collision("tyre", sdf.make_sphere(true_radius), mu=1.2)
            parts.append(sdf.make_link(f"{wheel}_wheel", pose, 0.005, [1e-6] * 3, tyre))
            parts.append(sdf.make_joint(wheel, "revolute", _RAT, f"{wheel}_wheel", sdf.Y_AXIS))
        self.listen(f"/{_RAT}/odometry", _OdometryPoseCodec())
        drive = self.make_differential_drive(
            _RAT, wheels, rig.wheel_track, _WHEEL_RADIUS, **_ACCELERATION_LIMITS
        )
        x, y, yaw = rig.start
        parts += drive, self.make_pose_publisher(_RAT)
        return sdf.make_model(_RAT, *parts, pose=(x, y, 0, 0, 0, yaw))

    def _build_chassis(self) -> Element:
        body = self.bodies[_RAT]
        radius, height = self.values.radius, body.tag_height - 0.005
        cylinder = sdf.make_cylinder(radius, height)
        parts = [*sdf.make_solid("shell", cylinder, ROBOT_MATERIAL, (0, 0, 0.004 + height / 2))]
        # The robot rests on its wheels and the rear skid; the front skid clears the floor.
        for name, x, clearance in (("rear_skid", -0.8, 0.0), ("front_skid", 0.8, 2e-4)):
            pose = (x * radius, 0, _SKID_RADIUS + clearance)
            parts.append(sdf.make_collision(name, sdf.make_sphere(_SKID_RADIUS), pose))
        # The sensors are inside the shell, whose back faces are not rendered.
        parts += make_tag_visual(body), self._build_lidar(), self._build_floor_camera()
        inertia, centre = [_ROBOT_MASS * radius**2 / 2] * 3, (-0.004, 0, 0.008)
        return sdf.make_link(_RAT, sdf.ORIGIN, _ROBOT_MASS, inertia, *parts, centre=centre)

    def _build_lidar(self) -> Element:
        rig, topic = self.values, self.listen(f"/{_RAT}/scan", RangesCodec())
        rays = {"samples": len(_SCAN_ORDER), "min_angle": -math.pi / 2, "max_angle": math.pi}
        limits = {"min": rig.radius / 3, "max": rig.radius + 2 * rig.wall_sensor_range}
        lidar = {"scan": {"horizontal": rays}, "range": limits}
        pose = sdf.pad_pose((0, 0, _LIDAR_HEIGHT))
        return sdf.make_sensor("walls", "gpu_lidar", topic, self.rate_hz, pose=pose, lidar=lidar)

    def _build_floor_camera(self) -> Element:
        rig, topic = self.values, self.listen(f"/{_RAT}/floor_view", BrightnessCodec())
        width_px, z = 2 * self._spot_spacing_px + self._spot_size_px, _FLOOR_CAMERA_HEIGHT
        fov = 2 * math.atan(width_px / _PIXELS_PER_METRE / 2 / z)
        # The far plane clips the ground, so past an edge it reads black, like an infrared sensor.
        camera = sdf.make_mono_camera(width_px, self._spot_size_px, fov, z / 4, rig.maze_height / 2)
        pose = (rig.floor_sensor_ahead, 0, z, 0, math.pi / 2, 0)
        return sdf.make_sensor("floor", "camera", topic, self.rate_hz, pose=pose, camera=camera)


def _make_emissive_grey(reflectance: float) -> sdf.Fields:
    """Make a material that ignores scene lighting, as for a sensor with its own emitter."""
    return sdf.make_material(0, 0, 0) | {"emissive": (reflectance,) * 3 + (1,)}


TEMPLATE = MazeTemplate
