"""Writing of CSV files that are safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.io.files import replace_atomically
from ethobot_core.types import Row

# A spreadsheet that expects semicolons or tabs starts a new cell after each, even within quotes.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\n]))(?=[=+\-@\t])")


def escape_formulas(text: str) -> str:
    """Insert an apostrophe wherever a spreadsheet would start to evaluate a formula."""
    return _FORMULA_START.sub("'", text.replace("\r\n", "\n").replace("\r", "\n"))


def get_column_names(rows: Sequence[Row]) -> list[str]:
    """Return the keys of all `rows` in order of first occurrence."""
    return list(dict.fromkeys(name for row in rows for name in row))


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    """Write one row per mapping. Missing and NaN values are empty; Booleans are lower case."""
    names = get_column_names(rows)
    _write_csv(path, names, ([row.get(name) for name in names] for row in rows))


def write_columns(path: Path, columns: Mapping[str, ArrayLike]) -> None:
    """Write one column per array, formatted as by `write_rows`."""
    values = [np.asarray(column).tolist() for column in columns.values()]
    _write_csv(path, list(columns), zip(*values, strict=True))


def _write_csv(path: Path, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with (
        replace_atomically(path) as temporary_path,
        temporary_path.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_format_cell, names))
        writer.writerows(map(_format_cell, row) for row in rows)


def _format_cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else float(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return escape_formulas(value) if isinstance(value, str) else value
