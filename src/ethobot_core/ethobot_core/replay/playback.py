"""A graph in which recorded sensor data replaces the plant."""

import dataclasses
import functools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.bags import Bag
from ethobot_core.bags.gain_changes import read_gain_changes
from ethobot_core.bags.reader import FORMAT_KEY
from ethobot_core.bags.signals import read_channels, shift_to_bag_clock
from ethobot_core.errors import InputError
from ethobot_core.graph import Channel, Controller, Graph, NodeSpec
from ethobot_core.messages import POSE, QUATERNION_POSE
from ethobot_core.replay.gains import schedule_gain_changes, select_gain_changes
from ethobot_core.replay.timeline import Messages, Steps, reconstruct_steps
from ethobot_core.types import Floats, Signal

_NO_MESSAGES = Messages(np.empty(0), np.empty((0, 0)), np.empty(0))


@dataclass(frozen=True)
class Playback:
    """A graph whose plant publishes recorded sensor data, and the recorded commands per tick."""

    graph: Graph
    time: Floats
    recorded: Mapping[str, Floats]
    """By topic: each request, or the guard's output where the request was not recorded."""
    warnings: Sequence[str]
    unmatched_topics: Sequence[str]
    """The commands that only the recording or only the replay has, because the teams differ."""


def prepare_playback(
    graph: Graph,
    bag: Bag,
    *,
    use_ros: bool,
    is_lockstep: bool,
    max_duration_s: float | None,
    replacements: Mapping[str, Signal],
    fixed_keys: Collection[str] = (),
) -> Playback:
    """Read the controllers' inputs and gain changes from `bag`.

    `replacements` override recorded topics. Recorded changes of `fixed_keys` are not applied.
    """
    outputs = {channel.topic for spec in graph.controllers for channel in spec.outputs}
    inputs = [c for spec in graph.controllers for c in spec.inputs if c.topic not in outputs]
    sensors = {channel.topic: channel for channel in inputs if not channel.sporadic}
    for topic, channel in sensors.items():
        if use_ros and channel.codec == POSE and topic not in replacements:
            # A round trip through yaw can change the last bit of the recorded quaternion.
            sensors[topic] = dataclasses.replace(channel, codec=QUATERNION_POSE)
    others = [channel for channel in inputs if channel.sporadic]
    others += [c for command in graph.commands for c in (command.request, command.channel)]
    topics = _read_messages(bag, {c.topic: c for c in others} | sensors, is_lockstep=is_lockstep)
    for topic, signal in shift_to_bag_clock(bag, replacements).items():
        topics[topic] = Messages.from_signal(signal)
    if FORMAT_KEY not in bag.custom_data and _has_lockstep_stamps(graph, topics, sensors):
        topics = {
            name: Messages.from_signal(Signal(m.time, m.values)) for name, m in topics.items()
        }
    elif not is_lockstep:
        topics |= {topic: topics[topic].drop_missing() for topic in sensors if topic in topics}
    if missing := [topic for topic in sensors if not len(topics.get(topic, _NO_MESSAGES).time)]:
        raise bag.make_missing_topics_error(missing)
    if not topics:
        raise bag.make_missing_topics_error([command.channel.topic for command in graph.commands])
    steps = reconstruct_steps(graph, topics, list(sensors), max_duration_s)
    tick_count = len(steps[graph.controllers[0].name].time)
    if tick_count < 2:
        raise InputError(f"{bag.path}: the sensor topics overlap for less than two control periods")
    # A sensor with several subscribers is sampled at the steps of the first.
    samples = {
        channel.topic: topics[channel.topic].sample_at(steps[spec.name])
        for spec in reversed(graph.controllers)
        for channel in spec.inputs
        if channel.topic in sensors
    }
    recorded_changes = read_gain_changes(bag, graph)
    changes = [change for change in recorded_changes if change.key not in fixed_keys]
    changes = select_gain_changes(changes, graph.managed_controllers)
    controllers = (
        schedule_gain_changes(spec, changes, steps[spec.name], graph.rate_hz)
        for spec in graph.controllers
    )
    make_plant = functools.partial(_RecordedPlant, [samples[topic] for topic in sensors])
    replay_graph = dataclasses.replace(
        graph,
        duration=(tick_count - 1) / graph.rate_hz,
        plant=NodeSpec(
            "/player", make_plant, {"bag": bag.path}, graph.plant.inputs, (*sensors.values(),)
        ),
        controllers=tuple(
            _inject_sporadic_inputs(spec, topics, steps[spec.name], graph.rate_hz)
            for spec in controllers
        ),
        watched=(),
        bodies=(),
        arena=(),
        limits=(),
        goal=None,
    )
    recorded = {}
    for command in graph.commands:
        spec = next(spec for spec in graph.controllers if command.request in spec.outputs)
        topic = command.request.topic if command.request.topic in topics else command.channel.topic
        if topic in topics:
            recorded[topic] = topics[topic].sample_at(steps[spec.name])
    skipped = {(change.key, change.node) for change in set(recorded_changes) - set(changes)}
    warnings = [
        f"The recorded changes of `{key}` on {node} were not applied: the replay sets that key, "
        "or its controller has no such gain."
        for key, node in sorted(skipped)
    ]
    time = np.arange(tick_count) / graph.rate_hz
    return Playback(replay_graph, time, recorded, warnings, _find_unmatched_commands(graph, bag))


def _find_unmatched_commands(graph: Graph, bag: Bag) -> list[str]:
    def remove_number(topic: str) -> str:
        return re.sub(r"_\d+/", "/", topic, count=1)

    replayed = {command.channel.topic for command in graph.commands}
    patterns = set(map(remove_number, replayed))
    topics = {topic.removesuffix("_request") for topic in bag.topics}
    recorded = {topic for topic in topics if remove_number(topic) in patterns}
    return sorted(recorded ^ replayed) if recorded else []


def _read_messages(
    bag: Bag, channels: Mapping[str, Channel], *, is_lockstep: bool
) -> dict[str, Messages]:
    signals = read_channels(bag, channels, include_message_index=not is_lockstep)
    if is_lockstep:
        # The timestamps are exact, while the recorder may receive a request before its inputs.
        return {topic: Messages.from_signal(signal) for topic, signal in signals.items()}
    return {topic: Messages(time, v[:, :-1], v[:, -1]) for topic, (time, v) in signals.items()}


def _has_lockstep_stamps(
    graph: Graph, topics: Mapping[str, Messages], sensor_topics: Collection[str]
) -> bool:
    """Return whether the requests have exactly the stamps of their inputs, as in lock-step."""
    requests = [command.request.topic for command in graph.commands]
    if not all(
        topic in topics and len(topics[topic].time) for topic in (*requests, *sensor_topics)
    ):
        return False
    # A recorder that starts or stops during a trial has a different span of each topic.
    times = [topics[topic].time for topic in (*requests, *sensor_topics)]
    start_s, end_s = max(time[0] for time in times), min(time[-1] for time in times)
    first, *others = (time[(start_s <= time) & (time <= end_s)] for time in times)
    return len(first) > 1 and all(np.array_equal(first, time) for time in others)


class _RecordedPlant:
    def __init__(self, samples: Sequence[Floats], _settings: Any) -> None:
        self._samples = samples
        self._tick = 0

    def sense(self) -> list[ArrayLike]:
        return [values[self._tick] for values in self._samples]

    def advance(self, commands: Sequence[Floats]) -> None:
        self._tick += 1

    def finished(self) -> bool:
        return False


def _inject_sporadic_inputs(
    spec: NodeSpec[Controller], topics: Mapping[str, Messages], steps: Steps, rate_hz: float
) -> NodeSpec[Controller]:
    """Return a node that reads its sporadic inputs from the recording instead of subscribing."""
    sporadic = {
        index: topics.get(channel.topic, _NO_MESSAGES)
        for index, channel in enumerate(spec.inputs)
        if channel.sporadic
    }
    if spec.factory is None or not sporadic:
        return spec
    make_controller = functools.partial(_ReplayedInputController, spec, sporadic, steps, rate_hz)
    inputs = tuple(channel for channel in spec.inputs if not channel.sporadic)
    return dataclasses.replace(spec, factory=make_controller, inputs=inputs)


class _ReplayedInputController:
    def __init__(
        self,
        spec: NodeSpec[Controller],
        sporadic: Mapping[int, Messages],
        steps: Steps,
        rate_hz: float,
        _settings: Any,
    ) -> None:
        self._controller = spec.build()
        self._inputs = [(i, m.values, m.find_latest_rows(steps)) for i, m in sporadic.items()]
        self._rate_hz = rate_hz

    def step(self, time: float, inputs: Sequence[Floats]) -> Sequence[ArrayLike]:
        tick, inputs = round(time * self._rate_hz), list(inputs)
        for index, values, rows in self._inputs:
            inputs.insert(index, values[rows[tick]].copy() if rows[tick] >= 0 else np.empty(0))
        return self._controller.step(time, inputs)
