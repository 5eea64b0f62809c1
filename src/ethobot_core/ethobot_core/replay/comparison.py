"""Comparison of replayed commands with the recorded ones."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ethobot_core.findings import Findings, Item, Plot, Section, Table
from ethobot_core.replay.playback import Playback
from ethobot_core.replay.timeline import Messages, Steps
from ethobot_core.types import Floats, Row, Signal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PLOTS = 6
_MAX_PLOT_POINTS = 2000
_TABLE_CAPTION = (
    "The replay is open loop: the sensor data stays as recorded, even after a command differs. "
    "Values are in their topic's SI units."
)


class CommandSeries(NamedTuple):
    """The recorded and replayed time series of one value of a command topic."""

    topic: str
    name: str
    recorded: Floats | None
    replayed: Floats

    @property
    def error(self) -> Floats:
        """The absolute difference per tick: 0 where both are NaN, infinite where only one is."""
        if self.recorded is None:
            return np.empty(0)
        both_nan = np.isnan(self.recorded) & np.isnan(self.replayed)
        with np.errstate(invalid="ignore"):
            error = np.nan_to_num(np.abs(self.recorded - self.replayed), nan=np.inf, posinf=np.inf)
        return np.where((self.recorded == self.replayed) | both_nan, 0.0, error)


def compare_commands(playback: Playback, replayed: Mapping[str, Signal]) -> list[CommandSeries]:
    """Pair each replayed request with its recording, or the guard's output if only that exists."""
    commands = []
    for command in playback.graph.commands:
        is_guarded = command.channel.topic in playback.recorded
        channel = command.channel if is_guarded else command.request
        if (signal := replayed.get(channel.topic)) is None:
            continue
        # The guard's last output is always a stop command.
        time = playback.time[:-1] if is_guarded else playback.time
        # An external node need not publish exactly once per tick.
        time = time[time < signal.time[-1] + 0.5 / playback.graph.rate_hz]
        values = Messages.from_signal(signal).sample_at(Steps.from_times(time))
        recorded = playback.recorded.get(channel.topic)
        for index, name in enumerate(channel.codec.names):
            expected = None if recorded is None else recorded[: len(values), index]
            commands.append(CommandSeries(channel.topic, name, expected, values[:, index]))
    return commands


def summarize_replay(commands: Sequence[CommandSeries], playback: Playback) -> Row:
    """Return the replay's row of `trials.csv`."""
    time = playback.time
    errors = [series.error for series in commands if series.recorded is not None]
    first_ticks = [int(np.argmax(error > 0)) for error in errors if error.any()]
    return {
        "ticks": max((len(series.replayed) for series in commands), default=0),
        "identical": not (first_ticks or playback.unmatched_topics) if errors else None,
        "first_difference_s": float(time[min(first_ticks)]) if first_ticks else None,
        "max_difference": max((float(error.max(initial=0)) for error in errors), default=None),
    }


def describe_replay(
    commands: Sequence[CommandSeries], playback: Playback, extra_sections: Sequence[Section] = ()
) -> Findings:
    """Build the report: a table of all commands, and plots of those that differ most."""
    row, time = summarize_replay(commands, playback), playback.time
    ranked = sorted(commands, key=lambda s: (-s.error.max(initial=0), -np.ptp(s.replayed)))
    span = f"{row['ticks']} ticks ({time[int(str(row['ticks'])) - 1]:g} s)"
    if row["identical"] is None:
        headline = f"Replayed {span}; the bag has no commands to compare with."
    elif unmatched := playback.unmatched_topics:
        headline = (
            f"The replayed team differs from the recorded one: only one of them has {unmatched[0]} "
            f"({len(unmatched)} such topics). The other commands differ by up to "
            f"{row['max_difference']:.3g}, over {span}."
        )
    elif row["identical"]:
        headline = f"The replayed commands are exactly the recorded ones, on all {span}."
    else:
        headline = (
            f"The replayed commands differ from {row['first_difference_s']:g} s on, by up to "
            f"{row['max_difference']:.3g} ({ranked[0].name} of {ranked[0].topic}), over {span}."
        )
    plotted = [s for s in ranked if s.error.any() or np.ptp(s.replayed)] or ranked[:1]
    items: list[Item] = [_plot_series(series, time) for series in plotted[:_MAX_PLOTS]]
    items.append(Table(_TABLE_CAPTION, [_make_row(s, time) for s in commands], "differences"))
    return Findings(headline, [Section("Commands", items), *extra_sections], {"replay": row})


def make_command_columns(commands: Sequence[CommandSeries], time: Floats) -> dict[str, Floats]:
    """Return the columns of `commands.csv`, padded with NaN to the length of `time`."""
    columns = {"time_s": time}
    for series in commands:
        for label, values in (("recorded", series.recorded), ("replayed", series.replayed)):
            if values is not None:
                padded = np.pad(values, (0, len(time) - len(values)), constant_values=np.nan)
                columns[f"{series.topic} {series.name} {label}"] = padded
    return columns


def _make_row(series: CommandSeries, time: Floats) -> Row:
    row: Row = {"Topic": series.topic, "Value": series.name}
    if len(error := series.error):
        row |= {
            "Ticks that differ": int(np.count_nonzero(error)),
            "First (s)": float(time[np.argmax(error > 0)]) if error.any() else None,
            "Largest": float(error.max()),
            "RMS": float(np.sqrt(np.mean(error**2))),
        }
    return row


def _plot_series(series: CommandSeries, time: Floats) -> Plot:
    rows = slice(0, len(series.replayed), 1 + len(series.replayed) // _MAX_PLOT_POINTS)
    data = {"time_s": time[rows], "replayed": series.replayed[rows]}
    if series.recorded is not None:
        data["recorded"] = series.recorded[rows]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        if "recorded" in data:
            axes.plot(data["time_s"], data["recorded"], color="0.7", linewidth=2, label="recorded")
        axes.plot(data["time_s"], data["replayed"], linewidth=0.7, label="replayed")
        axes.set(xlabel="Time (s)", ylabel=series.name)
        figure.legend(loc="outside upper center", ncols=2)

    name = re.sub(r"\W+", "_", f"{series.topic} {series.name}").strip("_")
    return Plot(name, f"{series.topic}, {series.name}.", draw, data, height=2.0)
