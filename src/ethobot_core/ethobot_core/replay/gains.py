"""Replay of recorded gain changes, each on the step that first used it."""

import dataclasses
import functools
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.bags.gain_changes import GainChange
from ethobot_core.graph import Controller, NodeSpec
from ethobot_core.graph.gains import ControllerGains
from ethobot_core.replay.timeline import Steps
from ethobot_core.types import Floats


def schedule_gain_changes(
    spec: NodeSpec[Controller], changes: Sequence[GainChange], steps: Steps, rate_hz: float
) -> NodeSpec[Controller]:
    """Return a node that applies those of `changes` that were made to the node `spec`."""
    # A real-time change and its step's request are stamped separately, so take the nearest step.
    boundaries = (steps.time + np.append(steps.time[1:], steps.time[-1] + 1 / rate_hz)) / 2
    schedule = [
        (int(np.searchsorted(boundaries, change.time_s)), change)
        for change in changes
        if change.node == spec.name
    ]
    if not schedule:
        return spec
    factory = functools.partial(_ScheduledGainController, spec, schedule, rate_hz)
    return dataclasses.replace(spec, factory=factory)


def select_gain_changes(
    changes: Sequence[GainChange], specs: Sequence[NodeSpec[Controller]]
) -> list[GainChange]:
    """Return the changes of gains that the controllers `specs` have."""
    nodes = {change.node for change in changes}
    gains = {
        spec.name: ControllerGains(spec.build()).initial for spec in specs if spec.name in nodes
    }
    return [change for change in changes if change.key in gains.get(change.node, ())]


class _ScheduledGainController:
    def __init__(
        self,
        spec: NodeSpec[Controller],
        schedule: Sequence[tuple[int, GainChange]],
        rate_hz: float,
        _settings: Any,
    ) -> None:
        self._logic = spec.build()
        self._gains = ControllerGains(self._logic)
        self._schedule, self._rate_hz = deque(schedule), rate_hz

    def step(self, time: float, inputs: Sequence[Floats]) -> Sequence[ArrayLike]:
        while self._schedule and self._schedule[0][0] <= round(time * self._rate_hz):
            _, change = self._schedule.popleft()
            self._gains.set_values({change.key: change.value})
        return self._logic.step(time, inputs)
