"""Plots that compare groups. The group `animals` is the reference, and comes first."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.findings import COLUMN_WIDTH, Plot
from ethobot_core.types import Floats
from rat_maze_ga.analysis import transition_counts
from rat_maze_ga.analysis.metrics import PAPER_MEASURES
from rat_maze_ga.analysis.reference_data import MAX_LOOP_LENGTH, GroupSummary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POSITION_LABELS = ("C", *(f"{zone}{depth}" for zone in "oc" for depth in range(1, 6)))


def format_animal_count(animals: GroupSummary) -> str:
    return "1 animal" if animals.trial_count == 1 else f"{animals.trial_count} animals"


def plot_summary_statistics(groups: Mapping[str, GroupSummary]) -> Plot:
    """Plot the mean and sd of the nine statistics, standardised by those of the animals."""
    animals, labels = groups["animals"], [measure.label for measure in PAPER_MEASURES]

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.axvline(0, color="0.85", zorder=0)
        for index, (name, group) in enumerate(groups.items()):
            y = np.arange(len(labels)) + 0.7 * ((index + 0.5) / len(groups) - 0.5)
            x, sd = np.array([group.mean - animals.mean, group.sd]) / animals.error_scale
            colour = _get_colour(index)
            axes.errorbar(x, y, xerr=sd, fmt="o", capsize=0, ms=2.5, color=colour, label=name)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel="From the animals' mean (their sd)", ylim=(len(labels) - 0.5, -0.5))
        figure.legend(loc="outside upper right", ncols=len(groups), columnspacing=0.8)

    data: dict[str, ArrayLike] = {"statistic": transition_counts.STATISTIC_NAMES}
    for name, group in groups.items():
        data |= {f"{name}_mean": group.mean, f"{name}_sd": group.sd}
    caption = f"Mean ± sd of each statistic, standardised by {format_animal_count(animals)}."
    return Plot("nine_statistics", caption, draw_figure, data, height=3.0)


def plot_transitions(groups: Mapping[str, GroupSummary]) -> Plot:
    """Plot each group's transition matrix."""
    matrices = {
        name: transition_counts.compute_transition_matrix(group.counts)
        for name, group in groups.items()
    }

    def draw_figure(figure: "Figure") -> None:
        panels = figure.subplots(1, len(matrices), sharey=True, squeeze=False)[0]
        for axes, (name, matrix) in zip(panels, matrices.items(), strict=True):
            image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="none")
            axes.set(title=name, xlabel="To")
            axes.set_xticks(range(len(_POSITION_LABELS)), _POSITION_LABELS, fontsize=5.5)
        panels[0].set_yticks(range(len(_POSITION_LABELS)), _POSITION_LABELS, fontsize=5.5)
        panels[0].set_ylabel("From")
        figure.colorbar(image, ax=panels, label="Fraction of moves", shrink=0.75)

    sources, targets = zip(*itertools.product(_POSITION_LABELS, repeat=2), strict=True)
    data: dict[str, ArrayLike] = {"from": sources, "to": targets}
    data |= {name: matrix.ravel() for name, matrix in matrices.items()}
    caption = (
        "Transition probabilities: C is the centre, o an open and c a closed arm's area. "
        f"The first matrix is from {format_animal_count(groups['animals'])}."
    )
    height = 0.6 + 5.8 / max(len(groups), 3)
    return Plot("transitions", caption, draw_figure, data, height, 2 * COLUMN_WIDTH)


def plot_dwell_times(groups: Mapping[str, GroupSummary]) -> Plot:
    """Plot the distribution of the time spent in an area per visit."""
    edges = transition_counts.DWELL_EDGES_S
    bins = [f"< {edges[0]}", *(f"to {edge}" for edge in edges[1:]), "longer"]
    values = {
        name: transition_counts.compute_dwell_distribution(group.counts)
        for name, group in groups.items()
    }
    caption = f"Dwell times in an area, compared with {format_animal_count(groups['animals'])}."
    return _plot_bars("dwell_times", caption, bins, values, "Dwell time (s)", "Fraction of visits")


def plot_loop_lengths(groups: Mapping[str, GroupSummary]) -> Plot:
    """Plot the histogram of the number of moves in a round trip from the centre."""
    starts = [2, 4, 6, 8, 10, 12, 20, MAX_LOOP_LENGTH]
    bins = ["2", "4", "6", "8", "10", "12–18", "20–28", "more"]
    values = {name: np.add.reduceat(group.loop_histogram, starts) for name, group in groups.items()}
    caption = (
        f"Round trips from the centre, compared with {format_animal_count(groups['animals'])}."
    )
    return _plot_bars("cycle_lengths", caption, bins, values, "Moves per trip", "Trips per trial")


def plot_fitness(fitness: Floats, location: str) -> Plot:
    """Plot the best and the median fitness of each generation."""
    generations = np.arange(1, len(fitness) + 1)

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(generations, fitness, ".-", markersize=3, label=["best", "median"])
        axes.set(xlabel="Generation", ylabel="Fitness", ylim=(0, 1))
        axes.locator_params("x", integer=True)
        axes.legend(loc="lower right")

    data = {"generation": generations, "best": fitness[:, 0], "median": fitness[:, 1]}
    return Plot("fitness", f"Fitness {location}; 1 is a perfect fit.", draw_figure, data)


def _plot_bars(
    name: str, caption: str, bins: list[str], values: Mapping[str, Floats], xlabel: str, ylabel: str
) -> Plot:
    def draw_figure(figure: "Figure") -> None:
        axes, width = figure.subplots(), 0.8 / len(values)
        for index, (label, heights) in enumerate(values.items()):
            x = np.arange(len(bins)) - 0.4 + (index + 0.5) * width
            axes.bar(x, heights, width, color=_get_colour(index), label=label)
        axes.set_xticks(range(len(bins)), bins)
        axes.set(xlabel=xlabel, ylabel=ylabel)
        axes.legend()

    return Plot(name, caption, draw_figure, {"bin": bins, **values})


def _get_colour(group_index: int) -> str:
    return f"C{group_index - 1}" if group_index else "black"
