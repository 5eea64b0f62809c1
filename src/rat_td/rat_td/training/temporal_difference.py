"""The paper's training: TD(λ) over pairs of behaviours, rewarded by similarity (eqs. 3 to 8)."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.kernels.rng import PLANT_STREAM, make_rng
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from rat_td.analysis.behaviour_labels import UNKNOWN, label_behaviours
from rat_td.analysis.kinematics import Pair, compute_motion_variables, compute_robot_motion
from rat_td.analysis.similarity import compute_reward, compute_similarity_matrix
from rat_td.config import DT, RATE_HZ, AvoidanceSettings, PaperSettings
from rat_td.controllers import behaviours, motion
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT, DURATIONS, Action, Observation
from rat_td.controllers.paper import STATE_COUNT, ValueTables, select_movements, select_state
from rat_td.robot_description import JOINT_COUNT, POSE_SIZE

_EPISODE_LENGTH = 20  # decisions; T of eq. 6
_MAX_MOVEMENT_TICKS = round(DURATIONS.max() * RATE_HZ)
_WINDOW_COUNT = 2000
_DISTANT_PARTNER, _OPEN_FLOOR_BOUNDS = np.array([1e3, 1e3, 0.0, 0.0]), np.array([1e3, 1e3])


class Demonstration(NamedTuple):
    """Concatenated recordings of pairs."""

    variables: Floats  # Θ as [rat, tick, channel]
    states: NDArray[np.intp]
    labelled_ticks: NDArray[np.intp]  # at which both rats' behaviours are known


def make_demonstration(pairs: Sequence[Pair]) -> Demonstration:
    """Concatenate recordings, with a gap between them that no movement can span."""
    variables = [np.array([compute_motion_variables(rat) for rat in pair]) for pair in pairs]
    labels = [np.array([label_behaviours(rat) for rat in pair]) for pair in pairs]
    gap = ((0, 0), (0, _MAX_MOVEMENT_TICKS))
    joined = np.hstack([np.pad(pair, (*gap, (0, 0)), constant_values=np.nan) for pair in variables])
    first, second = np.hstack([np.pad(pair, gap, constant_values=UNKNOWN) for pair in labels])
    labelled_ticks = np.flatnonzero((first != UNKNOWN) & (second != UNKNOWN))
    return Demonstration(joined, first.astype(np.intp) * BEHAVIOUR_COUNT + second, labelled_ticks)


def replace_with_noise(real: Demonstration, seed: int) -> Demonstration:
    """Replace Θ with white noise, keeping its gaps and missing channels."""
    noise = np.random.default_rng(seed).normal(size=real.variables.shape)
    return real._replace(variables=np.where(np.isnan(real.variables), np.nan, noise))


def learn_values(
    real: Demonstration, settings: PaperSettings, seed: int
) -> tuple[ValueTables, Floats]:
    """Return the learned value tables, and the robots' mean reward at each iteration.

    Each episode starts at a random tick of the recordings, in the real pair's state.
    """
    rng, policy_rng = np.random.default_rng(seed), make_rng(seed, PLANT_STREAM)
    values, history = np.zeros((2, STATE_COUNT)), []
    for iteration in range(0, settings.iterations, _EPISODE_LENGTH):
        step_count = min(_EPISODE_LENGTH, settings.iterations - iteration)
        tick = int(rng.choice(real.labelled_ticks))
        states = [int(real.states[tick])]
        states += [
            select_state(values, settings.temperature, policy_rng) for _ in range(step_count)
        ]
        robot_windows, real_windows = [], []
        for state in states[:-1]:
            movements, duration = select_movements(state, policy_rng)
            turn_signs = rng.choice([-1.0, 1.0], 2)
            actions = zip(divmod(state, BEHAVIOUR_COUNT), movements, turn_signs, strict=True)
            robot_windows.append([_simulate_movement(*action, duration) for action in actions])
            real_windows.append(real.variables[:, tick : tick + _MAX_MOVEMENT_TICKS])
            tick = int(_find_labelled_ticks(real, tick + round(duration * RATE_HZ)))
        matrices = compute_similarity_matrix(np.array(robot_windows), np.array(real_windows))
        rewards = compute_reward(matrices, settings.off_diagonal)
        for robot in range(2):
            update_values(values[robot], states, rewards[:, robot], settings)
        history.append(rewards.mean(axis=1))
    return ValueTables(values), np.concatenate(history)


def compute_animal_reward(
    target: Demonstration, agent: Demonstration, shift_ticks: int, settings: PaperSettings
) -> float:
    """Return the mean of eq. 3, with the `agent` animals, shifted in time, instead of robots."""
    window = np.arange(round(DURATIONS.mean() * RATE_HZ))
    starts = target.labelled_ticks[:: max(1, len(target.labelled_ticks) // _WINDOW_COUNT)]
    agent_starts = _find_labelled_ticks(agent, starts + shift_ticks)
    agent_windows = agent.variables[:, agent_starts[:, None] + window]
    matrices = compute_similarity_matrix(
        agent_windows, target.variables[:, starts[:, None] + window]
    )
    return float(compute_reward(matrices, settings.off_diagonal).mean())


def compute_lambda_returns(rewards: Floats, next_values: Floats, settings: PaperSettings) -> Floats:
    """Eq. 6 in recursive form, for each step. The episode's end bootstraps from the last value."""
    returns, next_return = np.empty(len(rewards)), next_values[-1]
    for step in reversed(range(len(rewards))):
        blend = (1 - settings.trace_decay) * next_values[step] + settings.trace_decay * next_return
        next_return = returns[step] = rewards[step] + settings.discount * blend
    return returns


def update_values(
    values: Floats, states: Sequence[int], rewards: Floats, settings: PaperSettings
) -> None:
    """Eq. 7 over one episode, read as V(s) += α (G − V(s))."""
    returns = compute_lambda_returns(rewards, values[list(states[1:])], settings)
    for state, target in zip(states, returns, strict=False):
        values[state] += settings.learning_rate * (target - values[state])


def _find_labelled_ticks(real: Demonstration, ticks: int | NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the first labelled tick at or after each of `ticks`, wrapping around at the end."""
    indices = np.searchsorted(real.labelled_ticks, ticks)
    return np.asarray(real.labelled_ticks[indices % len(real.labelled_ticks)])


@functools.cache
def _simulate_movement(behaviour: int, movement: int, turn_sign: float, duration: float) -> Floats:
    """Return Θ of one movement of a kinematic robot, from rest and without obstacles."""
    action, state = as_record(Action()), as_record(motion.MotionState())
    params = as_record(motion.MotionParams(AvoidanceSettings(), _OPEN_FLOOR_BOUNDS))
    behaviours.start_movement(action, behaviour, movement, turn_sign, duration)
    tick_count = round(duration * RATE_HZ)
    poses, joints = np.zeros((tick_count + 1, POSE_SIZE)), np.zeros((tick_count + 1, JOINT_COUNT))
    for tick in range(tick_count):
        observation = Observation(tick * DT, poses[tick], joints[tick], _DISTANT_PARTNER)
        motion.update_commands(params, state, action, observation)
        motion.integrate_pose(poses[tick], state.speed, state.turn_rate, poses[tick + 1])
        joints[tick + 1] = state.setpoints
        action.elapsed += DT
    variables = compute_motion_variables(compute_robot_motion(poses, joints))[:tick_count]
    return np.pad(
        variables, ((0, _MAX_MOVEMENT_TICKS - tick_count), (0, 0)), constant_values=np.nan
    )
