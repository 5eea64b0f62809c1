"""The description of an experiment's channels and nodes. It does not depend on ROS.

The guard, the recorder, the process layout and the bag reader all derive from it.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from numpy.typing import ArrayLike

from ethobot_core.errors import InputError
from ethobot_core.graph.scene import Barrier, Body, Frame, Limit, Rectangle, Rope, World
from ethobot_core.messages import NANOSECONDS_PER_SECOND, MessageCodec
from ethobot_core.types import Floats

GUARD = "/guard"
RECORDER = "/recorder"
STALE_AFTER_S = 0.2
"""The time without a valid reading or request after which the guard stops the robots."""
MAX_PROCESSES = 16
"""Localhost discovery matches at most 32 participants, and users' tools need some of those."""
MAX_ROS_COMMANDS = 100
"""Each robot adds a node and its topics, and discovery takes time quadratic in their number."""
MAX_BACKLOG_TICKS = 64
"""The maximum lead of the plant over the recorder."""
QUEUE_DEPTH = 4 * MAX_BACKLOG_TICKS
"""Each topic's queue holds the full backlog, so that no message is dropped."""


@dataclass(frozen=True)
class Channel:
    """A topic with its message codec and frame id. It carries one message per tick by default."""

    topic: str
    codec: MessageCodec
    frame: str = ""
    sporadic: bool = False
    """Published from outside the graph at any time. Nodes get the latest value, at first empty."""


@dataclass(frozen=True)
class Command:
    """A channel that drives a motor. Only the guard publishes it, clamped to `low` and `high`."""

    channel: Channel
    low: tuple[float, ...]
    high: tuple[float, ...]
    hold_on_stop: bool = False
    """On a stop, repeat the last value instead of zero, as a servo needs."""

    @cached_property
    def request(self) -> Channel:
        """The channel on which a controller requests this command."""
        return dataclasses.replace(self.channel, topic=f"{self.channel.topic}_request")


class Controller(Protocol):
    """The logic of a controller node."""

    def step(self, time: float, inputs: Sequence[Floats]) -> Sequence[ArrayLike]:
        """Compute the outputs at `time` s. Inputs and outputs are in the `NodeSpec`'s order."""


class Plant(Protocol):
    """The logic of a built-in simulator's node."""

    def sense(self) -> Sequence[ArrayLike]:
        """Return the values of the plant's outputs at this tick."""

    def advance(self, inputs: Sequence[Floats]) -> None:
        """Simulate one tick under the guard's commands."""

    def finished(self) -> bool:
        """Return whether the task has ended before the trial's duration."""


Logic = TypeVar("Logic", covariant=True)


@dataclass(frozen=True)
class NodeSpec(Generic[Logic]):
    """A node: its name, its logic, its ROS parameters and its channels."""

    name: str
    factory: Callable[[Any], Logic] | None
    """Creates the logic from `settings`. None marks an external node, which the user starts."""
    settings: Any
    inputs: tuple[Channel, ...]
    outputs: tuple[Channel, ...]
    facts: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)
    """The constants of the node's robot, which a learning agent observes."""

    def build(self) -> Logic:
        """Create the node's logic in its initial state."""
        if self.factory is None:
            raise ValueError(f"{self.name} is external")
        return self.factory(self.settings)


@dataclass(frozen=True)
class Graph:
    """The nodes and safety rules of a trial. The core adds the guard and the recorder."""

    rate_hz: float
    duration: float
    plant: NodeSpec[Plant]
    controllers: tuple[NodeSpec[Controller], ...]
    """In topological order: each node's inputs come from the plant or from earlier nodes."""
    commands: tuple[Command, ...]
    watched: tuple[Channel, ...]
    """The guard stops the robots if one of these sensors times out."""
    bodies: tuple[Body, ...] = ()
    arena: tuple[Rectangle, ...] = ()
    """The guard stops the robots if a body's centre is outside all these. A rig may override it."""
    limits: tuple[Limit, ...] = ()
    """The guard stops the robots if a value leaves its range."""
    goal: Limit | None = None
    """On a back end without the built-in plant, the task ends when this value leaves its range."""
    ropes: tuple[Rope, ...] = ()
    world: World | None = None
    stale_after: float = STALE_AFTER_S
    barrier: Barrier = Barrier()
    """Applies to the bodies that have a `drive`."""
    divergence_speed: float = 1000.0
    """The built-in plant has diverged if it moves a body faster than this, in m/s."""
    frames: tuple[Frame, ...] = ()
    """TF frames besides each body's `odom` and `base_link`, such as sensors and joints."""
    robot_descriptions: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """URDF text by topic."""
    external_tf_bodies: frozenset[str] = frozenset()
    """The bodies whose frames the user's own nodes publish."""

    @property
    def last_tick(self) -> int:
        """The tick at which `duration` has elapsed."""
        return compute_last_tick(self.duration, self.rate_hz)

    def get_stamp_ns(self, tick: int) -> int:
        """Convert a tick to simulated time in ns."""
        return round(tick * NANOSECONDS_PER_SECOND / self.rate_hz)

    def get_tick(self, stamp_ns: int) -> int:
        """Convert simulated time in ns to the nearest tick."""
        return round(stamp_ns * self.rate_hz / NANOSECONDS_PER_SECOND)

    @cached_property
    def managed_controllers(self) -> tuple[NodeSpec[Controller], ...]:
        """The controllers that are not external."""
        return tuple(spec for spec in self.controllers if spec.factory is not None)

    @cached_property
    def simulated_channels(self) -> tuple[Channel, ...]:
        """The outputs of the plant, and then of the controllers that are not external."""
        specs = (self.plant, *self.managed_controllers)
        return tuple(channel for spec in specs for channel in spec.outputs)

    @cached_property
    def guarded_channels(self) -> tuple[Channel, ...]:
        """The sensor channels that the guard subscribes to."""
        topics = [channel.topic for channel in self.watched]
        topics += [limit.topic for limit in self.limits]
        if self.arena or any(body.drive for body in self.bodies):
            topics += [body.topic for body in self.bodies]
        return tuple(self.channels[topic] for topic in dict.fromkeys(topics))

    @cached_property
    def required_sensors(self) -> tuple[Channel, ...]:
        """The plant's outputs that every back end must publish. The others are optional."""
        topics = {channel.topic for channel in self.guarded_channels}
        topics |= {body.topic for body in self.bodies} | ({self.goal.topic} if self.goal else set())
        topics |= {channel.topic for spec in self.controllers for channel in spec.inputs}
        return tuple(channel for channel in self.plant.outputs if channel.topic in topics)

    @cached_property
    def publishers(self) -> dict[str, str]:
        """The name of the publishing node, for each topic that ethobot publishes every tick."""
        specs = (self.plant, *self.managed_controllers)
        nodes = {channel.topic: spec.name for spec in specs for channel in spec.outputs}
        return nodes | {command.channel.topic: GUARD for command in self.commands}

    @cached_property
    def subscribers(self) -> dict[str, set[str]]:
        """The names of ethobot's subscribing nodes, for each topic."""
        nodes = {topic: {RECORDER} for topic in self.channels}
        for spec in (self.plant, *self.managed_controllers):
            for channel in spec.inputs:
                nodes[channel.topic].add(spec.name)
        for channel in (*self.guarded_channels, *(command.request for command in self.commands)):
            nodes[channel.topic].add(GUARD)
        return nodes

    @cached_property
    def channels(self) -> dict[str, Channel]:
        """All channels, by topic."""
        specs = (self.plant, *self.controllers)
        channels = (channel for spec in specs for channel in (*spec.outputs, *spec.inputs))
        return {channel.topic: channel for channel in channels}

    def strip_implementations(self) -> "Graph":
        """Return a copy that can be unpickled without importing the experiment's code."""
        empty: dict[str, Any] = {"factory": None, "settings": None}
        return dataclasses.replace(
            self,
            plant=dataclasses.replace(self.plant, **empty),
            controllers=tuple(dataclasses.replace(spec, **empty) for spec in self.controllers),
            world=None,
        )

    def check_ros_size(self) -> None:
        """Raise `InputError` if the graph is too large for its nodes to discover each other."""
        if len(self.commands) > MAX_ROS_COMMANDS:
            raise InputError(
                f"{len(self.commands)} robots are over the limit of {MAX_ROS_COMMANDS} on the ROS "
                "graph; `ethobot study` simulates larger teams without ROS"
            )

    def assign_processes(
        self, process_count: int, *, isolate_controllers: bool = False
    ) -> list[list[str]]:
        """Return the node names of each process. The recorder is in the first one.

        With `isolate_controllers`, no controller shares a process with the other nodes, even if
        that takes a second process.
        """
        infrastructure = [[RECORDER], [self.plant.name], [GUARD]]
        remaining = min(process_count, MAX_PROCESSES) - len(infrastructure)
        # The guard shares a process with a controller only if there are too few processes.
        if remaining > 0:
            return infrastructure + group_by_robot(self.managed_controllers, remaining)
        if isolate_controllers:
            others = _partition_round_robin(infrastructure, max(process_count - 1, 1))
            return others + group_by_robot(self.managed_controllers, 1)
        robots = group_by_robot(self.managed_controllers, process_count)
        return _partition_round_robin(infrastructure + robots, process_count)


def group_by_robot(specs: Sequence[NodeSpec[Controller]], process_count: int) -> list[list[str]]:
    """Split node names into at most `process_count` groups, keeping each robot's nodes together."""
    by_robot: dict[str, list[str]] = {}
    for spec in specs:
        by_robot.setdefault(spec.name.rpartition("/")[0], []).append(spec.name)
    return _partition_round_robin(list(by_robot.values()), max(process_count, 1))


def _partition_round_robin(groups: list[list[str]], count: int) -> list[list[str]]:
    partitions = (groups[first::count] for first in range(min(count, len(groups))))
    return [[name for group in partition for name in group] for partition in partitions]


def compute_last_tick(duration: float, rate_hz: float) -> int:
    """Return the index of the last tick of a trial of `duration` s. The first tick is 0."""
    return max(1, round(duration * rate_hz))
