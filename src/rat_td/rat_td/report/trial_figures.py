"""Plots that compare trials with the held-out animals."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.findings import COLUMN_WIDTH, Plot
from ethobot_core.types import Floats
from rat_td.analysis import evaluation_summary
from rat_td.analysis.behaviour_labels import label_behaviours
from rat_td.analysis.evaluation_summary import (
    BLIND,
    HELD_OUT,
    ON_NOISE,
    OTHER_RATS,
    RANDOM,
    SHIFTED,
)
from rat_td.analysis.kinematics import Pair
from rat_td.analysis.reference_data import QUANTILE_LEVELS, VARIABLES, Profile, Reference
from rat_td.config import RATE_HZ
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT, BEHAVIOUR_NAMES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_WIDTH = 2 * COLUMN_WIDTH

_COLOURS = {"paper": "C1", ON_NOISE: "C4", RANDOM: "C2", BLIND: "C5"}
_COLOURS |= {HELD_OUT: "black", OTHER_RATS: "0.6", SHIFTED: "C3"}
_LABELS = "Speed (body lengths/s)", "|Turn rate| (rad/s)", "|Bend| (rad)", "Distance (body lengths)"
_MAX_TICK_COUNT = 2400


def get_colour(condition: str) -> str:
    """Return the colour that a policy or control condition has in every figure."""
    return _COLOURS.get(condition, "C0")


def plot_distributions(profiles: Mapping[str, Profile], reference: Reference) -> Plot:
    """Plot the cumulative distribution of each of `VARIABLES`."""
    curves = {name: profile.quantiles for name, profile in profiles.items()}
    curves[HELD_OUT] = reference.quantiles

    def draw_figure(figure: "Figure") -> None:
        panels, levels = figure.subplots(1, len(VARIABLES), sharey=True), QUANTILE_LEVELS[2:-2]
        for index, axes in enumerate(panels):
            for name, quantiles in curves.items():
                axes.plot(quantiles[index, 2:-2], levels, color=get_colour(name), label=name)
            axes.set(xlabel=_LABELS[index])
        panels[0].set(ylabel="Share of time below")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)

    data = {"level": QUANTILE_LEVELS}
    for name, quantiles in curves.items():
        data |= {f"{name}: {key}": row for key, row in zip(VARIABLES, quantiles, strict=True)}
    caption = "The area between a curve and the animals' is the Wasserstein distance."
    return Plot("distributions", caption, draw_figure, data, 2.1, PAGE_WIDTH)


def plot_behaviour_shares(shares: Mapping[str, Floats]) -> Plot:
    """Plot each condition's share of time in each behaviour."""

    def draw_figure(figure: "Figure") -> None:
        axes, width = figure.subplots(), 0.84 / len(shares)
        for index, (name, values) in enumerate(shares.items()):
            positions = np.arange(BEHAVIOUR_COUNT) + (index - (len(shares) - 1) / 2) * width
            axes.bar(positions, 100 * values, width, color=get_colour(name), label=name)
        axes.set_xticks(range(BEHAVIOUR_COUNT), BEHAVIOUR_NAMES)
        axes.set(ylabel="Share of time (%)")
        figure.legend(loc="outside upper center", ncols=4)

    caption = "Behaviours, labelled by the same kinematic rules in robots and animals."
    data = {"behaviour": np.array(BEHAVIOUR_NAMES), **shares}
    return Plot("behaviours", caption, draw_figure, data, 2.3, PAGE_WIDTH)


def plot_time_course(pair: Pair) -> Plot:
    """Plot the distance between the rats and their behaviours, for up to two minutes."""
    first, second = (rat[:_MAX_TICK_COUNT] for rat in pair)
    time, distance = np.arange(len(first)) / RATE_HZ, np.abs(first.position - second.position)
    labels = np.array([label_behaviours(first), label_behaviours(second)])

    def draw_figure(figure: "Figure") -> None:
        from matplotlib.colors import ListedColormap
        from matplotlib.patches import Patch

        top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 1))
        top.plot(time, distance, color="black")
        top.set(ylabel="Distance\n(body lengths)", ylim=(0, None))
        colours = [f"C{index}" for index in range(BEHAVIOUR_COUNT)]
        colormap, extent = ListedColormap(["white", *colours]), (0, len(time) / RATE_HZ, 2.5, 0.5)
        image = bottom.imshow(
            labels, colormap, aspect="auto", interpolation="nearest", extent=extent
        )
        image.set_clim(-1.5, BEHAVIOUR_COUNT - 0.5)
        bottom.set(xlabel="Time (s)", ylabel="Rat", yticks=(1, 2))
        patches = [Patch(color=colour) for colour in colours]
        figure.legend(patches, BEHAVIOUR_NAMES, loc="outside upper center", ncols=BEHAVIOUR_COUNT)

    names = np.array([*BEHAVIOUR_NAMES, ""])[labels]
    data = {"time_s": time, "distance_body_lengths": distance, "rat_1": names[0], "rat_2": names[1]}
    caption = "The first two minutes at most. White is untracked."
    return Plot("time_course", caption, draw_figure, data, 2.4, PAGE_WIDTH)


def plot_training_history(history: Sequence[Mapping[str, float]]) -> Plot:
    """Plot the distances from the training animals in each round of iterative scaling."""
    data = {key: [row[key] for row in history] for key in evaluation_summary.DISTANCE_COLUMNS}
    rounds = np.arange(len(history)) + 1.0

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        for name, values in data.items():
            axes.semilogy(rounds, values, label=name)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.set(xlabel="Round of iterative scaling", ylabel="Distance from the training animals")
        axes.legend()

    return Plot(
        "rehearsals", "Training, with kinematic robots.", draw_figure, {"round": rounds, **data}
    )
