"""The voltage limiter that both built-in laws apply. It is not in the paper.

Keeping the voltage within `surge` of the back EMF bounds the current, so the torque constraint
holds even if the target jumps while a winch runs at full speed.
"""

from dataclasses import dataclass

from ethobot_core.kernels.jit import inline_kernel
from gfs_cable.config import LimitSettings, PlantSettings


@dataclass(frozen=True)
class Limiter:
    """The limits in V, and the motor's mechanical time constant in s."""

    max_voltage: float
    surge: float
    time_constant: float


@dataclass
class LimiterState:
    """The last output, and the back EMF estimated from it by a first-order model, in V."""

    voltage: float = 0.0
    back_emf: float = 0.0


def make_limiter(plant: PlantSettings, limits: LimitSettings, surge: float | None) -> Limiter:
    """Return the limiter for a motor. With `surge=None`, only `limits.voltage` applies."""
    damping = plant.torque_constant * plant.back_emf / plant.resistance + plant.friction
    return Limiter(limits.voltage, surge or 2 * limits.voltage, plant.inertia / damping)


@inline_kernel
def limit_voltage(limiter: Limiter, state: LimiterState, voltage: float, dt: float) -> float:
    """Advance the back-EMF estimate by `dt` seconds and return the clamped `voltage`."""
    gain = min(dt / (limiter.time_constant + dt / 2), 1.0)
    state.back_emf += (state.voltage - state.back_emf) * gain
    low = max(state.back_emf - limiter.surge, -limiter.max_voltage)
    high = min(state.back_emf + limiter.surge, limiter.max_voltage)
    state.voltage = min(max(voltage, low), high)
    return state.voltage
