"""How the compiled loop takes the action of a user's function."""

import math
from typing import Any

from ethobot_core.graph.user_law import UserInterface
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from rat_td.controllers.behaviours import Action, Observation


@inline_kernel
def _store_action(values: Floats, state: Any) -> None:
    action = state.action
    action.speed, action.turn_rate, action.hip_pitch, action.back_pitch = values[:4]
    action.body_yaw, action.head_yaw, action.head_pitch = values[4:]


@inline_kernel
def _copy_observation(observation: Observation) -> Observation:
    time, pose, joints, partner = observation
    return Observation(time, pose.copy(), joints.copy(), partner.copy())


_STATE = {"action": as_record(Action(behaviour=math.nan, movement=math.nan))}
USER_INTERFACE = UserInterface((2, 7), _store_action, _STATE, _copy_observation)
