"""The policy node and the motion node of one robot."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.errors import RunError
from ethobot_core.graph.controller import ControllerSettings, load_controller
from ethobot_core.kernels.structured_arrays import as_record, as_records
from ethobot_core.types import Floats
from rat_td.channels import ControllerInputs, MotionInputs
from rat_td.config import DT, AvoidanceSettings
from rat_td.controllers import motion
from rat_td.controllers.behaviours import Action, Observation
from rat_td.rig import compute_axle_bounds
from rat_td.robot_description import POSE_SIZE

_UNKNOWN_POSE = np.full(POSE_SIZE, np.nan)
_FROZEN_POSE_TIMEOUT_S = 0.2


@dataclass(frozen=True)
class MotionSettings:
    """The parameters of a motion node."""

    arena: tuple[float, float]
    avoidance: AvoidanceSettings
    live_partner: bool


class PolicyController:
    """Publishes the action of a built-in policy or of the user's function."""

    def __init__(self, settings: ControllerSettings) -> None:
        self._settings, self.controller = settings, load_controller(settings)

    def step(self, time: float, inputs: Sequence[Floats]) -> list[ArrayLike]:
        """Return the action. A user's function gives speed, turn rate and optionally a posture."""
        observation = _make_observation(time, **ControllerInputs(*inputs)._asdict())
        values = self.controller.step(observation, DT, sizes=(2, 7))
        if self._settings.law:
            return [values]
        if not np.isfinite(values).all() and np.isfinite(observation.partner).all():
            raise RunError(
                f"{self._settings.controller} returned {values.tolist()} at {time:.2f} s"
            )
        no_movement = math.nan, math.nan, 0, 0, 0, 0  # the fields before `speed`
        return [dataclasses.astuple(Action(*no_movement, *np.nan_to_num(values)))]


class MotionController:
    """Publishes requests for `cmd_vel` and the joint set-points."""

    def __init__(self, settings: MotionSettings) -> None:
        params = motion.MotionParams(settings.avoidance, compute_axle_bounds(settings.arena))
        self._params, self._state = as_record(params), as_record(motion.MotionState())
        actions: Any = as_records([Action()])
        self._action, self._action_values = actions[0], np.asarray(actions).view(np.float64)
        self._is_partner_live = settings.live_partner
        self._last_partner, self._partner_change_time = _UNKNOWN_POSE, 0.0

    def step(self, time: float, inputs: Sequence[Floats]) -> list[ArrayLike]:
        """Return the requests. A live partner's pose that stops changing counts as lost."""
        values = MotionInputs(*inputs)
        self._action_values[:] = values.action
        observation = _make_observation(time, values.pose, values.joints, values.partner)
        if self._is_partner_live:
            if not np.array_equal(observation.partner, self._last_partner):
                self._last_partner, self._partner_change_time = observation.partner, time
            elif time - self._partner_change_time > _FROZEN_POSE_TIMEOUT_S:
                observation = observation._replace(partner=_UNKNOWN_POSE)
        motion.update_commands(self._params, self._state, self._action, observation)
        return [(self._state.speed, self._state.turn_rate), self._state.setpoints.copy()]


def _make_observation(time: float, pose: Floats, joints: Floats, partner: Floats) -> Observation:
    return Observation(float(time), pose, joints, partner if len(partner) else _UNKNOWN_POSE)
