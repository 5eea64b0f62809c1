"""The state of the towing plant, with the quotients that the solver would otherwise repeat."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ethobot_core.kernels.rng import PLANT_STREAM, RngState, draw_normal_pair, make_rng
from ethobot_core.kernels.structured_arrays import as_record, as_records, make_zeros_field
from ethobot_core.types import Floats
from towing_ctrl import rig
from towing_ctrl.config import RATE_HZ, PlantSettings, TowingConfig
from towing_ctrl.rig import HITCH_OFFSET, LOAD_WIDTH, ROBOT_RADIUS

_MAX_STIFFNESS_RATIO = 100.0
"""The largest dt² Σk / m of the load at which the solver converges. It is 10 by default."""
# Gauss-Lobatto quadrature integrates uniform friction along the bar with few points.
_FLOOR_NODES = np.array([-1, -0.765055, -0.285232, 0.285232, 0.765055, 1])
_FLOOR_WEIGHTS = np.array([1 / 30, 0.189237, 0.277429, 0.277429, 0.189237, 1 / 30])
FLOOR_POINT_COUNT = len(_FLOOR_NODES)


@dataclass
class Response:
    """A body's velocity change per unit impulse of a link."""

    vx: float = 0.0
    vy: float = 0.0
    yaw_rate: float = 0.0


@dataclass
class Link:
    """A one-sided spring between load and robot, along the unit vector (x, y): rope or contact."""

    stretch: float = 0.0
    x: float = 0.0
    y: float = 0.0
    robot_arm: float = 0.0
    load_arm: float = 0.0
    compliance: float = 0.0
    mass: float = 0.0
    impulse: float = 0.0
    bias: float = 0.0
    """The stretch over the time step, in m/s."""
    robot_response: Response = field(default_factory=Response)
    load_response: Response = field(default_factory=Response)


@dataclass
class Robot:
    """One robot's state, with its rope and the impulses of the previous step."""

    x: float
    y: float
    offset: float
    gain: float
    mass: float
    inertia: float
    droop: float
    traction_force: float
    inverse_mass: float
    yaw: float = 0.0
    vx: float = 0.0
    vy: float = 0.0
    yaw_rate: float = 0.0
    cos: float = 1.0
    sin: float = 0.0
    motor_speed: float = 0.0
    """The wheels' speed without load, in m/s."""
    motor_turn_rate: float = 0.0
    forward_impulse: float = 0.0
    side_impulse: float = 0.0
    turn_impulse: float = 0.0
    creep_gain: float = 0.0
    """The time step over the traction limit's impulse, in 1/N."""
    rope: Link = field(default_factory=Link)
    contact: Link = field(default_factory=Link)
    tension: float = 0.0
    wheel_speed: float = 0.0
    pot_angle: float = 0.0


@dataclass
class Load:
    """The bar's state. At yaw 0 it lies along y."""

    mass: float
    inertia: float
    inverse_mass: float
    half_length: float
    floor_offsets: Floats
    floor_responses: Floats
    """The offsets over the inertia."""
    floor_masses: Floats
    floor_drags: Floats
    rng: RngState
    substep_count: int
    floor_impulses: Floats = make_zeros_field(FLOOR_POINT_COUNT, 2)
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0
    vx: float = 0.0
    vy: float = 0.0
    yaw_rate: float = 0.0
    cos: float = 1.0
    sin: float = 0.0


def make_initial_state(config: TowingConfig) -> tuple[Load, Sequence[Robot]]:
    """Create the load at the origin and the robots ahead of it, at rest with taut ropes."""
    plant, mass, length = (
        config.plant,
        rig.compute_load_mass(config),
        rig.compute_load_length(config.team_size),
    )
    rng = make_rng(config.seed, PLANT_STREAM)
    robots: Any = _make_robot(plant).repeat(config.team_size)
    robots["y"] = robots["offset"] = rig.compute_rope_offsets(config)
    errors = np.array([draw_normal_pair(rng)[0] for _ in range(config.team_size)])
    robots["gain"] = plant.motor_gain * (1 + plant.motor_spread * errors)
    inertia = mass * (length**2 + LOAD_WIDTH**2) / 12
    offsets = _FLOOR_NODES * length / 2
    stiffness_ratio = config.team_size * plant.rope_stiffness / mass / RATE_HZ**2
    load = Load(
        mass,
        inertia,
        1.0 / mass,
        length / 2,
        offsets,
        offsets / inertia,
        1.0 / (1.0 / mass + offsets * offsets / inertia),
        _FLOOR_WEIGHTS * rig.compute_load_drag(config),
        rng,
        math.ceil(math.sqrt(stiffness_ratio / _MAX_STIFFNESS_RATIO)),
    )
    return as_record(load), robots.view(np.recarray)


@functools.lru_cache(maxsize=16)
def _make_robot(plant: PlantSettings) -> NDArray[Any]:
    """Return an array of one robot. Cached, because converting nested dataclasses is slow."""
    robot = Robot(
        x=LOAD_WIDTH / 2 + plant.rope_length + HITCH_OFFSET,
        y=0.0,
        offset=0.0,
        gain=plant.motor_gain,
        mass=plant.robot_mass,
        inertia=plant.robot_mass * ROBOT_RADIUS**2 / 2,
        droop=plant.motor_droop,
        traction_force=plant.traction * plant.robot_mass * rig.GRAVITY,
        inverse_mass=1.0 / plant.robot_mass,
    )
    return np.asarray(as_records([robot]))
