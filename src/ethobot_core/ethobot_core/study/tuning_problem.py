"""What `ethobot tune` searches and optimises, parsed from the user's arguments."""

import math
import re
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethobot_core.config import Config, flatten_config, parse_overrides
from ethobot_core.config.loader import get_declared_keys
from ethobot_core.errors import InputError
from ethobot_core.types import Row
from ethobot_core.user_controller import read_default_params

_REQUIREMENT = re.compile(r"\s*([^<>=\s]+)\s*([<>])=\s*(\S+)\s*")


class Parameter(NamedTuple):
    """A numeric config key, its search range, and its value before tuning."""

    key: str
    low: float
    high: float
    is_integer: bool
    start: float | None

    def to_value(self, fraction: float) -> float:
        """Map a fraction of the range, from 0 to 1, to a value of the key."""
        if self.is_integer:
            return int(min(self.low + fraction * (self.high - self.low + 1) // 1, self.high))
        return min(
            max(float(f"{self.low + fraction * (self.high - self.low):.9g}"), self.low), self.high
        )


class Requirement(NamedTuple):
    """A bound on the mean of a column."""

    column: str
    bound: float
    is_minimum: bool

    def measure_violation(self, mean: float) -> float:
        """Return by how much `mean` misses the bound, relative to that bound."""
        shortfall = self.bound - mean if self.is_minimum else mean - self.bound
        return max(shortfall, 0.0) / (abs(self.bound) or 1.0)

    def __str__(self) -> str:
        return f"{self.column}{'>=' if self.is_minimum else '<='}{self.bound:g}"


class Score(NamedTuple):
    """A candidate's result. Tuples compare in field order, and lower is better."""

    failure_count: int
    missing_count: int
    """Completed trials without a value in a column, such as one that never settled."""
    violation: float
    cost: float


@dataclass(frozen=True)
class Objective:
    """The column to optimise, subject to the requirements."""

    column: str
    is_maximized: bool
    requirements: tuple[Requirement, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The objective's column, then those of the requirements."""
        return list(dict.fromkeys([self.column, *(item.column for item in self.requirements)]))

    def check_columns(self, rows: Sequence[Row]) -> None:
        """Raise `InputError` unless each column is a numeric result in `rows`."""
        cells = [cell for row in rows for cell in row.items() if not isinstance(cell[1], str)]
        names = list(dict.fromkeys(name for name, _ in cells if name not in ("seed", "completed")))
        if unknown := [column for column in self.columns if column not in (*names, "completed")]:
            raise InputError(f"unknown column `{unknown[0]}`; expected one of {', '.join(names)}")

    def score_rows(self, rows: Sequence[Row]) -> Score:
        """Score one candidate. More failed trials are worse, whatever the other trials gave."""
        completed = [[row.get(name) for name in self.columns] for row in rows if row["completed"]]
        values = np.array(completed, np.float64).reshape(-1, len(self.columns))
        valid = values[np.isfinite(values).all(axis=1)]
        counts = len(rows) - len(values), len(values) - len(valid)
        if not len(valid):
            return Score(*counts, 0.0, 0.0)
        means = dict(zip(self.columns, valid.mean(axis=0).tolist(), strict=True))
        violation = sum(item.measure_violation(means[item.column]) for item in self.requirements)
        return Score(*counts, violation, means[self.column] * (-1 if self.is_maximized else 1))


def parse_parameters(config: Config, texts: Sequence[str]) -> list[Parameter]:
    """Parse each `KEY=LOW:HIGH`, and validate both ends as values of that key."""
    parameters = [_parse_parameter(config, text) for text in texts]
    keys = [parameter.key for parameter in parameters]
    if not keys or len(set(keys)) < len(keys):
        raise InputError("--param: give at least one KEY=LOW:HIGH, and each key only once")
    return parameters


def parse_requirement(text: str) -> Requirement:
    """Parse `COLUMN>=VALUE` or `COLUMN<=VALUE`."""
    match = _REQUIREMENT.fullmatch(text)
    if not match or not math.isfinite(bound := _parse_number(match[3])):
        raise InputError(
            f"--require {text}: expected 'COLUMN>=VALUE' or 'COLUMN<=VALUE', in quotes"
        )
    return Requirement(match[1], bound, match[2] == ">")


def _parse_parameter(config: Config, text: str) -> Parameter:
    name, _, interval = text.partition("=")
    ends = [end.strip() for end in interval.split(":")]
    if len(ends) != 2 or not all(math.isfinite(_parse_number(end)) for end in ends):
        raise InputError(f"--param {text}: expected KEY=LOW:HIGH, with two numbers")
    ((key, low),), ((_, high),) = (
        parse_overrides(type(config), {name: end}, Path()).items() for end in ends
    )
    values = flatten_config(config)
    if key.startswith("params."):
        defaults = read_default_params(config.controller_file) if config.controller_file else {}
        values = {f"params.{name}": value for name, value in defaults.items()} | values
        if key not in values:
            raise InputError(f"--param {text}: `{config.controller}` has no such entry in PARAMS")
        types = {type(values[key]), type(low), type(high)}
    else:
        annotation = get_declared_keys(type(config))[key].annotation
        types = {annotation} if isinstance(annotation, type) else set(typing.get_args(annotation))
    if not types <= {int, float, type(None)} or key == "seed" or key.startswith("study."):
        raise InputError(f"--param {text}: `{key}` is not a number that can be tuned")
    if not low < high:
        raise InputError(f"--param {text}: the range is empty; LOW must be less than HIGH")
    return Parameter(key, low, high, float not in types, values[key])


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
