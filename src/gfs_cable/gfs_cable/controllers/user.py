"""How the compiled loop takes the action of a user's function."""

from typing import Any

from ethobot_core.graph.user_law import UserInterface
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.types import Floats


@inline_kernel
def _clamp_voltage(action: Floats, state: Any) -> Any:
    return min(max(action[0], -state.max_voltage), state.max_voltage)


def make_user_interface(max_voltage: float) -> UserInterface:
    """Take one voltage, and clamp it to ±`max_voltage` V as the guard does."""
    return UserInterface((1,), _clamp_voltage, {"max_voltage": float(max_voltage)})
