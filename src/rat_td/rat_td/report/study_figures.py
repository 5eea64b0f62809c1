"""The paper's figures 5B, 6 and 7, each with its control conditions."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.findings import Plot
from ethobot_core.types import Floats
from rat_td.analysis.evaluation_summary import (
    SIMILARITY_BIN_COUNT,
    SIMILARITY_BIN_S,
    EvaluationSummary,
)
from rat_td.analysis.kinematics import CHANNELS
from rat_td.analysis.transfer_entropy import FRAGMENT_COUNT, FRAGMENT_S
from rat_td.report.trial_figures import PAGE_WIDTH, get_colour

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHANNEL_SYMBOLS = [*(f"θ{joint}" for joint in range(1, 8)), "v", "ω"]
_COLOUR_LIMIT = 0.3


def plot_rewards(summaries: Mapping[str, EvaluationSummary]) -> Plot:
    """Figure 5B: plot the reward against the training iteration."""
    curves = {name: summary.rewards for name, summary in summaries.items()}
    caption = "Figure 5B. The flat lines are the rewards of real rats instead of the robots."
    labels = "Iteration", "Reward (eq. 3)"
    return _plot_curves("figure_5b", caption, summaries["paper"].iterations, curves, labels)


def plot_similarity_matrices(summaries: Mapping[str, EvaluationSummary]) -> Plot:
    """Figure 6A: plot the similarity matrices over two minutes."""
    matrices = _drop_empty({name: summary.similarity for name, summary in summaries.items()})

    def draw_figure(figure: "Figure") -> None:
        panels = figure.subplots(2, 3, sharex=True, sharey=True)
        for axes in panels.flat[len(matrices) :]:
            axes.set_axis_off()
        for axes, (name, matrix) in zip(panels.flat, matrices.items(), strict=False):
            image = axes.imshow(matrix, "RdBu_r", vmin=-_COLOUR_LIMIT, vmax=_COLOUR_LIMIT)
            axes.set(title=name, facecolor="0.75")
            axes.set_xticks(range(len(CHANNELS)), _CHANNEL_SYMBOLS)
            axes.set_yticks(range(len(CHANNELS)), _CHANNEL_SYMBOLS)
        if matrices:
            figure.colorbar(image, ax=panels, label="Pearson's r", shrink=0.6)
        figure.supxlabel("Held-out animals", fontsize="medium")

    data = {"row": np.repeat(CHANNELS, len(CHANNELS)), "animal": np.tile(CHANNELS, len(CHANNELS))}
    caption = "Figure 6A. The animals have no data for the grey channels."
    columns = {name: matrix.ravel() for name, matrix in matrices.items()}
    return Plot("figure_6a", caption, draw_figure, {**data, **columns}, 4.4, PAGE_WIDTH)


def plot_windowed_similarity(summaries: Mapping[str, EvaluationSummary]) -> Plot:
    """Figure 6B: plot the similarity in 1 s windows against time."""
    curves = {name: summary.short_similarity for name, summary in summaries.items()}
    time = (np.arange(SIMILARITY_BIN_COUNT) + 0.5) * SIMILARITY_BIN_S
    caption = "Figure 6B. Correlation in 1 s windows, averaged over the channels with data."
    return _plot_curves("figure_6b", caption, time, curves, ("Time (s)", "Similarity (r)"))


def plot_fragment_entropies(bits: Mapping[str, Floats]) -> Plot:
    """Figure 7: plot the entropy of each 10 s fragment."""
    time = (np.arange(FRAGMENT_COUNT) + 0.5) * FRAGMENT_S
    caption = "Figure 7. The time-shifted pair exchanges no information, so its level is the bias."
    return _plot_curves("figure_7", caption, time, bits, ("Time (s)", "Entropy (bits)"))


def _drop_empty(arrays: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: values for name, values in arrays.items() if np.isfinite(values).any()}


def _plot_curves(
    name: str, caption: str, x: Floats, curves: Mapping[str, Floats], labels: tuple[str, str]
) -> Plot:
    curves, (x_label, y_label) = _drop_empty(curves), labels

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        for condition, values in curves.items():
            axes.plot(x, values, ".-", markersize=2, color=get_colour(condition), label=condition)
        axes.set(xlabel=x_label, ylabel=y_label)
        if curves:
            figure.legend(loc="outside right upper")

    return Plot(name, caption, draw_figure, {x_label: x, **curves}, 2.3, PAGE_WIDTH)
