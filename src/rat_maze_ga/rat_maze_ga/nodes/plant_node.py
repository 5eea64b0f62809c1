"""The plant node of the built-in simulator."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from rat_maze_ga.config import RATE_HZ, MazeConfig
from rat_maze_ga.simulation.plant import advance_plant, make_initial_state
from rat_maze_ga.simulation.sensors import read_sensors


class MazePlant:
    """Applies `cmd_vel`, and publishes the pose and the sensor values. A fall ends the trial."""

    def __init__(self, config: MazeConfig) -> None:
        self._state = as_record(make_initial_state(config))

    def sense(self) -> list[ArrayLike]:
        state, readings = self._state, read_sensors(self._state)
        pose, odom = (state.x, state.y, state.z, state.yaw), (readings.speed, readings.turn_rate)
        return [pose, *([distance] for distance in readings.ranges), readings.floor, odom]

    def advance(self, inputs: Sequence[Floats]) -> None:
        (cmd_vel,) = inputs
        speed, turn_rate = cmd_vel.tolist()
        advance_plant(self._state, speed, turn_rate, 1 / RATE_HZ)

    def finished(self) -> bool:
        return bool(self._state.z < 0)
