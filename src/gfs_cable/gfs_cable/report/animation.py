"""A top-view animation of a trial."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Animation
from gfs_cable.analysis.metrics import TARGET_RADIUS_M, read_trajectory
from gfs_cable.channels import get_robot_channels
from gfs_cable.config import CableConfig
from gfs_cable.report.trial_figures import draw_rig, get_known_anchors, resample_channel

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

_FPS = 20
_MAX_FRAMES = 200
_SLACK_TENSION_N = 0.01


def make_top_view(trial: Trial[CableConfig]) -> Animation:
    trajectory, anchors = read_trajectory(trial), get_known_anchors(trial)
    duration = float(trajectory.time[-1])
    frame_count = min(_MAX_FRAMES, 2 + int(duration * _FPS))
    rows = np.linspace(0, len(trajectory.time) - 1, frame_count).astype(int)
    time, effector, target = (array[rows] for array in trajectory)
    is_taut = np.ones((len(anchors), frame_count), bool)
    for index in range(len(anchors)):
        tension = resample_channel(trial, get_robot_channels(index + 1).tension, time)
        if tension is not None:
            is_taut[index] = tension > _SLACK_TENSION_N

    def setup_figure(figure: "Figure") -> Callable[[int], Sequence["Artist"]]:
        from matplotlib.collections import LineCollection
        from matplotlib.patches import Circle

        axes = figure.subplots()
        axes.update_datalim(np.concatenate([effector, target]))
        draw_rig(axes, anchors)
        axes.autoscale_view()
        cables = LineCollection([], linewidths=0.8)
        axes.add_collection(cables, autolim=False)
        target_circle = Circle((0, 0), TARGET_RADIUS_M, fill=False, color="C1")
        axes.add_artist(target_circle)
        (trail,) = axes.plot([], [], "-o", color="C0", markersize=4, markevery=[-1])
        time_label = axes.text(0.01, 0.98, "", transform=axes.transAxes, va="top")

        def update_artists(frame: int) -> Sequence["Artist"]:
            cables.set_segments([np.array([anchor, effector[frame]]) for anchor in anchors])
            cables.set_color(["0.3" if taut else "0.85" for taut in is_taut[:, frame]])
            target_circle.set_center(tuple(target[frame]))
            trail.set_data(*effector[: frame + 1].T)
            time_label.set_text(f"{time[frame]:.1f} s")
            return [cables, target_circle, trail, time_label]

        return update_artists

    speedup = duration / (frame_count / _FPS)
    caption = f"Top view at {speedup:.2g} times real speed. A pale cable is slack or detached."
    return Animation("cable", caption, setup_figure, frame_count, _FPS, (800, 480))
