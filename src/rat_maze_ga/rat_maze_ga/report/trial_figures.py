"""Plots of animal and robot trials, rotated so that the open arms are horizontal."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.analysis.statistics import get_column
from ethobot_core.findings import COLUMN_WIDTH, Plot
from ethobot_core.types import Floats, Points, Row
from rat_maze_ga.analysis.areas import AREAS_PER_ARM, ARM_COUNT
from rat_maze_ga.analysis.arena import Arena
from rat_maze_ga.analysis.metrics import OPEN_TIME, TrialAnalysis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_TRACK_COUNT = 24
_MAX_POINT_COUNT = 1500
_HALF_EXTENT = 1.1
_PANEL_SPACING = 2.35
_HEAT_MAP_BIN_COUNT = 55


def normalize_points(arena: Arena, points: Points) -> Points:
    """Map the maze's centre to 0, its first open arm to +x, and the mean arm end to radius 1."""
    radius = np.abs(np.array(arena.ends) - arena.centre).mean()
    return np.asarray((points - arena.centre) / arena.directions[0] / radius, np.complex128)


def to_xy(points: Points) -> Floats:
    """Convert complex points to Matplotlib's format, with a last axis of (x, y)."""
    return np.stack([points.real, points.imag], axis=-1)


def draw_mazes(axes: "Axes", arenas: Sequence[Arena], origins: Sequence[complex]) -> None:
    """Outline each maze and its areas around an origin, with thick lines for walls."""
    from matplotlib.collections import LineCollection

    edges: list[Floats] = []
    walls: list[Floats] = []
    for arena, origin in zip(arenas, origins, strict=True):
        for arm in range(ARM_COUNT):
            along = arena.arm_width / 2 + arena.area_lengths[arm] * np.arange(AREAS_PER_ARM + 1)
            local = along[:, None] + 0.5j * arena.arm_width * np.array([-1, 1])
            ends = origin + normalize_points(arena, arena.centre + local * arena.directions[arm])
            outline = to_xy(np.array([ends[0, 0], *ends[-1], ends[0, 1]]))
            edges += list(to_xy(ends))
            (walls if arena.has_walls and arm % 2 else edges).append(outline)
    axes.add_collection(LineCollection(edges, colors="0.6", linewidths=0.4, zorder=1))
    axes.add_collection(LineCollection(walls, colors="0.1", linewidths=1.0, zorder=3))
    centres = to_xy(np.array(origins))
    (left, bottom), (right, top) = centres.min(0) - _HALF_EXTENT, centres.max(0) + _HALF_EXTENT
    axes.set(xlim=(left, right), ylim=(bottom, top + 0.15), aspect="equal")
    axes.set_axis_off()


def plot_tracks(analyses: Mapping[str, TrialAnalysis]) -> Plot:
    """Plot each trial's track on its maze."""
    panels = dict(list(analyses.items())[:_MAX_TRACK_COUNT])
    times, paths = [], []
    for analysis in panels.values():
        track = analysis.track[:: math.ceil(len(analysis.track) / _MAX_POINT_COUNT)]
        times.append(track.time)
        paths.append(normalize_points(analysis.arena, track.points))

    def draw_figure(figure: "Figure") -> None:
        axes, origins = _draw_panels(figure, panels)
        for path, origin in zip(paths, origins, strict=True):
            # An outlier must not be drawn over another trial's panel.
            clipped = np.where(np.abs(to_xy(path)).max(axis=1) < _PANEL_SPACING / 2, path, np.nan)
            axes.plot(*to_xy(clipped + origin).T, color="C0", linewidth=0.35)

    points = np.concatenate(paths).round(4)
    data: dict[str, ArrayLike] = {
        "trial": np.repeat(list(panels), list(map(len, paths))),
        "time_s": np.concatenate(times).round(3),
        "along_open": points.real,
        "along_closed": points.imag,
    }
    caption = "The track on the maze, with the open arms horizontal. Thick lines are walls."
    if len(analyses) > _MAX_TRACK_COUNT:
        caption += f" Only the first {_MAX_TRACK_COUNT} trials are shown."
    return Plot("tracks", caption, draw_figure, data, *_compute_figure_size(len(panels)))


def plot_heat_map(groups: Mapping[str, Sequence[TrialAnalysis]]) -> Plot:
    """Plot each group's mean occupancy time per cell."""
    edges = np.linspace(-_HALF_EXTENT, _HALF_EXTENT, _HEAT_MAP_BIN_COUNT + 1)
    maps, panels = {}, {}
    for name, group in list(groups.items())[:_MAX_TRACK_COUNT]:
        maps[name] = np.mean([_compute_occupancy(analysis, edges) for analysis in group], 0)
        panels[f"{name} (n = {len(group)})"] = group[0]

    def draw_figure(figure: "Figure") -> None:
        from matplotlib.colors import PowerNorm

        norm = PowerNorm(0.5, 0, max(seconds.max() for seconds in maps.values()))
        axes, origins = _draw_panels(figure, panels)
        limits = axes.axis()
        for seconds, origin in zip(maps.values(), origins, strict=True):
            x, y = origin.real, origin.imag
            extent = (x - _HALF_EXTENT, x + _HALF_EXTENT, y - _HALF_EXTENT, y + _HALF_EXTENT)
            cells = np.ma.masked_equal(seconds.T, 0)
            image = axes.imshow(
                cells, "YlOrRd", norm, origin="lower", extent=extent, interpolation="none"
            )
        figure.colorbar(image, figure.add_axes((0.88, 0.2, 0.018, 0.55)))
        axes.set(xlim=limits[:2], ylim=limits[2:], position=(0, 0, 0.87, 1))

    centres = ((edges[1:] + edges[:-1]) / 2).round(4)
    occupied = np.nonzero(np.sum(list(maps.values()), axis=0))
    data = {"along_open": centres[occupied[0]], "along_closed": centres[occupied[1]]}
    data |= {f"{name}_s": seconds[occupied].round(3) for name, seconds in maps.items()}
    caption = "Mean seconds per trial in each cell."
    return Plot("heat_map", caption, draw_figure, data, *_compute_figure_size(len(maps)))


def plot_time_bins(groups: Mapping[str, Sequence[Sequence[Row]]]) -> Plot:
    """Plot the percentage of open time per bin, for single trials and for each group's mean."""
    longest = max((bins for group in groups.values() for bins in group), key=len)
    ends = get_column(longest, "to_s")
    percentages, means = {}, {}
    for name, group in groups.items():
        percentages[name] = np.full((len(group), len(ends)), np.nan)
        for index, bins in enumerate(group):
            percentages[name][index, : len(bins)] = get_column(bins, OPEN_TIME.column)
        means[name] = np.ma.masked_invalid(percentages[name]).mean(axis=0).filled(np.nan)

    def draw_figure(figure: "Figure") -> None:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0.14, 0.17, 0.83, 0.79))
        for index, (name, trials) in enumerate(percentages.items()):
            axes.plot(ends, trials[:_MAX_TRACK_COUNT].T, color=f"C{index}", alpha=0.25, lw=0.6)
            axes.plot(ends, means[name], "o-", color=f"C{index}", markersize=3, label=name[-30:])
        axes.set(xlabel="End of the bin (s)", ylabel=OPEN_TIME.label, ylim=(0, None))
        axes.locator_params(nbins=5)
        if 1 < len(groups) <= 8:
            axes.legend(loc="upper right")

    caption = "Time on the open arms in each bin."
    if any(len(group) > 1 for group in groups.values()):
        caption += " Pale lines are single trials."
    return Plot("time_bins", caption, draw_figure, {"to_s": ends, **means})


def _choose_column_count(panel_count: int) -> int:
    if panel_count <= 6:
        return panel_count
    return 4 if panel_count <= 8 else 5 if panel_count <= 15 else 6


def _compute_figure_size(panel_count: int) -> tuple[float, float]:
    """Return the height and the width in inches."""
    width, columns = (
        COLUMN_WIDTH * (1 if panel_count <= 2 else 2),
        _choose_column_count(panel_count),
    )
    return min(width / columns, 2.4) * math.ceil(panel_count / columns) + 0.1, width


def _draw_panels(
    figure: "Figure", panels: Mapping[str, TrialAnalysis]
) -> tuple["Axes", list[complex]]:
    """Draw titled mazes and return their origins. One shared Axes is much faster than one each."""
    figure.set_layout_engine("none")
    axes, columns = figure.add_axes((0, 0, 1, 1)), _choose_column_count(len(panels))
    origins = [_PANEL_SPACING * complex(n % columns, -(n // columns)) for n in range(len(panels))]
    draw_mazes(axes, [analysis.arena for analysis in panels.values()], origins)
    for title, origin in zip(panels, origins, strict=True):
        axes.text(
            origin.real, origin.imag + _HALF_EXTENT + 0.03, title[-28:], ha="center", size=6.5
        )
    return axes, origins


def _compute_occupancy(analysis: TrialAnalysis, edges: Floats) -> Floats:
    track = analysis.scored_track
    points = normalize_points(analysis.arena, track.points)
    seconds = np.diff(track.time, append=max(analysis.visits.times[-1], track.time[-1]))
    return np.histogram2d(points.real, points.imag, [edges, edges], weights=seconds)[0]
