"""The report section that shows a rule base."""

from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.findings import COLUMN_WIDTH, Plot, Section, Table
from ethobot_core.types import Floats, Row
from gfs_cable.fuzzy.inference import evaluate
from gfs_cable.fuzzy.rule_base import INPUT_COUNT, RuleBase

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNITS = ("m", "rad", "m/s", "m/s", "V")
_ERROR, _ANGLE, _TOWARD, _ACROSS, _VOLTAGE = range(5)
_SURFACE_AXES = ((_ERROR, _TOWARD), (_ERROR, _ANGLE), (_TOWARD, _ACROSS))
_GRID_SIZE = 101
_DEFUZZIFIER_NAMES = {"mom": "mean of maximum", "centroid": "centroid"}


def describe_rule_base(rule_base: RuleBase) -> Section:
    """Return a section with the membership functions, control surfaces and rules."""
    merged_rules: list[Row] = [{"Rule": rule} for rule in rule_base.format_rules(merged=True)]
    return Section(
        "The controller",
        [
            "Every robot runs this rule base. Distance error is positive when the effector is "
            "further from the robot than the target is, and a positive voltage winds the cable in. "
            f"The output is the {_DEFUZZIFIER_NAMES[rule_base.defuzzifier]}. An asymmetric output "
            "set acts as a gain: its voltage approaches its peak as its rule fires more strongly.",
            _plot_memberships(rule_base),
            _plot_surfaces(rule_base),
            Table("The rules, without the inputs that do not affect them.", merged_rules),
            Table("Every rule.", [{"Rule": rule} for rule in rule_base.format_rules()], "rules"),
        ],
    )


def _format_label(rule_base: RuleBase, index: int) -> str:
    return f"{rule_base.variables[index].name.replace('_', ' ')} ({_UNITS[index]})"


def _plot_memberships(rule_base: RuleBase) -> Plot:
    def draw_figure(figure: "Figure") -> None:
        panels = figure.subplot_mosaic("01\n23\n44")
        for index, variable in enumerate(rule_base.variables):
            axes = panels[str(index)]
            for name, corners in variable.sets:
                axes.plot(corners, (0, 1, 1, 0), label=name.replace("_", " "))
            axes.set(xlabel=_format_label(rule_base, index), ylabel="Membership", ylim=(0, 1.05))
            axes.set_xlim(variable.low, variable.high)
            axes.locator_params(axis="x", nbins=5)
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(variable.sets))

    rows = [(v.name, *fuzzy_set) for v in rule_base.variables for fuzzy_set in v.sets]
    variables, names, corners = map(np.array, zip(*rows, strict=True))
    headings = ("left_foot", "left_shoulder", "right_shoulder", "right_foot")
    data = {"variable": variables, "set": names, **dict(zip(headings, corners.T, strict=True))}
    return Plot("memberships", "Membership functions.", draw_figure, data, 4.2, 2 * COLUMN_WIDTH)


def _plot_surfaces(rule_base: RuleBase) -> Plot:
    inputs = rule_base.inputs
    grids = [_make_input_grid(rule_base, x, y) for x, y in _SURFACE_AXES]
    voltages = [evaluate(rule_base, grid) for grid in grids]
    max_voltage = max(abs(rule_base.output.low), abs(rule_base.output.high))

    def draw_figure(figure: "Figure") -> None:
        panels = figure.subplots(1, len(_SURFACE_AXES))
        for axes, (x, y), surface in zip(panels, _SURFACE_AXES, voltages, strict=True):
            extent = (inputs[x].low, inputs[x].high, inputs[y].low, inputs[y].high)
            style = {"cmap": "RdBu_r", "vmin": -max_voltage, "vmax": max_voltage, "aspect": "auto"}
            image = axes.imshow(surface, origin="lower", extent=extent, **style)
            axes.set(xlabel=_format_label(rule_base, x), ylabel=_format_label(rule_base, y))
        figure.colorbar(image, label=_format_label(rule_base, _VOLTAGE))

    names = [variable.name for variable in rule_base.variables]
    columns = (*np.reshape(grids, (-1, INPUT_COUNT)).T, np.ravel(voltages))
    caption = (
        "Control surfaces. The other inputs are zero, except that on the right the distance error "
        f"is {inputs[_ERROR].high / 2:g} m."
    )
    data = dict(zip(names, columns, strict=True))
    return Plot("control_surfaces", caption, draw_figure, data, 2.1, 2 * COLUMN_WIDTH)


def _make_input_grid(rule_base: RuleBase, x_input: int, y_input: int) -> Floats:
    grid = np.zeros((_GRID_SIZE, _GRID_SIZE, INPUT_COUNT))
    grid[..., _ERROR] = rule_base.inputs[_ERROR].high / 2
    axes = [np.linspace(variable.low, variable.high, _GRID_SIZE) for variable in rule_base.inputs]
    grid[..., x_input], grid[..., y_input] = np.meshgrid(axes[x_input], axes[y_input])
    return grid
