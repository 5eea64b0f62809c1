"""The paper's policy: each robot draws its next behaviour from its own value table (eq. 8)."""

from dataclasses import dataclass, field

from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.rng import RngState, draw_uniform
from ethobot_core.kernels.structured_arrays import make_zeros_field
from ethobot_core.types import Floats
from rat_td.controllers import behaviours
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT, Action, Observation, draw_softmax

STATE_COUNT = BEHAVIOUR_COUNT * BEHAVIOUR_COUNT
"""The pair of behaviours (B1, B2) is state `6 B1 + B2`."""


@dataclass(frozen=True)
class ValueTables:
    """V of eq. 5, as [robot, state]."""

    values: Floats = make_zeros_field(2, STATE_COUNT)


@dataclass(frozen=True)
class PaperParams:
    """The value tables and the softmax temperature. The defaults give the uniform random policy."""

    tables: ValueTables = field(default_factory=ValueTables)
    temperature: float = 1.0


@dataclass
class PaperState:
    """One robot's state between ticks."""

    robot_index: int
    rng: RngState
    action: Action = field(default_factory=Action)


@kernel
def compute_action(
    params: PaperParams, state: PaperState, observation: Observation, dt: float
) -> tuple[float, ...]:
    """Advance the current movement by `dt` seconds, and start the next one when it ends.

    Both robots hold both value tables and draw the same random numbers, so their movements start
    and end together without communication.
    """
    if behaviours.advance_action(state.action, dt):
        index, rng = state.robot_index, state.rng
        next_state = select_state(params.tables.values, params.temperature, rng)
        behaviour = divmod(next_state, BEHAVIOUR_COUNT)[index]
        movements, duration = select_movements(next_state, rng)
        turn_sign = 1.0 if (draw_uniform(rng), draw_uniform(rng))[index] < 0.5 else -1.0
        behaviours.start_movement(state.action, behaviour, movements[index], turn_sign, duration)
    return behaviours.flatten_action(state.action)


@kernel
def select_state(values: Floats, temperature: float, rng: RngState) -> int:
    """Eq. 8, with a softmax for the argmax: each robot draws its own half of the next state."""
    first = draw_softmax(values[0], temperature, rng) // BEHAVIOUR_COUNT
    second = draw_softmax(values[1], temperature, rng) % BEHAVIOUR_COUNT
    return first * BEHAVIOUR_COUNT + second


@kernel
def select_movements(state: int, rng: RngState) -> tuple[tuple[int, int], float]:
    """Draw both robots' movements from table 2. Also return the longer duration, in s."""
    first = behaviours.draw_index(behaviours.MOVEMENT_PROBABILITIES[state // BEHAVIOUR_COUNT], rng)
    second = behaviours.draw_index(behaviours.MOVEMENT_PROBABILITIES[state % BEHAVIOUR_COUNT], rng)
    return (first, second), max(behaviours.DURATIONS[first], behaviours.DURATIONS[second])
