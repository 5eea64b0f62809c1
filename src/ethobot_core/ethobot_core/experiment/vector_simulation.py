"""Many trials of one graph in arrays, stepped by one kernel under the guard's rules."""

import enum
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.config import Config
from ethobot_core.experiment.learning import VectorPlant
from ethobot_core.graph import Graph
from ethobot_core.graph.agent import Agent, get_action_limits, get_columns
from ethobot_core.graph.barrier import BarrierModel, filter_twists, make_barrier_model
from ethobot_core.graph.faults import DivergenceDetector, describe_guard_stop
from ethobot_core.graph.guard import Guard
from ethobot_core.kernels.borrow import borrow_arrays
from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.kernels.reference import KernelReference
from ethobot_core.messages import YAW, X, Y
from ethobot_core.types import Floats, Ints

_CHUNK_SIZE = 128
"""The trials that pass through each stage together. Their state fits in the CPU's L2 cache."""
_NO_DRIVE = -1


class Status(enum.IntEnum):
    """The state of a trial. From `FINISHED` on, it ended before its duration."""

    RUNNING = 0
    TIMED_OUT = 1
    FINISHED = 2
    FAILED = 3


class _Layout(NamedTuple):
    """Indices that all trials share. Columns are those of the signals."""

    observation_columns: Ints
    pose_columns: Ints
    """The column of each body's x."""
    limit_columns: Ints
    drive_bodies: Ints
    """The body whose twist each robot's action is, or `_NO_DRIVE`."""


class _Rules(NamedTuple):
    """The values from each trial's graph, one row per trial."""

    action_limits: Floats
    facts: Floats
    limits: Floats
    arena: Floats
    max_travel: Floats
    """The distance in m beyond which a body's motion in one tick is a divergence."""
    last_tick: Ints


class _Buffers(NamedTuple):
    commands: Floats
    observations: NDArray[np.float32]
    statuses: Ints
    remaining_tick_counts: Ints


class VectorSimulation:
    """Each robot has one command, and the same sizes of action and observation as the others."""

    def __init__(
        self,
        plant: VectorPlant[Any],
        config: Config,
        graph: Graph,
        agents: Sequence[Agent],
        count: int,
    ) -> None:
        self._make_state, self._dt = plant.make_state, 1 / graph.rate_hz
        self._advance, self._sense = KernelReference(plant.advance), KernelReference(plant.sense)
        self._state = tuple(_repeat_rows(part, count) for part in plant.make_state(config))
        self._rules = _Rules(*(_repeat_rows(rule, count) for rule in _get_rules(graph, agents)))
        self._columns = get_columns(graph.simulated_channels)
        self._layout = _make_layout(graph, agents, self._columns)
        self._barrier = make_barrier_model(graph.barrier, graph.bodies, graph.arena)
        width = sum(len(channel.codec.names) for channel in graph.simulated_channels)
        self._signals = [np.zeros((count, width)), np.zeros((count, width))]
        self.signals_by_topic = [
            {topic: signals[:, columns] for topic, columns in self._columns.items()}
            for signals in self._signals
        ]
        """The signals before and after the latest step."""
        self.commands = np.zeros((count, len(agents), len(agents[0].action_names)))
        shape = count, len(agents), len(agents[0].observation_names)
        self.observations = np.zeros(shape, np.float32)
        self.statuses, self.remaining_tick_counts = np.zeros((2, count), np.int64)
        self._buffers = _Buffers(
            self.commands, self.observations, self.statuses, self.remaining_tick_counts
        )

    def set_rules(self, trial: int, graph: Graph, agents: Sequence[Agent]) -> None:
        """Replace one trial's limits, arena, duration and facts."""
        for rows, rule in zip(self._rules, _get_rules(graph, agents), strict=True):
            rows[trial] = rule

    def start_trial(self, trial: int, config: Config) -> None:
        """Put one trial in its initial state, and read its sensors."""
        for rows, part in zip(self._state, self._make_state(config), strict=True):
            rows[trial] = part
        before, after = self._signals
        self._sense.call(self._state, trial, after)
        before[trial] = after[trial]
        _gather_observations(self._layout, self._rules.facts, after, trial, self.observations)
        self.statuses[trial] = Status.RUNNING
        self.remaining_tick_counts[trial] = self._rules.last_tick[trial]

    def swap_signals(self) -> None:
        """Make the latest signals those before the next step."""
        self._signals.reverse()
        self.signals_by_topic.reverse()

    def step_range(self, requests: Floats, start: int, stop: int) -> None:
        """Step the running trials from `start` to `stop`. Threads may step disjoint ranges."""
        plant = self._advance, self._sense, self._state
        guard = self._layout, self._rules, self._barrier
        before, after = self._signals
        _step_trials(*plant, *guard, self._buffers, before, after, requests, start, stop, self._dt)

    def resolve_fault(self, trial: int, graph: Graph, requests: Floats) -> str:
        """Return the reason for a trial's `FAILED` status, and discard a diverged tick."""
        tick = graph.last_tick - int(self.remaining_tick_counts[trial])
        detector, (before, after) = DivergenceDetector(graph), self._signals
        for signals in self.signals_by_topic:
            outputs = [signals[channel.topic][trial] for channel in graph.plant.outputs]
            if reason := detector.check_outputs(outputs, tick):
                after[trial] = before[trial]
                _gather_observations(
                    self._layout, self._rules.facts, after, trial, self.observations
                )
                return reason
        guard, time = Guard(graph), tick / graph.rate_hz
        for channel in graph.guarded_channels:
            guard.receive_values(
                channel.topic, after[trial, self._columns[channel.topic]].tolist(), time
            )
        for command, request in zip(graph.commands, requests.tolist(), strict=True):
            guard.receive_values(command.request.topic, request, time)
        return describe_guard_stop(guard.fault)


def _repeat_rows(value: Any, count: int) -> NDArray[Any]:
    return np.repeat(np.asarray(value)[None], count, axis=0)


def _get_rules(graph: Graph, agents: Sequence[Agent]) -> tuple[Any, ...]:
    return (
        np.array([get_action_limits(graph, agent) for agent in agents], np.float64),
        np.array([agent.fact_values for agent in agents]),
        np.array([(limit.low, limit.high) for limit in graph.limits], np.float64).reshape(-1, 2),
        np.array(graph.arena, np.float64).reshape(-1, 4),
        graph.divergence_speed / graph.rate_hz,
        graph.last_tick,
    )


def _make_layout(graph: Graph, agents: Sequence[Agent], columns: dict[str, slice]) -> _Layout:
    bodies = {body.drive: index for index, body in enumerate(graph.bodies)}
    indices = (
        [np.r_[*(columns[channel.topic] for channel in agent.inputs)] for agent in agents],
        [columns[body.topic].start for body in graph.bodies],
        [
            columns[limit.topic].start
            + graph.channels[limit.topic].codec.names.index(limit.value_name)
            for limit in graph.limits
        ],
        [bodies.get(command.channel.topic, _NO_DRIVE) for command in graph.commands],
    )
    return _Layout(*(np.array(values, np.int64) for values in indices))


@kernel
def _step_trials(
    advance: KernelReference,
    sense: KernelReference,
    state: tuple[Any, ...],
    layout: _Layout,
    rules: _Rules,
    barrier: BarrierModel,
    buffers: _Buffers,
    before: Floats,
    after: Floats,
    requests: Floats,
    start: int,
    stop: int,
    dt: float,
) -> None:
    state, layout, rules, barrier = borrow_arrays((state, layout, rules, barrier))
    before, after, requests = borrow_arrays((before, after, requests))
    commands, observations, statuses, remaining_tick_counts = borrow_arrays(buffers)
    trials = np.empty(_CHUNK_SIZE, np.int64)
    for first in range(start, stop, _CHUNK_SIZE):
        count = 0
        for trial in range(first, min(first + _CHUNK_SIZE, stop)):
            if statuses[trial] != Status.RUNNING.value:
                continue
            if _clamp_requests(rules.action_limits, requests, trial, commands):
                trials[count], count = trial, count + 1
            else:
                statuses[trial] = Status.FAILED.value
                for column in range(after.shape[1]):
                    after[trial, column] = before[trial, column]
        if layout.drive_bodies.max() != _NO_DRIVE:
            _apply_barrier(layout, barrier, rules.arena, before, trials[:count], commands)
        advance.call(state, commands, trials[:count], dt)
        for trial in trials[:count]:
            is_finished = sense.call(state, trial, after)
            _gather_observations(layout, rules.facts, after, trial, observations)
            remaining_tick_counts[trial] -= 1
            if not _are_signals_valid(layout, rules, before, after, trial):
                statuses[trial] = Status.FAILED.value
            elif is_finished:
                statuses[trial] = Status.FINISHED.value
            elif remaining_tick_counts[trial] == 0:
                statuses[trial] = Status.TIMED_OUT.value


@inline_kernel
def _clamp_requests(limits: Floats, requests: Floats, trial: int, commands: Floats) -> bool:
    """Return whether all of the trial's requests are finite."""
    is_finite = True
    for robot in range(requests.shape[1]):
        for index in range(requests.shape[2]):
            value = requests[trial, robot, index]
            low, high = limits[trial, robot, 0, index], limits[trial, robot, 1, index]
            commands[trial, robot, index] = min(max(value, low), high)
            is_finite &= math.isfinite(value)
    return is_finite


@kernel
def _apply_barrier(
    layout: _Layout,
    model: BarrierModel,
    arenas: Floats,
    signals: Floats,
    trials: Ints,
    commands: Floats,
) -> None:
    layout, arenas, signals, commands = borrow_arrays((layout, arenas, signals, commands))
    body_count, arena = len(layout.pose_columns), model.arena.copy()
    poses, twists = np.empty((body_count, YAW + 1)), np.zeros((body_count, 2))
    obstacles = np.empty(body_count, np.int64)
    stop_time, clearance, contact_speed, drag_time, _, footprints = model
    model = BarrierModel(stop_time, clearance, contact_speed, drag_time, arena, footprints)
    for trial in trials:
        for region, bound in np.ndindex(arena.shape):
            arena[region, bound] = arenas[trial, region, bound]
        for body in range(body_count):
            for index in range(YAW + 1):
                poses[body, index] = signals[trial, layout.pose_columns[body] + index]
        for robot in range(commands.shape[1]):
            body = layout.drive_bodies[robot]
            twists[body, 0], twists[body, 1] = commands[trial, robot, 0], commands[trial, robot, 1]
        filter_twists(model, poses, twists, obstacles)
        for robot in range(commands.shape[1]):
            body = layout.drive_bodies[robot]
            commands[trial, robot, 0], commands[trial, robot, 1] = twists[body, 0], twists[body, 1]


@inline_kernel
def _gather_observations(
    layout: _Layout, facts: Floats, signals: Floats, trial: int, observations: NDArray[np.float32]
) -> None:
    robot_count, input_count = layout.observation_columns.shape
    for robot in range(robot_count):
        for index in range(input_count):
            column = layout.observation_columns[robot, index]
            observations[trial, robot, index] = signals[trial, column]
        for index in range(facts.shape[2]):
            observations[trial, robot, input_count + index] = facts[trial, robot, index]


@inline_kernel
def _are_signals_valid(
    layout: _Layout, rules: _Rules, before: Floats, after: Floats, trial: int
) -> bool:
    """Apply the rules of `DivergenceDetector`, and the guard's limits and arena."""
    is_valid, arena = True, rules.arena
    for body in range(len(layout.pose_columns)):
        column = layout.pose_columns[body]
        x, y = after[trial, column + X], after[trial, column + Y]
        dx, dy = x - before[trial, column + X], y - before[trial, column + Y]
        is_valid &= dx * dx + dy * dy <= rules.max_travel[trial] ** 2
        is_valid &= math.isfinite(after[trial, column + YAW])
        is_inside = arena.shape[1] == 0
        for region in range(arena.shape[1]):
            is_inside |= (
                arena[trial, region, 0] <= x <= arena[trial, region, 1]
                and arena[trial, region, 2] <= y <= arena[trial, region, 3]
            )
        is_valid &= is_inside
    for index in range(len(layout.limit_columns)):
        value = after[trial, layout.limit_columns[index]]
        is_valid &= not (
            value < rules.limits[trial, index, 0] or value > rules.limits[trial, index, 1]
        )
    return is_valid


@inline_kernel
def write_signals(signals: Floats, trial: int, column: int, values: tuple[float, ...]) -> int:
    """Store `values` in a trial's row from `column` on, and return the next column."""
    for index in range(len(values)):
        signals[trial, column + index] = values[index]
    return column + len(values)
