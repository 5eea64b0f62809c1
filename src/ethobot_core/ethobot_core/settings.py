"""Declaration of config keys with their units and bounds, and validation of their values."""

import dataclasses
import math
import re
import types
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from ethobot_core.errors import InputError

REQUIRED: Any = dataclasses.MISSING
"""The `default` of a setting that the file must specify."""
Unparsed: TypeAlias = Annotated[Any, "unparsed"]
"""The annotation of a setting whose YAML value is passed on without validation."""
DECIMAL_COMMA_HINT = "write decimals with a point, and a comma and a space between numbers"

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULL_SPELLINGS = ("~", "null", "none")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


class Quoted(str):
    """A string that was quoted in YAML, so that `'007'` and `'none'` are not converted."""


class _DecimalCommaError(ValueError):
    pass


def is_null(value: Any) -> bool:
    """Return whether `value` is None, empty or an unquoted spelling of null."""
    return value in (None, "") or (type(value) is str and value.casefold() in _NULL_SPELLINGS)


def needs_quotes(text: str) -> bool:
    """Return whether `text` would be parsed as another type if written unquoted."""
    return bool(is_null(text) or _DECIMAL_COMMA.fullmatch(text)) or _infer_type(text) != text


def has_decimal_commas(text: str) -> bool:
    """Return whether a list such as `1,5, 2,5` or `1,5; 2,5` appears to use decimal commas."""
    is_numeric = re.fullmatch(r"[-−+\d\s,;\[\]]*", text)
    return bool(is_numeric and re.search(r"\d,\d", text) and re.search(";|, ", text))


@dataclass(frozen=True)
class FieldConstraints:
    """A key's description, unit and valid range; see `setting`."""

    doc: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    length: tuple[int, int] = (0, 10_000)

    def describe_values(self, annotation: Any) -> str:
        """Describe the valid values, for error messages and the reference pages."""
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin in (types.UnionType, typing.Union):
            return f"{self.describe_values(arguments[0])}, or null"
        if origin is Literal:
            return "one of " + ", ".join(map(str, arguments))
        if origin is tuple:
            min_length, max_length = self._get_length_range(arguments)
            count = min_length if min_length == max_length else f"{min_length} to {max_length}"
            return f"a list of {count}, each {self.describe_values(arguments[0])}"
        if origin is dict:
            return "a mapping of names to values"
        if annotation in (int, float):
            noun = "a whole number" if annotation is int else "a number"
            bounds = f" from {self.low:.10g} to {self.high:.10g}" if self.high < math.inf else ""
            return f"{noun}{bounds} {self.unit}".strip()
        return {bool: "true or false", Path: "a file"}.get(annotation, "text")

    def parse_value(self, key: str, annotation: Any, value: Any) -> Any:
        """Convert `value` to the type `annotation`, or raise an `InputError` that names `key`."""
        try:
            return self._convert_value(annotation, value)
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            text = _format_value(value)
            has_comma = isinstance(error, _DecimalCommaError) or _DECIMAL_COMMA.fullmatch(text)
            hint = " (write decimals with a point)" if has_comma else ""
            raise InputError(
                f"{key}: `{text}` is not valid{hint}; expected {self.describe_values(annotation)}"
            ) from None

    def _convert_value(self, annotation: Any, value: Any) -> Any:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin in (types.UnionType, typing.Union):
            return None if is_null(value) else self._convert_value(arguments[0], value)
        if origin is tuple:
            return self._convert_list(arguments, value)
        if origin is dict:
            return {str(name): _infer_type(entry) for name, entry in dict(value or {}).items()}
        if isinstance(value, list | tuple | dict) or value is None:
            raise TypeError
        text = str(value).strip()
        if origin is Literal:
            return {str(choice).casefold(): choice for choice in arguments}[text.casefold()]
        if annotation is bool:
            return (_BOOLEANS | {"1": True, "0": False})[text.casefold()]
        if annotation in (int, float):
            number = float(text.replace("−", "-"))
            is_in_range = math.isfinite(number) and self.low <= number <= self.high
            if not is_in_range or annotation(number) != number:
                raise ValueError
            return annotation(number)
        if "\0" in text:
            raise ValueError
        return annotation(text)

    def _convert_list(self, arguments: tuple[Any, ...], value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            if has_decimal_commas(value):
                raise _DecimalCommaError
            value = [item.strip() for item in re.split("[,;]", value)] if value.strip() else []
        items = value if isinstance(value, list | tuple) else [value]
        # `0,05` splits into `0` and `05`. Integers, such as tag ids, may have leading zeros.
        is_padded = (re.fullmatch(r"0\d+", _format_value(item)) for item in items[1:])
        if arguments[0] is float and any(is_padded):
            raise _DecimalCommaError
        min_length, max_length = self._get_length_range(arguments)
        if not min_length <= len(items) <= max_length:
            raise ValueError
        return tuple(self._convert_value(arguments[0], item) for item in items)

    def _get_length_range(self, arguments: tuple[Any, ...]) -> tuple[int, int]:
        return self.length if arguments[-1] is ... else (len(arguments), len(arguments))


def setting(
    default: Any,
    doc: str,
    unit: str = "",
    low: float = -math.inf,
    high: float = math.inf,
    length: tuple[int, int] = FieldConstraints.length,
) -> Any:
    """Return a dataclass field that declares a config key.

    Args:
        default: The default value, or `REQUIRED`.
        doc: The description in `ethobot keys` and the reference pages.
        unit: The unit of the value and of its bounds, such as `m/s`.
        low: The inclusive minimum of a number, or of each number in a list.
        high: The inclusive maximum.
        length: The minimum and maximum length of a `tuple[T, ...]`.
    """
    metadata = {"constraints": FieldConstraints(doc, unit, low, high, length)}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def _infer_type(value: Any, depth: int = 0) -> Any:
    """Convert a value without an annotation to the type that its spelling suggests."""
    if isinstance(value, list | tuple) and depth < 2:
        return [_infer_type(item, depth + 1) for item in value]
    if isinstance(value, list | tuple | dict):
        raise TypeError
    if type(value) is not str:
        return str(value) if isinstance(value, Quoted) else value
    if _DECIMAL_COMMA.fullmatch(value):
        raise _DecimalCommaError
    for number_type in (int, float):
        try:
            return number_type(value.replace("−", "-"))
        except ValueError:
            continue
    return (_BOOLEANS | {"null": None, "~": None}).get(value.casefold(), value)


def _format_value(value: Any, depth: int = 0) -> str:
    """Format `value` for an error message, truncating long and deeply nested values."""
    if isinstance(value, dict):
        items = [f"{key}: {_format_value(value[key], 2)}" for key in list(value)[:8] if not depth]
        return f"{{{', '.join(items) or '...'}}}"
    if not isinstance(value, list | tuple):
        return str(value)[:80]
    items = [_format_value(item, depth + 1) for item in value[:8]] if depth < 2 else []
    ellipsis = [f"... {len(value)} in all"] if len(value) > len(items) else []
    return f"[{', '.join(items + ellipsis)}]"
