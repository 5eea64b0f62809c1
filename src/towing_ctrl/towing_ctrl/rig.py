"""The geometry of the towing rig, in m and kg."""

import numpy as np

from ethobot_core.graph.scene import Barrier, Body, Limit
from ethobot_core.graph.standard_channels import get_robot_name
from ethobot_core.types import Floats
from towing_ctrl.channels import LOAD, get_robot_channels
from towing_ctrl.config import TowingConfig

GRAVITY = 9.81
LOAD_WIDTH = 0.102
ROBOT_RADIUS = 0.065
HITCH_OFFSET = 0.06
"""The distance from a robot's centre back to where its rope is attached."""
MAX_TURN_RATE = 1.0
BARRIER = Barrier(stop_time=1.0, clearance=0.02, drag_time=0.3)

_STALL_FRACTION = 0.9
"""Above this fraction of the traction limit, the wheels slip by two thirds or more."""
_STALL_KEYS = "see plant.traction and plant.robot_mass"
_PAPER_LOAD_LENGTH = 0.762
_PAPER_LOAD_MASS = 0.5
_PAPER_TEAM_SIZE = 4
_OUTER_ROPE_OFFSETS = {1: 0.0, 2: 0.26, 3: 0.26, 4: 0.34}
_ROPE_SPACING = 2 * _OUTER_ROPE_OFFSETS[_PAPER_TEAM_SIZE] / (_PAPER_TEAM_SIZE - 1)


def make_bodies(config: TowingConfig) -> tuple[Body, ...]:
    """Describe the load, and then each robot."""
    bodies = [Body(LOAD, 0, size=(LOAD_WIDTH, compute_load_length(config.team_size)))]
    size = (2 * ROBOT_RADIUS, 2 * ROBOT_RADIUS)
    stall_force = _STALL_FRACTION * config.plant.traction * config.plant.robot_mass * GRAVITY
    for robot in range(1, config.team_size + 1):
        channels = get_robot_channels(robot)
        force, drive = channels.inputs.rope_force, channels.cmd_vel.topic
        stall = Limit(force.topic, force.codec.names[0], high=stall_force, description=_STALL_KEYS)
        bodies.append(Body(get_robot_name(robot), robot, size=size, drive=drive, stall=stall))
    return tuple(bodies)


def compute_divergence_speed(config: TowingConfig) -> float:
    """Return a speed in m/s that no body reaches by being towed, even if its rope rebounds."""
    return 3 * config.plant.motor_gain * max(config.max_speeds) + 0.1


def compute_load_length(team_size: int) -> float:
    """Return the length of the authors' bar, extended for teams of more than four."""
    return _PAPER_LOAD_LENGTH + _ROPE_SPACING * max(0, team_size - _PAPER_TEAM_SIZE)


def compute_load_mass(config: TowingConfig) -> float:
    """Return `load_mass`, or else the authors' mass, scaled up for teams of more than four."""
    return config.load_mass or _PAPER_LOAD_MASS * max(1.0, config.team_size / _PAPER_TEAM_SIZE)


def compute_load_drag(config: TowingConfig) -> float:
    """Return the total friction force on the sliding load, in N."""
    plant, relative_length = (
        config.plant,
        compute_load_length(config.team_size) / _PAPER_LOAD_LENGTH,
    )
    return plant.friction * compute_load_mass(config) * GRAVITY + plant.bar_drag * relative_length


def compute_rope_offsets(config: TowingConfig) -> Floats:
    """Return the y of each robot's attachment point in the load's frame."""
    count = config.team_size
    outer = _OUTER_ROPE_OFFSETS.get(count, _ROPE_SPACING * (count - 1) / 2)
    offsets = np.linspace(outer, -outer, count)
    if config.places == "random":
        np.random.default_rng(config.seed).shuffle(offsets)
    return offsets
