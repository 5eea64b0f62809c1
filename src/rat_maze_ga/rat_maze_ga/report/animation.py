"""An animation of a trial, seen from above."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.findings import Animation
from rat_maze_ga.analysis.metrics import TrialAnalysis
from rat_maze_ga.report.trial_figures import draw_mazes, normalize_points, to_xy

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

_FPS = 20
_PLAYBACK_SPEED = 5
_MAX_FRAME_COUNT = 240
_TRAIL_FRAME_COUNT = 12
_HEADING_LINE_LENGTH = 0.09


def make_animation(analysis: TrialAnalysis) -> Animation:
    """Animate the start of a trial, with a trail behind the rat."""
    track, arena = analysis.track.drop_missing(), analysis.arena
    time = np.arange(0, track.time[-1] + 1e-9, _PLAYBACK_SPEED / _FPS)[:_MAX_FRAME_COUNT]
    rows = (np.searchsorted(track.time, time, "right") - 1).clip(0)
    positions = normalize_points(arena, track[rows].points)
    noses = positions + _HEADING_LINE_LENGTH * np.exp(1j * track.yaw[rows])

    def setup_figure(figure: "Figure") -> Callable[[int], Sequence["Artist"]]:
        axes = figure.subplots()
        draw_mazes(axes, [arena], [0j])
        (trail,) = axes.plot([], [], color="C0", alpha=0.4, linewidth=2)
        (body,) = axes.plot([], [], "o-", color="C1", markevery=[0], markersize=9, linewidth=2)
        clock = axes.text(-1, 1, "")

        def update_frame(frame: int) -> Sequence["Artist"]:
            trail.set_data(*to_xy(positions[max(frame - _TRAIL_FRAME_COUNT, 0) : frame + 1]).T)
            body.set_data(*to_xy(np.array([positions[frame], noses[frame]])).T)
            clock.set_text(f"{time[frame]:.0f} s")
            return [trail, body, clock]

        return update_frame

    caption = f"The first {time[-1]:.0f} s from above, at {_PLAYBACK_SPEED} times real speed."
    return Animation("maze", caption, setup_figure, len(time), _FPS, (960, 440))
