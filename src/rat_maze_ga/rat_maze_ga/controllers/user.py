"""How the compiled loop takes the action of a user's function."""

from typing import Any

from ethobot_core.graph.user_law import UserInterface
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.types import Floats
from rat_maze_ga.controllers.policy import ACTIONS

_ACTION_COUNT = len(ACTIONS)


@inline_kernel
def _check_action(action: Floats, state: Any) -> int:
    if action[0] != int(action[0]) or not 0 <= action[0] < _ACTION_COUNT:
        raise ValueError("invalid action")
    return int(action[0])


USER_INTERFACE = UserInterface((1,), _check_action)
