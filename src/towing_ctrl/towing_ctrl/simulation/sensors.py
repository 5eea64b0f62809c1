"""A robot's sensors: a force-sensitive resistor, a potentiometer on the load, and encoders."""

import math
from typing import NamedTuple

from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.rng import draw_normal_pair
from towing_ctrl.config import PlantSettings
from towing_ctrl.simulation.state import Load, Robot

FULL_SCALE_COUNTS = 1023.0
POT_CENTRE_COUNTS = 775.0
"""The potentiometer's counts when the rope is square to the load."""
COUNTS_PER_RADIAN = FULL_SCALE_COUNTS / math.radians(270)


class Observation(NamedTuple):
    """The sensor values that a controller receives."""

    force: float
    """The tension in its rope, in N."""
    angle: float
    """Its rope's angle from square to the load, in rad. It falls as the load's yaw rises."""
    speed: float
    """Its wheels' speed, in m/s."""


@inline_kernel
def read_sensors(
    plant: PlantSettings, load: Load, robot: Robot
) -> tuple[Observation, float, float]:
    """Return a robot's observation, and its raw force and potentiometer counts."""
    force_error, angle_error = draw_normal_pair(load.rng)
    force_counts = 0.0
    if robot.tension > plant.force_threshold:
        # The resistor's conductance rises with the force, and it sits in a voltage divider.
        ideal_counts = FULL_SCALE_COUNTS * robot.tension / (robot.tension + plant.force_half_scale)
        force_counts = _quantize_counts(
            ideal_counts + plant.force_noise * force_error, FULL_SCALE_COUNTS - 1
        )
    _update_potentiometer(plant, load, robot)
    pot_counts = _quantize_counts(
        POT_CENTRE_COUNTS + COUNTS_PER_RADIAN * robot.pot_angle + plant.angle_noise * angle_error,
        FULL_SCALE_COUNTS,
    )
    observation = Observation(
        plant.force_half_scale * force_counts / (FULL_SCALE_COUNTS - force_counts),
        (pot_counts - POT_CENTRE_COUNTS) / COUNTS_PER_RADIAN,
        robot.wheel_speed + plant.speed_noise * draw_normal_pair(load.rng)[0],
    )
    return observation, force_counts, pot_counts


@inline_kernel
def _update_potentiometer(plant: PlantSettings, load: Load, robot: Robot) -> None:
    """Model stiction: the arm follows a taut rope with a deadband, and ignores a slack rope."""
    if robot.tension > 0.0:
        rope = robot.rope
        angle = math.atan2(
            rope.x * load.sin - rope.y * load.cos, -rope.x * load.cos - rope.y * load.sin
        )
        deadband = plant.angle_friction / robot.tension
        robot.pot_angle = min(max(robot.pot_angle, angle - deadband), angle + deadband)


@inline_kernel
def _quantize_counts(counts: float, max_counts: float) -> float:
    return min(max(float(math.floor(counts + 0.5)), 0.0), max_counts)
