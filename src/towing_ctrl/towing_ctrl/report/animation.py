"""An animation of a trial, viewed from above."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.experiment.tracks import Track
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Animation
from ethobot_core.types import Floats
from towing_ctrl import rig
from towing_ctrl.analysis.metrics import get_robot_bodies
from towing_ctrl.channels import LOAD
from towing_ctrl.config import TowingConfig
from towing_ctrl.report.trial_figures import format_robot_label

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

_FPS = 20
_MAX_FRAMES = 160
_SLACK_THRESHOLD_M = 0.015
"""A rope whose ends are this much closer than its length is drawn as slack."""


def make_top_view(trial: Trial[TowingConfig]) -> Animation:
    """Animate the load, the ropes and the robots."""
    track = trial.tracks.of(LOAD)
    duration = float(track.time[-1] - track.time[0])
    time = np.linspace(track.time[0], track.time[-1], min(_MAX_FRAMES, 2 + int(duration * _FPS)))
    centre, heading = _resample_pose(track, time)
    bodies = [_resample_pose(trial.tracks.of(b), time) for b in get_robot_bodies(trial)]
    robots, robot_headings = np.reshape(bodies, (-1, 2, len(time))).transpose(1, 2, 0)
    # Positions are complex numbers here, so that multiplication rotates them.
    offsets = ((robots[0] - centre[0]) / heading[0]).imag
    anchors = centre[:, None] + heading[:, None] * (rig.LOAD_WIDTH / 2 + 1j * offsets)
    hitches = robots - rig.HITCH_OFFSET * robot_headings
    lengths = np.abs(hitches - anchors)
    min_rope_length = trial.config.plant.rope_length if trial.explicit_keys is None else 0
    is_taut = lengths > np.median(lengths, axis=0).clip(min_rope_length) - _SLACK_THRESHOLD_M
    half_length = rig.compute_load_length(len(bodies)) / 2
    corners = np.array([1, -1, -1, 1]) * rig.LOAD_WIDTH / 2 + 1j * half_length * np.array(
        [1, 1, -1, -1]
    )
    outline = centre[:, None] + heading[:, None] * corners
    all_points = _to_xy(np.concatenate([outline.ravel(), robots.ravel()]))

    def setup_figure(figure: "Figure") -> Callable[[int], Sequence["Artist"]]:
        from matplotlib.collections import LineCollection
        from matplotlib.patches import Circle, Polygon

        axes = figure.subplots()
        axes.update_datalim([all_points.min(axis=0) - 0.1, all_points.max(axis=0) + 0.1])
        axes.set_aspect("equal", adjustable="datalim")
        axes.set(xlabel="x (m)", ylabel="y (m)")
        axes.plot(centre.real, centre.imag, color="0.85")
        bar = Polygon(_to_xy(outline[0]), color="0.25")
        ropes = LineCollection([], linewidths=0.9)
        discs = [
            Circle((0, 0), rig.ROBOT_RADIUS, color=f"C{n - 1}", label=format_robot_label(trial, n))
            for n in range(1, len(bodies) + 1)
        ]
        axes.add_collection(ropes, autolim=False)
        for patch in (bar, *discs):
            axes.add_artist(patch)
        if 0 < len(discs) <= 5:
            figure.legend(handles=discs, loc="outside upper center", ncols=len(discs))
        clock = axes.text(0.01, 0.98, "", transform=axes.transAxes, va="top")

        def update_frame(frame: int) -> Sequence["Artist"]:
            bar.set_xy(_to_xy(outline[frame]))
            ropes.set_segments(list(_to_xy(np.stack([anchors[frame], hitches[frame]], axis=1))))
            ropes.set_color(["0.25" if taut else "0.85" for taut in is_taut[frame]])
            for disc, position in zip(discs, robots[frame], strict=True):
                disc.set_center((position.real, position.imag))
            clock.set_text(f"{time[frame]:.0f} s")
            return [ropes, bar, *discs, clock]

        return update_frame

    speedup = duration / (len(time) / _FPS)
    caption = f"From above, at {speedup:.2g} times real speed. A pale rope is slack."
    return Animation("towing", caption, setup_figure, len(time), _FPS, (960, 340))


def _resample_pose(track: Track, time: Floats) -> "np.ndarray":
    yaw = np.unwrap(np.nan_to_num(track.yaw))
    position = np.interp(time, track.time, track.x + 1j * track.y)
    return np.array([position, math.e ** (1j * np.interp(time, track.time, yaw))])


def _to_xy(positions: "np.ndarray") -> Floats:
    return np.stack([positions.real, positions.imag], axis=-1)
