"""Converts a rule base to a scikit-fuzzy `ControlSystem`. Requires the extra `ethobot[fuzzy]`."""

import functools
import operator
from typing import Any

import numpy as np

from ethobot_core.types import Floats
from gfs_cable.fuzzy.rule_base import RuleBase, Variable


def to_control_system(rule_base: RuleBase, samples: int = 1001) -> Any:
    """Convert a rule base to scikit-fuzzy.

    Args:
        rule_base: The system to convert.
        samples: The number of points at which the output range is sampled.

    Returns:
        A `skfuzzy.control.ControlSystem`. Its output is within about one sample spacing of
        `evaluate`, except that it has no output where no rule fires.
    """
    import skfuzzy
    from skfuzzy import control

    def convert_variable(role: Any, variable: Variable, universe: Floats, **options: str) -> Any:
        converted = role(universe, variable.name, **options)
        for name, corners in variable.sets:
            converted[name] = skfuzzy.trapmf(universe, corners)
        return [converted[name] for name, _ in variable.sets]

    terms = [
        convert_variable(control.Antecedent, v, _find_knots(v, rule_base.clamps_inputs))
        for v in rule_base.inputs
    ]
    output, method = rule_base.output, rule_base.defuzzifier
    universe = np.linspace(output.low, output.high, samples)
    terms.append(convert_variable(control.Consequent, output, universe, defuzzify_method=method))
    rules = []
    for rule in rule_base.iter_rules():
        *conditions, action = map(operator.getitem, terms, rule)
        rules.append(control.Rule(functools.reduce(operator.and_, conditions), action))
    return control.ControlSystem(rules)


def _find_knots(variable: Variable, is_clamped: bool) -> Floats:
    """Return points between which all memberships are linear, so that interpolation is exact."""
    corners = np.array([corners for _, corners in variable.sets])
    is_vertical = np.diff(corners)[:, ::2] == 0
    outside_vertical_edges = np.nextafter(corners[:, ::3], [-np.inf, np.inf])[is_vertical]
    points = [variable.low, variable.high, *corners.flat, *outside_vertical_edges]
    return np.unique(np.clip(points, variable.low, variable.high) if is_clamped else points)
