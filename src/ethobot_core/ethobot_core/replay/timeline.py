"""Reconstruction of each controller's step times, and of the inputs it had received by then."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from ethobot_core.bags.batch import Integers
from ethobot_core.errors import InputError
from ethobot_core.graph import Graph
from ethobot_core.types import Floats, Signal

_STAMP_TOLERANCE_S = 1e-3
_RELATIVE_RATE_TOLERANCE = 0.2
_MAX_DURATION_S = 24 * 3600.0


class Steps(NamedTuple):
    """A controller's step times (s), and the index in the bag of each step's command request."""

    time: Floats
    bag_indices: Floats

    @classmethod
    def from_times(cls, time: Floats) -> Self:
        """Create steps whose inputs are selected by timestamp only."""
        return cls(time, np.full(len(time), np.inf))

    def truncate(self, count: int) -> "Steps":
        """Return the first `count` steps."""
        return Steps(self.time[:count], self.bag_indices[:count])


class Messages(NamedTuple):
    """A topic's timestamps (s) and values, and the index in the bag of each message."""

    time: Floats
    values: Floats
    bag_indices: Floats

    @classmethod
    def from_signal(cls, signal: Signal) -> Self:
        """Create messages that count as received at their timestamps."""
        return cls(*signal, np.full(len(signal.time), -np.inf))

    def drop_missing(self) -> "Messages":
        """Drop the messages that contain NaN, as a real-time node does."""
        is_valid = ~np.isnan(self.values).any(axis=1)
        return Messages(*(column[is_valid] for column in self))

    def find_latest_rows(self, steps: Steps) -> Integers:
        """Return the row of the last message received before each step, or -1 if there is none.

        A pose has its camera frame's timestamp but arrives later, so a message must also precede
        the step's request in the bag.
        """
        stamped_count = np.searchsorted(self.time, steps.time + _STAMP_TOLERANCE_S, side="right")
        monotonic_indices = np.minimum.accumulate(self.bag_indices[::-1])[::-1]
        received_count = np.searchsorted(monotonic_indices, steps.bag_indices, side="right")
        return np.asarray(np.minimum(stamped_count, received_count) - 1)

    def sample_at(self, steps: Steps) -> Floats:
        """Sample with a zero-order hold. Steps before the first message get that message."""
        return np.asarray(self.values[self.find_latest_rows(steps).clip(0)])


def reconstruct_steps(
    graph: Graph,
    topics: Mapping[str, Messages],
    sensor_topics: Sequence[str],
    max_duration_s: float | None,
) -> dict[str, Steps]:
    """Return equally many steps per controller: its recorded requests, or else one per period."""
    spans = [topics[topic].time[[0, -1]] for topic in sensor_topics or topics]
    start_s, end_s = max(first for first, _ in spans), min(last for _, last in spans)
    duration_s = min(end_s - start_s, max_duration_s or np.inf)
    if duration_s > _MAX_DURATION_S:
        raise InputError(f"the recorded timestamps span {duration_s / 3600:.0f} h; set `duration`")
    tick_count = int((duration_s + _STAMP_TOLERANCE_S) * graph.rate_hz) + 1
    periodic_steps = Steps.from_times(start_s + np.arange(tick_count) / graph.rate_hz)
    steps = {spec.name: periodic_steps for spec in graph.controllers}
    requests = {command.request.topic for command in graph.commands} & topics.keys()
    for spec in graph.controllers:
        for time, _, indices in (topics[c.topic] for c in spec.outputs if c.topic in requests):
            count = int(np.sum(time <= start_s + duration_s + _STAMP_TOLERANCE_S))
            if abs(count - tick_count) <= _RELATIVE_RATE_TOLERANCE * tick_count:
                known_indices = np.where(indices < 0, np.inf, indices)
                steps[spec.name] = Steps(time, known_indices).truncate(count)
    count = min(len(node_steps.time) for node_steps in steps.values())
    return {name: node_steps.truncate(count) for name, node_steps in steps.items()}
