"""The logic of the plant node."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from towing_ctrl.config import RATE_HZ, TowingConfig
from towing_ctrl.simulation.plant import advance_plant
from towing_ctrl.simulation.sensors import read_sensors
from towing_ctrl.simulation.state import make_initial_state


class TowingPlant:
    """Publishes the load's pose, then each robot's pose, sensor values and raw counts."""

    def __init__(self, config: TowingConfig) -> None:
        self._plant = as_record(config.plant)
        self._load, self._robots = make_initial_state(config)
        self._robot_records = list(self._robots)  # Indexing a record array is slow.
        self._goal_x = config.distance or math.inf

    def sense(self) -> list[ArrayLike]:
        load = self._load
        outputs: list[ArrayLike] = [(load.x, load.y, 0.0, load.yaw)]
        for robot in self._robot_records:
            (force, angle, speed), *counts = read_sensors(self._plant, load, robot)
            pose = robot.x, robot.y, 0.0, robot.yaw
            outputs += [pose, [force], [angle], (speed, robot.yaw_rate), counts]
        return outputs

    def advance(self, inputs: Sequence[Floats]) -> None:
        advance_plant(self._plant, self._load, self._robots, np.array(inputs), 1 / RATE_HZ)

    def finished(self) -> bool:
        return bool(self._load.x >= self._goal_x)
