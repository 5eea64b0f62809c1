"""The paper's figures 3, 7 and 8."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.analysis.statistics import Estimate, estimate_mean
from ethobot_core.findings import COLUMN_WIDTH, Plot
from ethobot_core.types import Floats
from towing_ctrl.analysis.ant_model import AntSpeeds, compute_order_statistic
from towing_ctrl.analysis.published_results import format_team
from towing_ctrl.config import AntSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CM_PER_M = 100


def plot_figure_3(ants: AntSettings, measured: AntSpeeds | None) -> Plot:
    """Plot the expected speed of a team's slowest ant, and the user's measurements if any."""
    sizes = np.arange(1, max(4, int(measured.team_size.max()) if measured else 0) + 1)
    mean, sd = np.transpose([compute_order_statistic(ants, 1, int(size)) for size in sizes])
    data = {"team_size": sizes, "model_mean_m_s": mean, "model_sd_m_s": sd}
    if measured:
        teams = np.array(
            [estimate_mean(measured.speed[measured.team_size == size]) for size in sizes]
        )
        data |= {"measured_mean_m_s": teams[:, 1], "measured_sd_m_s": teams[:, 2]}

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.errorbar(
            sizes, mean * _CM_PER_M, sd * _CM_PER_M, fmt="o-", markersize=3, label="slowest member"
        )
        if measured:
            _, means, sds, _ = teams.T * _CM_PER_M
            axes.errorbar(sizes + 0.08, means, sds, fmt="s", markersize=3, label="your ants")
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel="Ants in the team", ylabel="Speed (cm/s)", ylim=(0, None))
        axes.legend()

    caption = (
        f"Figure 3. Mean ± sd of the slowest of a team, for single ants of "
        f"{ants.mean * _CM_PER_M:.2g} ± {ants.sd * _CM_PER_M:.2g} cm/s, "
        f"truncated at {ants.top * _CM_PER_M:.2g} cm/s."
    )
    return Plot("figure_3", caption, draw_figure, data)


def plot_figure_7(time: Floats, speeds: Mapping[tuple[float, ...], Mapping[str, Floats]]) -> Plot:
    """Plot the load's mean speed over time. `speeds` has one row per trial."""
    bands = {
        (team, controller): np.array([estimate_mean(values) for values in trials.T]).T
        for team, by_controller in speeds.items()
        for controller, trials in by_controller.items()
    }

    def draw_figure(figure: "Figure") -> None:
        panels = figure.subplots(1, len(speeds), sharey=True)
        for axes, (team, by_controller) in zip(panels, speeds.items(), strict=True):
            for controller in by_controller:
                _, mean, _, interval = bands[team, controller] * _CM_PER_M
                axes.plot(time, mean, label=controller)
                axes.fill_between(time, mean - interval, mean + interval, alpha=0.25, linewidth=0)
            axes.axhline(min(team) * _CM_PER_M, color="black", linestyle="--", linewidth=0.7)
            axes.set(title=format_team(team), xlabel="Time (s)")
        panels[0].set(ylabel="Load speed (cm/s)", ylim=(0, None))
        panels[0].legend(loc="lower right")

    data = {"time_s": time}
    for (team, controller), (_, mean, _, interval) in bands.items():
        data[f"{controller}_{len(team)}_robots_mean_m_s"] = mean
        data[f"{controller}_{len(team)}_robots_ci95_m_s"] = interval
    caption = (
        "Figure 7, first row. The load's mean speed with its 95% confidence interval. "
        "The dashed line is the slowest robot's top speed."
    )
    return Plot("figure_7", caption, draw_figure, data, width=2 * COLUMN_WIDTH)


def plot_figure_8(
    sizes: Sequence[int],
    simulated: Sequence[Estimate],
    hardware: Sequence[tuple[float, float]],
    predicted: Sequence[float],
) -> Plot:
    """Plot the speed of stepping teams against `hardware` (in cm/s) and eq. 3.11."""
    _, mean, sd, interval = np.transpose(simulated)
    hardware_mean, hardware_sd = np.transpose(hardware)

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(
            sizes, np.multiply(predicted, _CM_PER_M), color="black", label="eq. 3.11, K fitted"
        )
        axes.errorbar(
            np.add(sizes, -0.05), mean * _CM_PER_M, sd * _CM_PER_M, fmt="o", ms=3, label="simulated"
        )
        axes.errorbar(
            np.add(sizes, 0.05), hardware_mean, hardware_sd, fmt="s", ms=3, label="the authors'"
        )
        axes.set(xlabel="Robots", ylabel="Load speed (cm/s)", xticks=sizes, ylim=(0, None))
        axes.legend(loc="lower right")

    data = {
        "team_size": np.array(sizes),
        "mean_m_s": mean,
        "sd_m_s": sd,
        "ci95_m_s": interval,
        "hardware_mean_m_s": hardware_mean / _CM_PER_M,
        "hardware_sd_m_s": hardware_sd / _CM_PER_M,
        "predicted_m_s": np.array(predicted),
    }
    return Plot(
        "figure_8", "Figure 8. Mean ± sd of the speed of stepping teams.", draw_figure, data
    )
