"""Reading of delimited text and workbooks into grids of strings, which `tables` interprets."""

import csv
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import fastexcel
import polars as pl

from ethobot_core.errors import InputError
from ethobot_core.io.files import check_file, read_text

HEAD_ROWS = 200
"""The number of leading rows that are searched for a header."""
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
MAX_WORKBOOK_BYTES = 2_000_000_000
"""The limit on a workbook's uncompressed size."""
MAX_COLUMNS = 16_384
MAX_CELLS = 100_000_000
"""Rows times columns, including empty cells."""

_USED_RANGE = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"')


class Grid(NamedTuple):
    """The stripped cells of one sheet, with one extra column on the right."""

    cells: pl.DataFrame
    last_row_width: int
    """The cell count of a last line without a line terminator, as in a truncated file; else 0."""
    name: str = ""
    """The sheet's name in a workbook."""


def read_grids(path: Path) -> Iterator[Grid]:
    """Yield each non-empty sheet of a workbook, or a delimited text file as one sheet."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path)
    return iter([_read_delimited_text(path)])


def _check_size(path: Path, row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        raise InputError(
            f"{path}: {row_count:,} rows of {column_count:,} columns are over the limit of "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells; look for a stray cell, or split it"
        )


def _check_workbook_size(path: Path) -> None:
    # A sheet is loaded as a dense rectangle, so one distant cell could exhaust memory.
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{path}: the uncompressed size of {size / 1e6:.0f} MB is over the limit of "
                f"{MAX_WORKBOOK_BYTES / 1e6:.0f} MB; export it as text"
            )
        for name in archive.namelist():
            with archive.open(name) as member:
                if last_cell := _USED_RANGE.search(member.read(4096)):
                    letters = enumerate(reversed(last_cell[1]))
                    column_count = sum((code - ord("A") + 1) * 26**power for power, code in letters)
                    _check_size(path, int(last_cell[2]), column_count)


def _read_workbook(path: Path) -> Iterator[Grid]:
    check_file(path)
    is_empty = True
    try:
        _check_workbook_size(path)
        workbook = fastexcel.read_excel(path)
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and sheet.width:
                is_empty = False
                yield Grid(_strip_cells(sheet.to_polars().with_columns(_extra=pl.lit(""))), 0, name)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, fastexcel.FastExcelError) as error:
        raise InputError(f"{path}: not a readable workbook; it may be truncated") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if is_empty:
        raise InputError(f"{path}: the workbook is empty")


def _read_delimited_text(path: Path) -> Grid:
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    head = list(itertools.islice(io.StringIO(text[:1_000_000]), HEAD_ROWS))
    separator = _detect_separator(head)
    # The extra column reveals later rows that are wider than any in `head`.
    width = max(len(_split_line(line, separator)) for line in [*head, ""]) + 1
    _check_size(path, text.count("\n"), width - 1)
    try:
        cells = pl.read_csv(
            (separator * (width - 1) + "\n" + text).encode(),
            has_header=False,
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: not a table; a quotation mark may be unclosed") from error
    last_line = text[text.rfind("\n") + 1 :].strip()
    last_row_width = 0 if last_line.startswith("#") else len(_split_line(last_line, separator))
    return Grid(_strip_cells(cells.slice(1)), last_row_width)


def _strip_cells(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(pl.all().fill_null("").str.strip_chars())


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:
        return [line]


def _detect_separator(lines: Sequence[str]) -> str:
    """Return the separator of most `lines`. A comma is the fallback: it may be a decimal mark."""
    rows = [line for line in lines if line.strip() and not line.startswith("#")]
    for separator in "\t;|":
        split_count = sum(len(_split_line(row, separator)) > 1 for row in rows if separator in row)
        if 2 * split_count > len(rows):
            return separator
    return ","
