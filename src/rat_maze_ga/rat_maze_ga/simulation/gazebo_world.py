"""The values from which the Gazebo template builds the maze and the robot."""

from ethobot_core.graph.scene import World
from ethobot_core.io.serialization import to_builtins
from rat_maze_ga import rig
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.simulation.plant import make_initial_state


def make_gazebo_world(config: MazeConfig) -> World:
    """Describe one trial's world, with the same initial pose and wheel errors as on `fast`."""
    robot = make_initial_state(config)
    values = {
        "has_walls": config.has_walls,
        "markers": [marker._asdict() for marker in rig.markers(config.maze)],
        "bare_floor": rig.FLOOR_REFLECTANCE,
        "maze_height": rig.MAZE_HEIGHT,
        "wall_height": rig.WALL_HEIGHT,
        "radius": rig.RADIUS,
        "wheel_track": rig.WHEEL_TRACK,
        "wheel_sizes": [robot.left_scale, robot.right_scale],
        "wall_sensor_range": rig.WALL_SENSOR_RANGE,
        "floor_sensor_ahead": rig.FLOOR_SENSOR_FORWARD_OFFSET,
        "floor_sensor_aside": rig.FLOOR_SENSOR_LATERAL_OFFSET,
        "floor_sensor_spot": rig.FLOOR_SENSOR_SPOT_SIZE,
        "start": [robot.x, robot.y, robot.yaw],
    }
    return World("maze", to_builtins(config.maze) | to_builtins(config.plant) | values)
