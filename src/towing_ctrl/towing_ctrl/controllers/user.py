"""How the compiled loop takes the action of a user's function."""

from typing import Any

from numba import extending, types

from ethobot_core.graph.user_law import UserInterface
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.types import Floats
from towing_ctrl.rig import MAX_TURN_RATE


@inline_kernel
def _clamp_twist(action: Floats, state: Any) -> tuple[float, float]:
    (speed, turn_rate), max_speed = action, state.facts.max_speed
    return min(max(speed, -max_speed), max_speed), min(
        max(turn_rate, -MAX_TURN_RATE), MAX_TURN_RATE
    )


USER_INTERFACE = UserInterface((1, 2), _clamp_twist)


def to_twist(action: Any) -> tuple[float, float]:
    """Return a law's result as a speed and a turn rate. Built-in laws return only a speed."""
    raise NotImplementedError("only for compiled code")


def _implement_to_twist(action: Any) -> Any:
    is_twist = isinstance(action, types.UniTuple)
    return (lambda action: action) if is_twist else (lambda action: (action, 0.0))


extending.overload(to_twist, strict=False, jit_options={"forceinline": True})(_implement_to_twist)
