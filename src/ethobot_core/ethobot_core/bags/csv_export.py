"""Export of a bag to CSV, with one file per topic and one row per message."""

import itertools
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from ethobot_core.bags.batch import Batch, Integers
from ethobot_core.bags.cdr_columns import read_columns
from ethobot_core.bags.message_definitions import Topic
from ethobot_core.bags.reader import Bag, normalize_topic_name
from ethobot_core.errors import InputError
from ethobot_core.io.csv_writer import escape_formulas
from ethobot_core.progress import make_progress_bar

MAX_SEQUENCE_COLUMNS = 256
"""A longer sequence becomes one JSON cell or, for bytes, a file whose path is in the cell."""

_LOG_TIME_COLUMN = "log_time_ns"
_MAX_FILE_NAME_LENGTH = 200
_SUFFIX_BY_MAGIC = {b"\xff\xd8\xff": ".jpg", b"\x89PN": ".png"}
_Group = tuple[Integers, dict[str, Any]]
"""The batch indices of messages with the same layout, and their values by column name."""


def export_csv(
    bag: Bag, output_directory: Path, topics: Collection[str] | None = None
) -> tuple[list[Path], list[str]]:
    """Export `topics`, or all topics if None. Return the written files and the warnings."""
    selected = set(map(normalize_topic_name, topics or ()))
    headings: dict[str, dict[str, None]] = {}
    decode_errors: dict[str, str] = {}

    def read_groups() -> Iterator[tuple[str, Batch, Integers, list[_Group]]]:
        for batch in bag.read_batches():
            for topic, rows in batch.group_by_topic():
                if not selected or topic.name in selected:
                    yield topic.name, batch, rows, list(_decode(batch, topic, rows, decode_errors))

    message_count = 0
    for name, _, rows, groups in read_groups():  # The first pass only collects the headings.
        message_count += len(rows)
        headings.setdefault(name, {}).update({key: None for _, fields in groups for key in fields})
    if missing := sorted(selected - set(bag.topics)):
        raise InputError(f"{bag.path}: no topic {missing[0]}; its topics are {bag.format_topics()}")
    writers: dict[str, _TopicWriter] = {}
    for name in (name for name in bag.topics if not selected or name in selected):
        used_names = {writer.path.name.casefold() for writer in writers.values()}
        path = output_directory / _make_unique_file_name(name, used_names)
        writers[name] = _TopicWriter(path, [_LOG_TIME_COLUMN, *headings.get(name, ())])
    with make_progress_bar(message_count, "export", "message") as progress:
        for name, batch, rows, groups in read_groups():
            writers[name].append_rows(batch, rows, groups)
            progress.update(len(rows))
    warnings = [
        f"{name}: {error}, so `serialized_hex` contains its bytes."
        for name, error in decode_errors.items()
    ]
    return [writer.path for writer in writers.values()], bag.warnings + warnings


def _decode(batch: Batch, topic: Topic, rows: Integers, errors: dict[str, str]) -> Iterator[_Group]:
    """Decode the messages at `rows`. On failure, yield hexadecimal data and add to `errors`."""
    try:
        groups: list[Any] = list(read_columns(batch, topic, rows))
    except ValueError as error:
        groups, errors[topic.name] = [(rows, None)], str(error)
    for indices, message in groups:
        if message is None:
            errors.setdefault(topic.name, f"a message does not match {topic.ros_type}")
            data = [batch.get_message_bytes(row).hex() for row in indices]
            yield indices, {"serialized_hex": np.array(data)}
        else:
            yield indices, dict(_flatten_fields("", message))


def _flatten_fields(name: str, value: Any, labels: Any = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(value, SimpleNamespace):
        labels = _get_joint_names(vars(value))
        for field, child in vars(value).items():
            if not (labels and field == "name"):
                yield from _flatten_fields(f"{name}.{field}" if name else field, child, labels)
    elif (isinstance(value, list) or np.ndim(value) == 2) and len(value) <= MAX_SEQUENCE_COLUMNS:
        for label, element in zip(labels or itertools.count(), value, strict=False):
            yield from _flatten_fields(f"{name}.{label}", element)
    else:
        yield name, value


def _get_joint_names(fields: dict[str, Any]) -> list[str]:
    """Return a JointState's names if they identify all of its values uniquely, or else []."""
    if list(fields) != ["header", "name", "position", "velocity", "effort"]:
        return []
    _, names, *quantities = fields.values()
    lengths = {len(quantity) for quantity in quantities} - {0}
    is_consistent = lengths == {len(set(names))} == {len(names)}
    return list(names) if is_consistent and len(names) <= MAX_SEQUENCE_COLUMNS else []


class _TopicWriter:
    def __init__(self, path: Path, headings: list[str]) -> None:
        self.path = path
        self._headings = headings
        self._row_count = 0
        schema = dict.fromkeys(map(escape_formulas, headings), pl.String)
        pl.DataFrame(schema=schema).write_csv(path)

    def append_rows(self, batch: Batch, rows: Integers, groups: list[_Group]) -> None:
        frames = []
        for indices, fields in groups:
            row_numbers = self._row_count + np.searchsorted(rows, indices) + 1
            columns = {"_row": row_numbers, _LOG_TIME_COLUMN: batch.log_times[indices]}
            columns |= {name: self._to_cells(name, fields[name], row_numbers) for name in fields}
            frames.append(pl.DataFrame(columns))
        self._row_count += len(rows)
        frame = pl.concat(frames, how="diagonal_relaxed").sort("_row") if frames[1:] else frames[0]
        # polars interprets some names as patterns, so the output columns are named by index.
        empty = pl.Series([None] * len(frame), dtype=pl.String)
        series = frame.to_dict()
        output = {str(index): series.get(name, empty) for index, name in enumerate(self._headings)}
        with self.path.open("ab") as file:
            pl.DataFrame(output).write_csv(file, include_header=False)

    def _to_cells(self, name: str, value: Any, row_numbers: Integers) -> Any:
        if isinstance(value, str):
            return [escape_formulas(value)] * len(row_numbers)
        if isinstance(value, np.ndarray) and value.ndim == 1:
            if value.dtype.kind != "S":
                return value.astype(value.dtype.newbyteorder("="))
            strings = value.tolist()
            cells = {data: escape_formulas(data.decode(errors="replace")) for data in set(strings)}
            return [cells[data] for data in strings]
        if isinstance(value, np.ndarray) and value.dtype == np.uint8:
            blobs = zip(row_numbers, value.T, strict=True)
            return [self._write_blob(f"{row:06}_{name}", data.tobytes()) for row, data in blobs]
        return [json.dumps(_extract_message(value, index)) for index in range(len(row_numbers))]

    def _write_blob(self, stem: str, data: bytes) -> str:
        """Write `data` to its own file and return that path, relative to the CSV file."""
        file_name = _sanitize_file_name(stem) + _SUFFIX_BY_MAGIC.get(data[:3], ".bin")
        directory = self.path.with_suffix(".files")
        directory.mkdir(exist_ok=True)
        (directory / file_name).write_bytes(data)
        return f"{directory.name}/{file_name}"


def _extract_message(value: Any, index: int) -> Any:
    """Select message `index` from a field of `Columns.message`."""
    if isinstance(value, SimpleNamespace):
        return {name: _extract_message(child, index) for name, child in vars(value).items()}
    if isinstance(value, list):
        return [_extract_message(element, index) for element in value]
    value = value[..., index].tolist() if isinstance(value, np.ndarray) else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _sanitize_file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]", "_", text).strip(".")[:_MAX_FILE_NAME_LENGTH]


def _make_unique_file_name(topic: str, used_names: set[str]) -> str:
    stem = _sanitize_file_name(topic.replace("/", ".")) or "topic"
    names = (f"{stem}_{n}.csv" if n > 1 else f"{stem}.csv" for n in itertools.count(1))
    return next(name for name in names if name.casefold() not in used_names)
