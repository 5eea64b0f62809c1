"""The values for the Gazebo world template of the rats experiment."""

from ethobot_core.graph.scene import World
from rat_td.config import RatsConfig
from rat_td.model import get_arena_size
from rat_td.rig import WALL_HEIGHT, draw_start_poses
from rat_td.robot_description import HALF_TRACK, JOINTS, URDF, WHEEL_RADIUS, WHEELS

_SERVO_LAG_S = 0.04  # matches the set-point filter of the built-in plant


def make_gazebo_world(config: RatsConfig) -> World:
    """Return the world of one trial, with the same start poses as in the built-in plant."""
    arena = get_arena_size(config)
    values = {
        "arena": list(arena),
        "wall_height": WALL_HEIGHT,
        "starts": draw_start_poses(arena, config.seed).tolist(),
        "urdf": str(URDF),
        "joints": list(JOINTS),
        "servo_lag": _SERVO_LAG_S,
        "wheels": list(WHEELS),
        "wheel_radius": WHEEL_RADIUS,
        "track": 2 * HALF_TRACK,
    }
    return World("rats", values)
