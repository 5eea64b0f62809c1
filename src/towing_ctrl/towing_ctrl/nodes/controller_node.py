"""The logic of one robot's controller node."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from ethobot_core.graph.controller import (
    BuiltinController,
    ControllerSettings,
    load_controller,
    make_controller_settings,
)
from ethobot_core.kernels.structured_arrays import FloatFields
from ethobot_core.types import Floats
from towing_ctrl.channels import ControllerInputs
from towing_ctrl.config import RATE_HZ, TowingConfig
from towing_ctrl.simulation.sensors import Observation


def make_robot_settings(config: TowingConfig, robot: int) -> ControllerSettings:
    """Give a robot its own maximum speed, and nothing about its position or its team."""
    return make_controller_settings(config, robot, {"max_speed": config.max_speeds[robot - 1]})


class TowingController:
    """Publishes the requested speed and turn rate and, for a built-in law, its state."""

    def __init__(self, settings: ControllerSettings) -> None:
        self.controller = load_controller(settings)
        self._state = None
        if isinstance(self.controller, BuiltinController):
            self._state = FloatFields(self.controller.state)
        self.state_names = self._state.names if self._state else ()

    def step(self, time: float, inputs: Sequence[Floats]) -> list[ArrayLike]:
        sensors = ControllerInputs(*inputs)
        observation = Observation(
            float(sensors.rope_force[0]), float(sensors.rope_angle[0]), float(sensors.odom[0])
        )
        action = self.controller.step(observation, 1 / RATE_HZ, sizes=(1, 2))
        request = action if len(action) == 2 else (action[0], 0.0)
        return [request, self._state.read()] if self._state else [request]
