"""The figures of a study and of a training."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.evolution import GenerationStats
from ethobot_core.findings import COLUMN_WIDTH, Plot
from ethobot_core.types import Floats
from gfs_cable.analysis.metrics import Trajectory
from gfs_cable.report.trial_figures import draw_distances, draw_paths, to_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TeamExamples = Mapping[int, tuple[Floats, Mapping[str, Trajectory]]]
"""Maps a team size to the team's anchors and each controller's trajectory."""


def plot_teams(figure_number: int, caption: str, teams: TeamExamples) -> Plot:
    """Plot one column per team size, with the paths above the distances."""

    def draw_figure(figure: "Figure") -> None:
        panels = figure.subplots(2, len(teams), height_ratios=(3, 2))
        for (top, bottom), team_size in zip(panels.T, teams, strict=True):
            anchors, trajectories = teams[team_size]
            draw_paths(top, anchors, trajectories)
            draw_distances(bottom, trajectories)
            top.set_title(f"{team_size} robots")
        for axes in panels[:, 1:].flat:
            axes.set_ylabel("")
        figure.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=2)

    tables = [
        {"robots": np.full(len(path.time), team_size), "controller": np.full(len(path.time), name)}
        | to_columns(path)
        for team_size, (_, trajectories) in teams.items()
        for name, path in trajectories.items()
    ]
    data = {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
    caption, width = f"Figure {figure_number}. {caption}", COLUMN_WIDTH * len(teams) / 2
    return Plot(f"figure_{figure_number}", caption, draw_figure, data, 3.5, width)


def plot_training_curve(history: Sequence[GenerationStats]) -> Plot:
    """Plot the median, best and validation cost of each generation."""
    best, median, _, validation = np.array(history, float).T
    generation = np.arange(1, len(history) + 1)
    series = {"median": median, "best": best, "validation": validation}

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        for name, costs in series.items():
            axes.plot(generation, costs, label=name, linewidth=1.2 if costs is validation else 0.5)
        axes.set(xlabel="Generation", ylabel="Training cost", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
        is_within_decade = np.ptp(np.log10(list(series.values()))) < 1
        axes.yaxis.set_minor_formatter("{x:g}" if is_within_decade else "")
        axes.legend()

    caption = "Each generation's median and best cost, and its best on the fixed validation set."
    return Plot("training", caption, draw_figure, {"generation": generation, **series})
