"""A Mamdani system: named fuzzy sets, and one rule for each combination of input sets."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gfs_cable.controllers.observation import Observation

INPUT_COUNT, SETS_PER_INPUT = 4, 3
MAX_OUTPUT_SETS = 8
NO_RULE = -1
ANTECEDENTS = tuple(itertools.product(range(SETS_PER_INPUT), repeat=INPUT_COUNT))
"""The set index of each input in each rule. The last input varies fastest."""
RULE_COUNT = len(ANTECEDENTS)

_ANY_SET = MAX_OUTPUT_SETS
"""The wildcard in a merged rule. It is not the index of any input or output set."""


class FuzzySet(NamedTuple):
    """A trapezoid with `corners` (foot, shoulder, shoulder, foot). A triangle's shoulders meet."""

    name: str
    corners: tuple[float, ...]


class Variable(NamedTuple):
    """An input or the output, with its range."""

    name: str
    low: float
    high: float
    sets: tuple[FuzzySet, ...]


@dataclass(frozen=True)
class RuleBase:
    """A Mamdani system with min for AND and implication, and max for aggregation.

    The constructor raises `ValueError` if the system is inconsistent.
    """

    inputs: tuple[Variable, ...]
    output: Variable
    consequents: tuple[int, ...]
    """The output set index for each of `ANTECEDENTS`, or `NO_RULE`."""
    defuzzifier: str = "mom"
    clamps_inputs: bool = True
    """Whether an input is clamped to its range. In a `.fis` file it is not, as in fuzzylite."""

    def __post_init__(self) -> None:
        if [len(variable.sets) for variable in self.inputs] != [SETS_PER_INPUT] * INPUT_COUNT:
            raise ValueError(f"expected {INPUT_COUNT} inputs with {SETS_PER_INPUT} sets each")
        _check_input_order(self.inputs)
        output = self.output
        if not 1 <= len(output.sets) <= MAX_OUTPUT_SETS:
            raise ValueError(f"expected 1 to {MAX_OUTPUT_SETS} output sets, got {len(output.sets)}")
        for variable in self.variables:
            _check_variable(variable)
        for name, (_, left_shoulder, right_shoulder, _) in output.sets:
            if right_shoulder < output.low or left_shoulder > output.high:
                raise ValueError(f"{output.name} `{name}` peaks outside the output range")
        valid_indices = set(range(NO_RULE, len(output.sets)))
        if len(self.consequents) != RULE_COUNT or not valid_indices.issuperset(self.consequents):
            raise ValueError(f"expected {RULE_COUNT} consequents, each the index of an output set")
        if max(self.consequents) == NO_RULE:
            raise ValueError("there are no rules")
        if self.defuzzifier not in ("mom", "centroid"):
            raise ValueError(f"defuzzifier `{self.defuzzifier}` is neither mom nor centroid")

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*self.inputs, self.output)

    def iter_rules(self) -> Iterator[tuple[int, ...]]:
        """Yield each rule as one set index for each of `variables`."""
        for antecedent, consequent in zip(ANTECEDENTS, self.consequents, strict=True):
            if consequent != NO_RULE:
                yield (*antecedent, consequent)

    def format_rules(self, *, merged: bool = False) -> list[str]:
        """Return each rule as a sentence. `merged` omits inputs that do not affect a rule."""
        rules = set(self.iter_rules())
        for position in reversed(range(INPUT_COUNT if merged else 0)):
            for rule in list(rules):
                before, after = rule[:position], rule[position + 1 :]
                variants = [(*before, index, *after) for index in range(SETS_PER_INPUT)]
                if rules.issuperset(variants):
                    rules.difference_update(variants)
                    rules.add((*before, _ANY_SET, *after))
        return [self._format_rule(rule) for rule in sorted(rules)]

    def _format_rule(self, rule: tuple[int, ...]) -> str:
        *conditions, action = (
            f"{variable.name} is {variable.sets[index].name}".replace("_", " ")
            for variable, index in zip(self.variables, rule, strict=True)
            if index != _ANY_SET
        )
        return f"If {' and '.join(conditions) or 'anything'}, then {action}."


def _check_input_order(inputs: tuple[Variable, ...]) -> None:
    """Allow renamed inputs, but not the standard names reordered: inputs are passed by position."""
    names = [name.replace("_", "") for name in Observation._fields]
    for variable, expected in zip(inputs, names, strict=True):
        if re.sub(r"[\W_]", "", variable.name.casefold()) in set(names) - {expected}:
            raise ValueError(f"the inputs must be in the order {', '.join(Observation._fields)}")


def _check_variable(variable: Variable) -> None:
    name, low, high, sets = variable
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"the range of {name} must be finite and increasing, got [{low}, {high}]")
    if len({set_name for set_name, _ in sets}) < len(sets):
        raise ValueError(f"two sets of {name} have the same name")
    for set_name, corners in sets:
        is_finite = len(corners) == 4 and all(map(math.isfinite, corners))
        if not is_finite or list(corners) != sorted(corners):
            raise ValueError(f"{name} `{set_name}`: corners {corners} must be finite and in order")
