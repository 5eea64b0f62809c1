"""A finished trial, in the single form that the analysis accepts."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

import numpy as np

from ethobot_core.config import AnyConfig
from ethobot_core.errors import RunError
from ethobot_core.experiment.quality import Quality
from ethobot_core.experiment.tracks import CENTRE, Track, Tracks
from ethobot_core.graph.faults import Fault
from ethobot_core.graph.standard_channels import parse_pose_topic
from ethobot_core.types import Floats, Row, Signal

TrialFunction = TypeVar("TrialFunction", bound=Callable[[Any], Any])


@dataclass(frozen=True)
class Trial(Generic[AnyConfig]):
    """A simulated trial, a bag or a lab's tracking file."""

    config: AnyConfig
    tracks: Tracks
    signals: Mapping[str, Signal] = field(default_factory=dict)
    """The messages by topic. A tracking file has none."""
    explicit_keys: frozenset[str] | None = None
    """For a file without a recorded config, the keys whose values are known. None means all."""
    labels: Row = field(default_factory=dict)
    """Additional columns for `trials.csv`, such as a condition parsed from the file's name."""
    quality: Quality | None = field(default=None, kw_only=True)
    """What the plausibility stage changed. None for a simulation that was not recorded."""
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """The results of `cache_per_trial` functions."""

    @property
    def quality_error(self) -> str:
        """Why the tracks are too implausible for the trial to be in a mean, or an empty string."""
        return self.quality.error if self.quality else ""

    def is_key_known(self, key: str) -> bool:
        """Return whether the config's value of `key` describes this trial, or is only a default."""
        return self.explicit_keys is None or key in self.explicit_keys


class TrialStoppedError(RunError):
    """The guard stopped a simulated trial, or its plant diverged. `trial` ends at that fault."""

    def __init__(self, reason: str, trial: Trial[Any] | None = None) -> None:
        super().__init__(reason)
        self.trial = trial


def raise_for_fault(trial: Trial[Any], fault: Fault | None) -> None:
    """Raise `TrialStoppedError` with the valid ticks of a simulated `trial`, if it has a fault."""
    if fault:
        ticks = slice(fault.tick_count)
        signals = {k: Signal(time[ticks], rows[ticks]) for k, (time, rows) in trial.signals.items()}
        raise TrialStoppedError(fault.reason, make_trial_from_signals(trial.config, signals))


def cache_per_trial(function: TrialFunction) -> TrialFunction:
    """Memoise a function of a trial on that trial, so that scores and figures share its result."""
    key = f"{function.__module__}.{function.__qualname__}"

    @functools.wraps(function)
    def wrapper(trial: Trial[Any]) -> Any:
        if key not in trial.cache:
            trial.cache[key] = function(trial)
        return trial.cache[key]

    return cast(TrialFunction, wrapper)


def make_trial_from_signals(
    config: AnyConfig, signals: Mapping[str, Signal], explicit_keys: frozenset[str] | None = None
) -> Trial[AnyConfig]:
    """Create a trial in which each `/BODY/pose` topic is the track of BODY."""
    tracks = {
        (body, CENTRE): Track(time, *values.T)
        for topic, (time, values) in signals.items()
        if (body := parse_pose_topic(topic)) is not None
    }
    return Trial(config, Tracks(tracks), signals, explicit_keys)


def make_trial_from_ticks(
    config: AnyConfig, rate_hz: float, values_by_topic: Mapping[str, Floats]
) -> Trial[AnyConfig]:
    """Create a trial from a compiled loop's arrays, which have one row per tick."""
    time = np.arange(len(next(iter(values_by_topic.values())))) / rate_hz
    signals = {topic: Signal(time, rows) for topic, rows in values_by_topic.items()}
    return make_trial_from_signals(config, signals)
