"""The executables that `ros2 run towing_ctrl` starts."""

import dataclasses

from ethobot_core.errors import InputError
from ethobot_core.ros.standalone.experiment_executables import (
    ControllerParameters,
    make_controller_executable,
    make_plant_executable,
)
from ethobot_core.settings import setting
from towing_ctrl.config import MAX_ROBOTS, TowingConfig
from towing_ctrl.experiment import EXPERIMENT


@dataclasses.dataclass(frozen=True, kw_only=True)
class TowingControllerParameters(ControllerParameters):
    """Lets a robot state its own maximum speed, without knowing its team."""

    max_speed: float | None = setting(
        None, "This robot's maximum speed; null: its entry in `max_speeds`", "m/s", 0.001, 1
    )

    def apply_to_config(self, config: TowingConfig, robot_number: int) -> TowingConfig:
        if self.max_speed is None:
            return config
        if robot_number > MAX_ROBOTS:
            raise InputError(f"robot: {robot_number} is not valid; expected 1 to {MAX_ROBOTS}")
        team_size = max(robot_number, config.team_size)
        return dataclasses.replace(config, max_speeds=(self.max_speed,) * team_size)


CONTROLLER_NODE = make_controller_executable(EXPERIMENT, TowingControllerParameters)
PLANT_NODE = make_plant_executable(EXPERIMENT)
