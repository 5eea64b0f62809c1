"""Reading of users' tables with any separator, decimal mark, title rows and blank rows."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ethobot_core.errors import InputError, UnsupportedFileError
from ethobot_core.io.spreadsheet import HEAD_ROWS, read_grids
from ethobot_core.io.units import SECONDS_PER_UNIT
from ethobot_core.types import Floats

ISO_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK_TIME = (
    rf"(?:^(?<date>{ISO_DATE})[ T]|^|[ T])"
    r"(?:(?<hours>\d+):)?(?<minutes>\d+):(?<seconds>[0-5]?\d(?:[.,]\d*)?)"
    r"(?:Z| ?(?<zone_sign>[-+])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?$"
)
_TIME_UNIT = re.compile(rf"(?:^|[\W_]|time(?:stamp)?)(?:{'|'.join(SECONDS_PER_UNIT)})(?:\W|$)")
_GROUPED_THOUSANDS = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_NUMBER = re.compile(r"[-−+.,]*\d[-+\d.,eE]*")
_SUMMARY_LABEL = re.compile(r"(?i)(total|sum|mean|average|median|sd|sem|st\.?d(ev)?)[.:]?")
_MISSING_VALUES = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_SECONDS_PER_DAY = 86_400.0
_MAX_TIME_S = 1e11
"""A Unix time after the year 5000, so larger values are not in seconds."""


def normalize_heading(heading: str) -> str:
    """Remove the unit, letter case and punctuation: `Center X (cm)` becomes `centerx`."""
    return re.sub(r"[\W_]+", "", re.sub(r"[(\[].*", "", fold_case(heading)))


def fold_case(text: str) -> str:
    """Apply Unicode normalization and case folding, for comparing names."""
    return unicodedata.normalize("NFKC", text).casefold()


@dataclass(frozen=True)
class Table:
    """The data rows below a header. A parse error is an `InputError` that names the cell."""

    path: Path
    headings: Mapping[str, str]
    """The file's heading of each column that was found, by column name."""
    cells: pl.DataFrame
    line_numbers: NDArray[np.intp]

    def get_strings(self, name: str) -> list[str]:
        """Return the column `name` verbatim."""
        return self.cells[name].to_list()

    def get_labels(self, name: str) -> pl.Series:
        """Return the column `name`, with labels that differ only in case spelled as the first."""
        first_spellings: dict[str, str] = {}
        labels = self.cells[name].unique(maintain_order=True)
        spellings = [first_spellings.setdefault(fold_case(label), label) for label in labels]
        return self.cells[name].replace(labels, spellings)

    def parse_numbers(self, name: str) -> Floats:
        """Return the column `name` as floats, with NaN for missing values."""
        text = self.cells[name]
        values = text.cast(pl.Float64, strict=False)
        if not (values.is_finite() | (text == "")).all(ignore_nulls=False):
            values = self._parse_localized_numbers(name)
        numbers: Floats = values.to_numpy(writable=True)
        self._reject_thousands_separators(name, numbers)
        return numbers

    def parse_seconds(self, name: str, factor: float | None = None) -> Floats:
        """Return the column `name` in s, from ISO 8601, `h:mm:ss.mmm`, `mm:ss` or numbers.

        Args:
            name: The column name.
            factor: Seconds per unit of a number. The default is that of the heading's unit.
        """
        text = self.cells[name]
        if not text.str.contains(":", literal=True).any():
            factor = factor or self.get_unit_factor(name, SECONDS_PER_UNIT, 1.0)
            scaled = self.parse_numbers(name) * factor
            if (is_too_large := scaled > _MAX_TIME_S).any():
                problem = "is too large for seconds; add the unit to the heading, as in `time (ms)`"
                raise self.make_cell_error(int(is_too_large.argmax()), name, problem)
            return scaled
        return self._parse_clock_times(name)

    def has_time_unit(self, name: str) -> bool:
        """Return whether the column `name` has clock times, or a unit in its heading."""
        has_unit = _TIME_UNIT.search(fold_case(self.headings[name])) is not None
        return has_unit or self.cells[name].str.contains(":", literal=True).any()

    def get_unit_factor(self, name: str, factors: Mapping[str, float], default: float) -> float:
        """Look up the unit of a heading such as `time (ms)` in `factors`; `default` if absent."""
        match = re.search(r"[(\[]\s*([^\s)\]]+)", fold_case(self.headings[name]))
        if match is None:
            return default
        if match[1] not in factors:
            raise InputError(
                f"{self.path}: column `{self.headings[name]}` has an unknown unit; "
                f"expected one of {', '.join(factors)}"
            )
        return factors[match[1]]

    def make_cell_error(self, row: int, name: str, problem: str) -> InputError:
        """Return an error with a cell's line, value and heading, followed by `problem`."""
        return InputError(
            f"{self.path}, line {self.line_numbers[row]}: "
            f"`{self.cells[name][int(row)][:40]}` in column `{self.headings[name]}` {problem}"
        )

    def _parse_clock_times(self, name: str) -> Floats:
        """Return times in s since midnight UTC of the earliest date, if the cells have one."""
        text = self.cells[name]
        parts = text.str.extract_groups(_CLOCK_TIME).struct.unnest()
        days = parts["date"].str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64)
        is_invalid = parts["seconds"].is_null() & ~text.str.to_lowercase().is_in(_MISSING_VALUES)
        is_invalid |= days.is_null() & parts["date"].is_not_null()
        if is_invalid.any():
            problem = "is not a time such as 0:01:02.500 or 2024-05-01T14:01:02.500+02:00"
            raise self.make_cell_error(is_invalid.arg_true()[0], name, problem)
        hours, minutes, seconds, zone_hours, zone_minutes = (
            parts[part].str.replace(",", ".", literal=True).cast(pl.Float64).to_numpy()
            for part in ("hours", "minutes", "seconds", "zone_hours", "zone_minutes")
        )
        zone_s = 3600 * np.nan_to_num(zone_hours) + 60 * np.nan_to_num(zone_minutes)
        zone_s[parts["zone_sign"].eq_missing("-").to_numpy()] *= -1
        time: Floats = 3600 * np.nan_to_num(hours) + 60 * minutes + seconds - zone_s
        if days.null_count() == parts["seconds"].null_count():
            return np.asarray(time + _SECONDS_PER_DAY * (days - days.min()).to_numpy())
        # A time of day wraps around at midnight.
        rows = np.flatnonzero(np.isfinite(time))
        time[rows[1:]] += _SECONDS_PER_DAY * np.cumsum(np.diff(time[rows]) < -_SECONDS_PER_DAY / 2)
        return time

    def _parse_localized_numbers(self, name: str) -> pl.Series:
        text = self.cells[name]
        values = text.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
        unparsed = (~values.is_finite()).fill_null(True).arg_true()
        invalid = unparsed.filter(~text.gather(unparsed).str.to_lowercase().is_in(_MISSING_VALUES))
        if len(invalid):
            raise self.make_cell_error(invalid[0], name, "is not a number")
        comma_rows = text.str.contains(",", literal=True).arg_true()
        if len(comma_rows) and text.str.contains(".", literal=True).any():
            raise self.make_cell_error(comma_rows[0], name, "mixes decimal commas with points")
        return values

    def _reject_thousands_separators(self, name: str, numbers: Floats) -> None:
        """Reject `1,294` among values such as 761 and 998, or in a table that also has `0.5`."""
        if (np.abs(numbers[:HEAD_ROWS].round(3) - numbers[:HEAD_ROWS]) > 1e-9).any():
            return
        magnitudes = np.abs(numbers[np.isfinite(numbers)])
        is_integer = magnitudes == np.floor(magnitudes)
        if is_integer.all() or magnitudes.max() >= 1000 or magnitudes[~is_integer].min() < 1:
            return
        text = self.cells[name]
        is_grouped = text.str.contains(_GROUPED_THOUSANDS)
        if not is_grouped.any() or (is_grouped != text.str.contains("[.,]")).any():
            return
        row = is_grouped.arg_true()[0]
        has_other_mark = ("," if "." in text[row] else ".") in self._decimal_marks
        is_largest_ungrouped = not is_grouped[int(np.nanargmax(np.abs(numbers)))]
        if has_other_mark or (is_largest_ungrouped and magnitudes.max() > 99):
            problem = "may have a thousands separator; save the numbers without one"
            raise self.make_cell_error(row, name, problem)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        cells = pl.concat([column.cast(pl.String) for column in self.cells.head(HEAD_ROWS)])
        return set(cells.str.extract(r"^-?\d+([.,])\d+$").drop_nulls().unique())


@dataclass(frozen=True)
class Sheet:
    """A grid of strings whose header has not been located yet; see `Grid` for the fields."""

    path: Path
    cells: pl.DataFrame
    last_row_width: int
    name: str

    def get_head_rows(self) -> list[tuple[str, ...]]:
        """Return the leading rows, which can contain titles and headers."""
        return self.cells.head(HEAD_ROWS).rows()

    def find_table(
        self, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()
    ) -> Table:
        """Return the table below the first header row that has `columns`; see `read_table`."""
        best_match: dict[str, int] = {}
        for row_index, row in enumerate(self.get_head_rows()):
            names = [normalize_heading(heading) for heading in row]
            indices = _match_columns(names, columns)
            if all(name in indices or name in optional for name in columns):
                for index in indices.values():
                    if names.count(names[index]) > 1:
                        location = f"{self.path}, line {row_index + 1}"
                        raise InputError(f"{location}: two columns are `{row[index]}`")
                return self.extract_table(row_index, indices)
            best_match = max(best_match, indices, key=len)
        missing = [columns[name][0] for name in columns if name not in {*best_match, *optional}]
        # A mostly matching header indicates a faulty file, which a directory scan must not skip.
        error = InputError if len(best_match) > len(missing) else UnsupportedFileError
        raise error(f"{self.path}: found no header row with the columns {', '.join(missing)}")

    def extract_table(
        self, header_row: int, columns: Mapping[str, int], skip_rows: int = 0
    ) -> Table:
        """Return the data below `header_row` + `skip_rows`; `columns` maps names to indices."""
        header = self.cells.row(header_row)
        width = max(index + 1 for index, heading in enumerate(header) if heading)
        if 0 < self.last_row_width < width:
            raise InputError(
                f"{self.path}, line {len(self.cells)}: the file is truncated; "
                f"this row has {self.last_row_width} of {width} columns"
            )
        selected = {name: pl.nth(index) for name, index in columns.items()}
        headings = {name: header[index] for name, index in columns.items()}
        first_row = header_row + skip_rows + 1
        rows = self.cells.slice(first_row)
        has_value = pl.any_horizontal(cell != "" for cell in selected.values())
        is_header = pl.all_horizontal(cell == headings[name] for name, cell in selected.items())
        is_data = has_value & ~is_header & ~_is_comment(rows) & ~_is_summary(rows)
        is_too_wide = pl.any_horizontal(False, pl.col(self.cells.columns[width:]) != "")
        body = rows.select(_is_data=is_data, _is_too_wide=is_too_wide, **selected)
        line_numbers = np.flatnonzero(body["_is_data"].to_numpy()) + first_row + 1
        body = body.filter("_is_data")
        if body.is_empty():
            raise InputError(f"{self.path}: no rows below the header; the file may be truncated")
        if len(wide_rows := body["_is_too_wide"].arg_true()):
            raise InputError(
                f"{self.path}, line {line_numbers[wide_rows[0]]}: more cells than the "
                f"header's {width}; with decimal commas, separate the columns by semicolons"
            )
        return Table(self.path, headings, body, line_numbers)

    def parse_matrix(self) -> Floats:
        """Parse a table without a header, starting at the first row that is mostly numeric."""
        for row_index, row in enumerate(self.get_head_rows()):
            is_number = [bool(_NUMBER.fullmatch(cell)) for cell in row if cell]
            if 2 * sum(is_number) > len(is_number):
                body = self.cells.slice(row_index)
                used = [index for index, column in enumerate(body) if (column != "").any()]
                headings = {name: str(index + 1) for index, name in enumerate(body.columns)}
                body = body.with_columns(_line=pl.int_range(pl.len()) + row_index + 1)
                body = body.filter(pl.any_horizontal(pl.nth(used) != "") & ~_is_comment(body))
                table = Table(self.path, headings, body, body["_line"].to_numpy())
                return np.column_stack([table.parse_numbers(body.columns[index]) for index in used])
        raise InputError(f"{self.path}: found no rows of numbers")


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()
) -> Table:
    """Return the first table, on any sheet, that has `columns`.

    Args:
        path: A delimited text file or a workbook.
        columns: The accepted headings by column name, compared after `normalize_heading`.
        optional: The names of the columns that may be absent.

    Raises:
        UnsupportedFileError: No sheet has a similar header.
        InputError: The file is unreadable, or its header or rows are malformed.
    """
    errors = []
    for sheet in read_sheets(path):
        try:
            return sheet.find_table(columns, optional)
        except UnsupportedFileError as error:
            errors.append(error)
    raise errors[0]


def read_sheet(path: Path) -> Sheet:
    """Read a delimited text file, or the first non-empty sheet of a workbook."""
    return next(read_sheets(path))


def read_sheets(path: Path) -> Iterator[Sheet]:
    """Yield each non-empty sheet of a workbook, or a delimited text file as one sheet."""
    return (Sheet(path, *grid) for grid in read_grids(path))


def _is_comment(rows: pl.DataFrame) -> pl.Series:
    """Flag rows that start with `#`, except for labels such as `#3` in a non-numeric column."""
    first, second = rows.to_series(0), rows.to_series(1)
    has_hash = first.str.starts_with("#")
    if not has_hash.any() or first.str.contains(r"^[-+.]?\d").any():
        return has_hash
    return has_hash & ~(first.str.contains(r"^#[^\s#]") & (second != ""))


def _is_summary(rows: pl.DataFrame) -> pl.Series:
    """Flag trailing rows with labels such as `Total` and `Mean`."""
    first, second = rows.to_series(0), rows.to_series(1)
    summary_rows: list[int] = []
    for row in ((first != "") | (second != "")).arg_true().tail(HEAD_ROWS).reverse():
        # A repeated label is data, such as the rat strain SD.
        if not _SUMMARY_LABEL.fullmatch(first[row]) or (first == first[row]).sum() > 1:
            break
        summary_rows.append(row)
    return pl.Series(np.isin(np.arange(len(rows)), summary_rows))


def _match_columns(names: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    indices = {}
    for column, spellings in columns.items():
        if matches := [name for name in map(normalize_heading, spellings) if name in names]:
            indices[column] = names.index(matches[0])
    return indices
