"""Out-of-phase stepping (section 5.2): a robot pulls at maximum speed for part of each stride."""

from dataclasses import dataclass

from ethobot_core.graph.controller import ControlLaw, ControllerSettings
from ethobot_core.kernels.jit import kernel
from towing_ctrl.config import SteppingSettings
from towing_ctrl.controllers.initial_samples import draw_initial_samples
from towing_ctrl.simulation.sensors import Observation


@dataclass
class SteppingState:
    max_speed: float
    phase: float
    """The elapsed fraction of the current stride."""


def make_state(params: SteppingSettings, settings: ControllerSettings) -> SteppingState:
    """Start at a random phase."""
    return SteppingState(settings.facts["max_speed"], draw_initial_samples(settings).phase)


@kernel
def compute_speed(
    params: SteppingSettings, state: SteppingState, observation: Observation, dt: float
) -> float:
    """Return the speed command in m/s. The gait is open-loop."""
    speed = state.max_speed if state.phase < params.duty else 0.0
    state.phase = (state.phase + dt / params.period) % 1.0
    return speed


LAW = ControlLaw(compute_speed, make_state, keys=("stepping",), gains=("stepping",))
