"""Plots of a trial: the effector's path, its distance to the target, voltages and tensions."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Plot
from ethobot_core.graph import Channel
from ethobot_core.types import Floats
from gfs_cable.analysis.metrics import TARGET_RADIUS_M, Trajectory, read_trajectory
from gfs_cable.channels import get_robot_channels
from gfs_cable.config import CableConfig
from gfs_cable.rig import Workspace

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_POINTS = 2001
_MAX_PLOTTED_ROBOTS = 8
_MIN_DISTANCE_M = 1e-4


def get_known_anchors(trial: Trial[CableConfig]) -> Floats:
    """Return the anchors, or an empty array for a recording without a config."""
    is_known = trial.explicit_keys is None or trial.is_key_known("anchors")
    return trial.config.make_scenario().anchors if is_known else np.empty((0, 2))


def decimate_trajectory(trajectory: Trajectory) -> Trajectory:
    """Return at most `_MAX_POINTS` evenly spaced samples."""
    stride = math.ceil(len(trajectory.time) / _MAX_POINTS)
    return Trajectory(*(array[::stride] for array in trajectory))


def resample_channel(trial: Trial[CableConfig], channel: Channel, time: Floats) -> Floats | None:
    """Interpolate a scalar channel at `time`. Return None if it was not recorded."""
    signal = trial.signals.get(channel.topic)
    if signal is None or not len(signal.time):
        return None
    return np.interp(time, signal.time, signal.values[:, 0])


def draw_rig(axes: "Axes", anchors: Floats) -> None:
    if len(anchors):
        axes.fill(*Workspace(anchors).corners.T, color="0.95", linewidth=0)
        axes.plot(*anchors.T, "s", color="0.3", markersize=3)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel="x (m)", ylabel="y (m)")


def draw_paths(axes: "Axes", anchors: Floats, trajectories: Mapping[str, Trajectory]) -> None:
    """Draw labelled effector paths of one scenario, the target's path and its final region."""
    from matplotlib.patches import Circle

    draw_rig(axes, anchors)
    for label, trajectory in trajectories.items():
        axes.plot(*trajectory.effector.T, label=label, linewidth=0.8)
    target = next(iter(trajectories.values())).target
    axes.plot(*target.T, color="black", linestyle=":", linewidth=0.6)
    axes.add_patch(Circle(tuple(target[-1]), TARGET_RADIUS_M, fill=False, linewidth=0.6, zorder=3))


def draw_distances(axes: "Axes", trajectories: Mapping[str, Trajectory]) -> None:
    """Draw each trajectory's distance to the target on a logarithmic axis."""
    for label, trajectory in trajectories.items():
        distance_mm = 1000 * np.maximum(trajectory.distance, _MIN_DISTANCE_M)
        axes.plot(trajectory.time, distance_mm, label=label, linewidth=0.7)
    axes.axhline(1000 * TARGET_RADIUS_M, color="0.4", linestyle="--", linewidth=0.7)
    axes.set(xlabel="Time (s)", ylabel="Distance (mm)", yscale="log", ylim=(0.08, None))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def to_columns(trajectory: Trajectory) -> dict[str, Floats]:
    """Convert a trajectory to the columns of a figure's CSV file."""
    names = ("time_s", "x_m", "y_m", "target_x_m", "target_y_m", "distance_m")
    values = (trajectory.time, *trajectory.effector.T, *trajectory.target.T, trajectory.distance)
    return dict(zip(names, values, strict=True))


def plot_trial(trial: Trial[CableConfig]) -> list[Plot]:
    """Plot the path and distance, and the voltages and tensions if they were recorded."""
    trajectory, anchors = decimate_trajectory(read_trajectory(trial)), get_known_anchors(trial)
    trajectories, columns = {"effector": trajectory}, to_columns(trajectory)
    plots = [
        Plot(
            "path",
            "The effector's path. The ring is the 2 cm target region.",
            lambda figure: draw_paths(figure.subplots(), anchors, trajectories),
            columns,
        ),
        Plot(
            "distance",
            "Distance to the target. The dashed line is 2 cm.",
            lambda figure: draw_distances(figure.subplots(), trajectories),
            columns,
        ),
    ]
    for quantity, unit in (("voltage", "V"), ("tension", "N")):
        series = {}
        for robot in range(1, _MAX_PLOTTED_ROBOTS + 1):
            channel = getattr(get_robot_channels(robot), quantity)
            if (values := resample_channel(trial, channel, trajectory.time)) is not None:
                series[robot] = values
        if series:
            plots.append(_plot_series(quantity, unit, trajectory.time, series))
    return plots


def _plot_series(quantity: str, unit: str, time: Floats, series: Mapping[int, Floats]) -> Plot:
    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        for robot, values in series.items():
            axes.plot(time, values, label=str(robot), linewidth=0.6)
        axes.set(xlabel="Time (s)", ylabel=f"{quantity.capitalize()} ({unit})")
        figure.legend(
            loc="outside upper center", ncols=len(series), columnspacing=0.8, handlelength=1
        )

    columns = {f"robot_{robot}_{unit.lower()}": values for robot, values in series.items()}
    caption = f"The {quantity} of robots {min(series)} to {max(series)}."
    return Plot(f"{quantity}s", caption, draw_figure, {"time_s": time, **columns})
