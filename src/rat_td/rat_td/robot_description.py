"""The robot's dimensions and joint limits, read from its URDF, and its forward kinematics."""

import functools
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ethobot_core.graph.scene import Frame
from ethobot_core.kernels.jit import kernel
from ethobot_core.messages import YAW, X, Y, Z
from ethobot_core.types import Floats

Vector = tuple[float, float, float]

URDF = Path(__file__).with_name("rat.urdf")
URDF_TEXT = URDF.read_text(encoding="utf-8")
JOINTS = ("j1", "j2", "j3", "j4", "j5", "j6", "j7", "forelimb")
JOINT_COUNT = len(JOINTS)
J1, J2, J3, J4, J5, J6, J7, FORELIMB = range(JOINT_COUNT)
WHEELS = ("wheel_left", "wheel_right")
KEYPOINTS = ("tail", "centre", "neck", "head")
TAIL, CENTRE, NECK, HEAD = range(len(KEYPOINTS))
POSE_SIZE = 4

MAX_SPEED = 0.6  # m/s
MAX_TURN_RATE = 5.0  # rad/s

_JOINT_ELEMENTS = {joint.get("name"): joint for joint in ElementTree.parse(URDF).iter("joint")}


def _read_attribute(joint: str, tag: str, attribute: str = "xyz") -> Floats:
    element = _JOINT_ELEMENTS[joint].find(tag)
    assert element is not None
    return np.array(element.attrib[attribute].split(), dtype=np.float64)


def _read_limits(attribute: str, joints: tuple[str, ...] = JOINTS) -> Floats:
    return np.concatenate([_read_attribute(joint, "limit", attribute) for joint in joints])


LOWER_LIMITS, UPPER_LIMITS, MAX_TORQUES = map(_read_limits, ("lower", "upper", "effort"))
_LIMIT_MARGIN = 0.1  # rad; lets the torso deflect under contact without reaching a joint limit
MIN_SETPOINTS, MAX_SETPOINTS = LOWER_LIMITS + _LIMIT_MARGIN, UPPER_LIMITS - _LIMIT_MARGIN
MAX_WHEEL_TORQUE = float(_read_limits("effort", WHEELS)[0])
HALF_TRACK, WHEEL_RADIUS = map(float, _read_attribute(WHEELS[0], "origin")[[Y, Z]])
TAG_OFFSET, _, TAG_HEIGHT = map(float, _read_attribute("tag_mount", "origin"))

_ORIGINS = np.array([_read_attribute(joint, "origin") for joint in JOINTS[:FORELIMB]])
_IS_YAW_JOINT = np.array([_read_attribute(joint, "axis")[Z] == 1 for joint in JOINTS[:FORELIMB]])
_MOUNTS = np.array([_read_attribute(f"{name}_point_mount", "origin") for name in KEYPOINTS])
_BASE = -1
_PARENT_JOINTS = np.array([_BASE, J3, J6, J7])  # by keypoint

REACH = float(_ORIGINS[:, X].sum() + _MOUNTS[HEAD, X])
"""Distance in m from the axle to the nose of the straight body; about the bounding radius."""
BODY_LENGTH = round(REACH - float(_MOUNTS[TAIL, X]), 6)

# First-order effect of J3 = J4 and of J6 on the bend at the centre and on the tail-to-head heading.
BEND_PER_BODY_YAW, BEND_PER_HEAD_YAW = 1.65, 0.47
HEADING_PER_BODY_YAW, HEADING_PER_HEAD_YAW = 1.12, 0.24


@functools.cache
def make_link_frames(robot: str, joint_topic: str) -> tuple[Frame, ...]:
    """Return a TF frame for each link. The wheels have no encoders, so their frames are fixed."""
    frames = []
    for name, joint in _JOINT_ELEMENTS.items():
        child, parent = (
            f"{robot}/{element.attrib['link']}"
            for tag in ("child", "parent")
            for element in joint.iter(tag)
        )
        frame = Frame(child, parent, tuple(_read_attribute(str(name), "origin").tolist()))
        if name in JOINTS:
            axis = tuple(_read_attribute(name, "axis").tolist())
            frame = frame._replace(axis=axis, joint_topic=joint_topic, joint=name)
        frames.append(frame)
    return tuple(frames)


@kernel
def compute_keypoints(pose: Floats, joints: Floats, keypoints: Floats) -> None:
    """Write each keypoint's x, y and z in m to `keypoints`, for a base pose and joint angles."""
    cos, sin = math.cos(pose[YAW]), math.sin(pose[YAW])
    origin = (pose[X], pose[Y], 0.0)
    forward, left, up = (cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0)
    index = 0
    for joint in range(_BASE, FORELIMB):
        if joint != _BASE:
            offset = _combine(_ORIGINS[joint, X], forward, _ORIGINS[joint, Z], up)
            origin = _combine(1.0, origin, 1.0, offset)
            cos, sin = math.cos(joints[joint]), math.sin(joints[joint])
            if _IS_YAW_JOINT[joint]:
                forward, left = (
                    _combine(cos, forward, sin, left),
                    _combine(cos, left, -sin, forward),
                )
            else:
                forward, up = _combine(cos, forward, sin, up), _combine(cos, up, -sin, forward)
        if _PARENT_JOINTS[index] == joint:
            offset = _combine(_MOUNTS[index, X], forward, _MOUNTS[index, Z], up)
            position = _combine(1.0, origin, 1.0, offset)
            keypoints[index, X], keypoints[index, Y], keypoints[index, Z] = position
            index += 1


@kernel
def compute_keypoint_tracks(poses: Floats, joints: Floats) -> Floats:
    """Return keypoints in m as [tick, keypoint, axis], for a pose and joint angles per tick."""
    keypoints = np.empty((len(poses), len(KEYPOINTS), 3))
    for tick in range(len(poses)):
        compute_keypoints(poses[tick], joints[tick], keypoints[tick])
    return keypoints


@kernel
def normalize_angle(angle: float) -> float:
    """Wrap an angle to [-pi, pi)."""
    # Core's wrap_angle rounds differently, which would change seeded trials.
    return (angle + math.pi) % math.tau - math.pi


@kernel
def _combine(a: float, u: Vector, b: float, v: Vector) -> Vector:
    """Return the linear combination a u + b v."""
    return a * u[X] + b * v[X], a * u[Y] + b * v[Y], a * u[Z] + b * v[Z]
