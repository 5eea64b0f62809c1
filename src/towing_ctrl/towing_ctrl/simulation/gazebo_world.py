"""The parameters of the towing world in Gazebo."""

from ethobot_core.config import to_builtins
from ethobot_core.graph.scene import World
from towing_ctrl import rig
from towing_ctrl.config import TowingConfig
from towing_ctrl.simulation.sensors import COUNTS_PER_RADIAN, FULL_SCALE_COUNTS
from towing_ctrl.simulation.state import make_initial_state


def make_gazebo_world(config: TowingConfig) -> World:
    """Describe one trial's world, with the same robots and start poses as on `fast`."""
    plant = config.plant
    _, robots = make_initial_state(config)
    values = {
        "max_speeds": list(config.max_speeds),
        "distance": config.distance,
        "rope_offsets": rig.compute_rope_offsets(config).tolist(),
        "motor_gains": [float(robot.gain) for robot in robots],
        "load_mass": rig.compute_load_mass(config),
        "load_drag": rig.compute_load_drag(config),
        "load_length": rig.compute_load_length(config.team_size),
        "load_width": rig.LOAD_WIDTH,
        "robot_radius": rig.ROBOT_RADIUS,
        "hitch": rig.HITCH_OFFSET,
        "force_error": plant.force_noise * plant.force_half_scale / FULL_SCALE_COUNTS,
        "angle_error": plant.angle_noise / COUNTS_PER_RADIAN,
    }
    return World("towing", to_builtins(plant) | values)
