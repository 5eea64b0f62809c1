"""The controller node: a built-in or user policy on top of the motion layer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.errors import RunError
from ethobot_core.graph.controller import BuiltinController, ControllerSettings, load_controller
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from rat_maze_ga.channels import CONTROLLER_INPUTS, ControllerInputs
from rat_maze_ga.controllers import motion
from rat_maze_ga.controllers.policy import ACTIONS, PAPER_STEP_S
from rat_maze_ga.simulation.sensors import SensorReadings


class MazeController:
    """Converts sensor values, and an optional genome, to a velocity request and `INTERNALS`."""

    def __init__(self, settings: ControllerSettings) -> None:
        self._name, self.controller = settings.controller, load_controller(settings)
        self._weights, step_s = np.empty(0), PAPER_STEP_S
        if isinstance(self.controller, BuiltinController):
            self._weights, step_s = self.controller.state.weights, self.controller.params.step_s
        keys = settings.keys
        self._motion = as_record(motion.MotionState(keys["maze"], keys["motion"], step_s))
        self._has_genome = False

    def step(self, time: float, inputs: Sequence[Floats]) -> list[ArrayLike]:
        """Request zero velocity while a reading is invalid or an expected genome is missing."""
        sensor_count = len(CONTROLLER_INPUTS)
        sensors, genomes = ControllerInputs(*inputs[:sensor_count]), inputs[sensor_count:]
        request = (0.0, 0.0)
        if all(map(self._receive_genome, genomes)) and not np.isnan(np.concatenate(sensors)).any():
            request = self._compute_request(time, _to_readings(sensors))
        return [request, motion.get_internals(self._motion, self._weights.sum())]

    def _receive_genome(self, genome: Floats) -> bool:
        """Copy the first complete genome to the policy's weights. Return whether one arrived."""
        if not self._has_genome and len(genome) and np.isfinite(genome).all():
            self._weights[:], self._has_genome = genome, True
        return self._has_genome

    def _compute_request(self, time: float, readings: SensorReadings) -> tuple[float, float]:
        if motion.update_state(self._motion, readings, time):
            observation = motion.make_observation(self._motion, readings)
            (action,) = self.controller.step(observation, self._motion.step_s, sizes=(1,))
            if action not in ACTIONS:
                raise RunError(
                    f"{self._name} returned {action:g}; expected an action from 0 to {ACTIONS[-1]}"
                )
            motion.start_action(self._motion, int(action))
        return motion.compute_command(self._motion, readings)


def _to_readings(sensors: ControllerInputs[Floats]) -> SensorReadings:
    ranges = sensors.range_front, sensors.range_left, sensors.range_back, sensors.range_right
    return SensorReadings(
        tuple(np.concatenate(ranges).tolist()),
        tuple(sensors.floor.tolist()),
        *sensors.odom.tolist(),
    )
