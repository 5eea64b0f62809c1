"""A top-view video of a trial."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ethobot_core.findings import Animation
from rat_td.analysis.behaviour_labels import UNKNOWN, label_behaviours
from rat_td.analysis.kinematics import Pair, to_complex
from rat_td.config import RATE_HZ
from rat_td.controllers.behaviours import BEHAVIOUR_NAMES
from rat_td.robot_description import CENTRE, HEAD, NECK, TAIL

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

_MAX_FRAME_COUNT, _TICKS_PER_FRAME = 150, 2
_DISC_INDICES = np.linspace(0.25, 2.95, 16)  # fractional keypoint indices, from tail base to head
_DISC_SIZES = np.interp(_DISC_INDICES, [0.25, 1, 2, 2.3, 3], [0.3, 0.25, 0.15, 0.15, 0.03])


def animate_pair(pair: Pair, arena: tuple[float, float] | None) -> Animation:
    """Animate the best-tracked 15 s of a pair. `arena` is in body lengths."""
    ticks = _select_ticks(pair)
    spines = np.array([to_complex(rat.keypoints[ticks]) for rat in pair])
    midpoints = (spines[..., CENTRE] + spines[..., HEAD]) / 2
    spines[..., NECK] = np.where(np.isnan(spines[..., NECK]), midpoints, spines[..., NECK])
    segment, fraction = _DISC_INDICES.astype(int), _DISC_INDICES % 1
    discs = spines[..., segment] * (1 - fraction) + spines[..., segment + 1] * fraction
    tails = spines[..., [TAIL]] + (spines[..., [TAIL]] - spines[..., [CENTRE]]) * np.array([0, 0.5])
    labels = np.array([label_behaviours(rat)[ticks] for rat in pair])
    names = np.where(labels == UNKNOWN, "", np.array(BEHAVIOUR_NAMES)[labels])
    centres = np.nan_to_num(np.concatenate([rat.position for rat in pair]))
    length, width = arena or (
        2 * np.abs(centres.real).max() + 1,
        2 * np.abs(centres.imag).max() + 1,
    )

    def set_up_figure(figure: "Figure") -> Callable[[int], Sequence["Artist"]]:
        from matplotlib.collections import EllipseCollection

        axes = figure.subplots()
        axes.set(xlim=(-length / 2, length / 2), ylim=(-width / 2, width / 2), aspect="equal")
        axes.set(xlabel="x (body lengths)", ylabel="y (body lengths)")
        axes.spines[:].set_visible(True)
        bodies, lines, texts = [], [], []
        for rat, colour in enumerate(("C0", "C1")):
            body = EllipseCollection(
                _DISC_SIZES,
                _DISC_SIZES,
                0,
                units="xy",
                offset_transform=axes.transData,
                color=colour,
            )
            axes.add_collection(body, autolim=False)
            bodies.append(body)
            lines += axes.plot([], [], color=colour, linewidth=2)
            texts.append(axes.text(0.02, 0.94 - 0.06 * rat, "", transform=axes.transAxes, c=colour))
        time_label = axes.text(0.98, 0.94, "", transform=axes.transAxes, ha="right")

        def draw_frame(frame: int) -> Sequence["Artist"]:
            for rat, positions in enumerate(discs[:, frame]):
                bodies[rat].set_offsets(np.column_stack([positions.real, positions.imag]))
                lines[rat].set_data(tails[rat, frame].real, tails[rat, frame].imag)
                texts[rat].set_text(f"rat {rat + 1}: {names[rat, frame]}")
            time_label.set_text(f"{ticks[frame] / RATE_HZ:.0f} s")
            return [*lines, *bodies, *texts, time_label]

        return draw_frame

    interval = f"From {ticks[0] / RATE_HZ:.0f} to {ticks[-1] / RATE_HZ:.0f} s"
    caption = f"{interval}, in real time, with the behaviour labels of the kinematic rules."
    fps = round(RATE_HZ / _TICKS_PER_FRAME)
    return Animation("rats", caption, set_up_figure, len(ticks), fps, (880, 460))


def _select_ticks(pair: Pair) -> NDArray[np.intp]:
    span = min(_MAX_FRAME_COUNT * _TICKS_PER_FRAME, len(pair[0]))
    tracked_count = np.cumsum(np.r_[0, np.isfinite(pair[0].heading + pair[1].heading)])
    start = int(np.argmax(tracked_count[span:] - tracked_count[:-span]))
    return np.arange(start, start + span, _TICKS_PER_FRAME)
