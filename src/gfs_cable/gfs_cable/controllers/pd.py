"""The `pd` baseline: a linear law on the distance error and the speed toward the robot."""

from dataclasses import dataclass

from ethobot_core.graph.controller import ControlLaw
from ethobot_core.kernels.jit import inline_kernel
from gfs_cable.config import PdSettings
from gfs_cable.controllers.limiter import Limiter, LimiterState, limit_voltage, make_limiter
from gfs_cable.controllers.observation import Observation


@dataclass(frozen=True)
class Params:
    gains: PdSettings
    limiter: Limiter


@inline_kernel
def step(params: Params, state: LimiterState, observation: Observation, dt: float) -> float:
    """Return the voltage. A positive `speed_gain` adds damping, because the winch lags."""
    voltage = (
        params.gains.distance_gain * observation.distance_error
        + params.gains.speed_gain * observation.speed_toward
        + params.gains.bias
    )
    return limit_voltage(params.limiter, state, voltage, dt)


LAW = ControlLaw(
    step,
    make_state=lambda params, settings: LimiterState(),
    keys=("pd", "plant", "limits", "surge"),
    make_params=lambda gains, *limiter_values: Params(gains, make_limiter(*limiter_values)),
    gains=("pd",),
)
