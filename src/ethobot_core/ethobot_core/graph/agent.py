"""A robot as a learning agent: its topics as one observation vector and one action vector.

Learning environments and ONNX policies both take the layout from here, so that a policy runs on
exactly the values that it was trained on.
"""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ethobot_core.graph.spec import Channel, Controller, Graph, NodeSpec
from ethobot_core.types import Floats


@dataclasses.dataclass(frozen=True)
class Agent:
    """The interface of the node that publishes a robot's requests."""

    node_name: str
    inputs: tuple[Channel, ...]
    requests: tuple[Channel, ...]
    facts: dict[str, ArrayLike]
    """The robot's constants, which follow the inputs in an observation."""

    @property
    def name(self) -> str:
        """The node's namespace, such as `robot_1`."""
        return self.node_name.strip("/").rpartition("/")[0] or self.node_name.strip("/")

    @cached_property
    def fact_values(self) -> Floats:
        """The values of `facts` as one vector."""
        return np.concatenate([np.empty(0), *self.facts.values()], axis=None)

    @property
    def observation_names(self) -> list[str]:
        """The name of each element of an observation."""
        facts = [
            f"{name}[{index}]" if np.ndim(value) else name
            for name, value in self.facts.items()
            for index in range(np.size(value))
        ]
        return self._list_value_names(self.inputs) + facts

    @property
    def action_names(self) -> list[str]:
        """The name of each element of an action."""
        return self._list_value_names(self.requests)

    def make_observation(self, inputs: Sequence[Floats]) -> NDArray[np.float32]:
        """Concatenate the inputs' values and the facts. A channel without a message gives NaN."""
        parts = [
            values if len(values) else np.full(len(channel.codec.names), np.nan)
            for channel, values in zip(self.inputs, inputs, strict=True)
        ]
        return np.concatenate([*parts, self.fact_values], dtype=np.float32)

    def split_action(self, action: Floats) -> list[Floats]:
        """Return the values of each request."""
        return [action[columns] for columns in self._request_columns]

    @cached_property
    def _request_columns(self) -> list[slice]:
        return list(get_columns(self.requests).values())

    def _list_value_names(self, channels: Sequence[Channel]) -> list[str]:
        return [
            f"{channel.topic.removeprefix(f'/{self.name}/')}:{name}"
            for channel in channels
            for name in channel.codec.names
        ]


def get_columns(channels: Sequence[Channel]) -> dict[str, slice]:
    """Return each topic's columns in a vector that concatenates the values of `channels`."""
    columns, stop = {}, 0
    for channel in channels:
        start, stop = stop, stop + len(channel.codec.names)
        columns[channel.topic] = slice(start, stop)
    return columns


def detach_agents(graph: Graph) -> tuple[Graph, list[Agent]]:
    """Make every node that publishes a request external. Return that graph, and those nodes."""
    request_topics = {command.request.topic for command in graph.commands}
    agents: list[Agent] = []
    specs: list[NodeSpec[Controller]] = []
    for spec in graph.controllers:
        if requests := tuple(c for c in spec.outputs if c.topic in request_topics):
            agents.append(Agent(spec.name, spec.inputs, requests, spec.facts))
            spec = dataclasses.replace(spec, factory=None, settings=None, outputs=requests)
        specs.append(spec)
    return dataclasses.replace(graph, controllers=tuple(specs)), agents


def get_action_limits(graph: Graph, agent: Agent) -> tuple[Floats, Floats]:
    """Return the lower and upper bounds to which the guard clamps the agent's action."""
    by_topic = {command.request.topic: command for command in graph.commands}
    commands = [by_topic[request.topic] for request in agent.requests]
    return np.hstack([c.low for c in commands]), np.hstack([c.high for c in commands])
