"""Conversion of dataclasses, arrays and paths to the types that JSON and YAML can store."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


def to_builtins(value: Any, convert_float: Callable[[float], float | None] = float) -> Any:
    """Convert `value` recursively to dicts with string keys, lists and built-in scalars."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "tolist"):  # A NumPy array or scalar; importing NumPy slows start-up.
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_builtins(item, convert_float) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_builtins(item, convert_float) for item in value]
    if isinstance(value, float):
        return convert_float(value)
    return str(value) if isinstance(value, Path | str) else value


def to_json_data(value: Any, digits: int | None = None) -> Any:
    """Apply `to_builtins`, with None for NaN and infinity, rounding floats to `digits` if given."""

    def convert_float(number: float) -> float | None:
        if not math.isfinite(number):
            return None
        return number if digits is None else round(number, digits)

    return to_builtins(value, convert_float)
