"""Plots of one trial, simulated or real."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.experiment.tracks import wrap_angle
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Plot
from ethobot_core.types import Floats
from towing_ctrl.analysis.metrics import compute_sliding_speed, get_robot_bodies
from towing_ctrl.channels import LOAD, get_robot_channels
from towing_ctrl.config import TowingConfig

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_POINTS = 1000
_MAX_LINES = 8
_MAX_LEGEND_ROBOTS = 4


def format_robot_label(trial: Trial[TowingConfig], number: int) -> str:
    """Format a robot's number, with its maximum speed if the trial's config was recorded."""
    if trial.explicit_keys is not None:
        return f"robot {number}"
    return f"robot {number} ({100 * trial.config.max_speeds[number - 1]:g} cm/s)"


def plot_trial(trial: Trial[TowingConfig], prefix: str = "") -> list[Plot]:
    """Plot speeds and rotation, and commands and tensions if they were recorded."""
    load = trial.tracks.of(LOAD)
    time = np.linspace(load.time[0], load.time[-1], min(len(load), _MAX_POINTS))
    robots = dict(enumerate(get_robot_bodies(trial)[:_MAX_LINES], 1))
    slowest = min(trial.config.max_speeds) if trial.is_key_known("max_speeds") else None
    limit_caption = " The dashed line is the slowest robot's top speed." if slowest else ""
    speeds = {
        format_robot_label(trial, number): compute_sliding_speed(trial.tracks.of(body), time)
        for number, body in robots.items()
    }
    speeds[LOAD] = compute_sliding_speed(load, time)
    rotation = {LOAD: np.interp(time, load.time, wrap_angle(load.yaw))}
    plots = [
        _plot_lines(
            f"{prefix}speeds", f"Speed over 2 s.{limit_caption}", time, speeds, _SPEED_AXIS, slowest
        ),
        _plot_lines(
            f"{prefix}rotation", "The load's angle from square.", time, rotation, _ANGLE_AXIS, 0.0
        ),
    ]
    channels = [get_robot_channels(number) for number in robots]
    commands = [robot.cmd_vel.topic for robot in channels]
    tensions = [robot.inputs.rope_force.topic for robot in channels]
    for topics, name, caption, axis, reference_level in (
        (commands, "commands", f"Each robot's speed command.{limit_caption}", _SPEED_AXIS, slowest),
        (tensions, "tensions", "Each robot's measured tension.", _FORCE_AXIS, None),
    ):
        # The last command is the guard's stop, not the controller's output.
        lines = {
            format_robot_label(trial, number): np.interp(
                time, signal.time[:-1], signal.values[:-1, 0]
            )
            for number, topic in enumerate(topics, 1)
            if (signal := trial.signals.get(topic)) is not None and len(signal.time) > 1
        }
        if lines:
            plots.append(_plot_lines(prefix + name, caption, time, lines, axis, reference_level))
    return plots


_SPEED_AXIS = ("Speed (cm/s)", 100.0, "m_s")
_ANGLE_AXIS = ("Rotation (°)", math.degrees(1), "rad")
_FORCE_AXIS = ("Tension (N)", 1.0, "n")


def _plot_lines(
    name: str,
    caption: str,
    time: Floats,
    lines: Mapping[str, Floats],
    axis: tuple[str, float, str],
    reference_level: float | None,
) -> Plot:
    label, scale, unit = axis

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        for body, values in lines.items():
            colour, width = ("black", 1.3) if body == LOAD else (None, 0.8)
            axes.plot(time, values * scale, label=body, color=colour, linewidth=width)
        if reference_level is not None:
            axes.axhline(reference_level * scale, color="0.4", linestyle="--", linewidth=0.7)
        axes.set(xlabel="Time (s)", ylabel=label)
        if 1 < len(lines) <= _MAX_LEGEND_ROBOTS + 1:
            figure.legend(loc="outside upper center", ncols=3, columnspacing=0.8, handlelength=1)

    columns = {"_".join([*body.split()[:2], unit]): values for body, values in lines.items()}
    return Plot(name, caption, draw_figure, {"time_s": time, **columns})
