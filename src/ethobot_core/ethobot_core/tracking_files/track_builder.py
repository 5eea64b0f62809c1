"""Conversion of a sheet's rows to tracks, given its `ColumnMap`."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ethobot_core.errors import InputError
from ethobot_core.experiment.tracks import Track
from ethobot_core.plausibility.clock import check_time_unit
from ethobot_core.tables import Sheet, Table
from ethobot_core.tracking_files.column_map import DEFAULT_BODY, UNNAMED_BODY, ColumnMap, PointKey
from ethobot_core.types import Floats, Mask

MAX_SAMPLES = 50_000_000
"""Frames times points, including the frames that a file omits."""
MAX_TRACKS = 10_000

_MAX_SCORE = 2.0
"""SLEAP's scores can exceed 1, so only larger values indicate percentages."""

_Indices = NDArray[np.intp]
_GroupKey = tuple[str | None, str | None]


class _TimeAxis(NamedTuple):
    """A track's times in s. Table row `rows[i]` holds the sample at `time[sample_indices[i]]`."""

    time: Floats
    sample_indices: _Indices
    rows: _Indices


def build_tracks(
    sheet: Sheet, columns: ColumnMap, fps: float | None, min_likelihood: float
) -> dict[PointKey, tuple[Track, int]]:
    """Return each point's track and the number of its samples below `min_likelihood`."""
    indices = {str(index): index for axes in columns.points.values() for index in axes.values()}
    indices = {**columns.index_columns, **indices}
    table = sheet.extract_table(columns.header_row, indices, columns.unit_row_count)
    groups = _group_rows(table)
    if "time" in columns.index_columns:
        time = table.parse_seconds("time", columns.seconds_per_unit)
        time_axes = {key: _make_time_axis(table, time, rows) for key, rows in groups.items()}
        if not columns.unit_row_count:
            check_time_unit(table, "time", max((axis.time for axis in time_axes.values()), key=len))
    else:
        time_axes = _make_frame_axes(table, groups, fps, len(columns.points))
    tracks = {}
    for (body, keypoint), axes in columns.points.items():
        values = {axis: table.parse_numbers(str(index)) for axis, index in axes.items()}
        is_present = np.isfinite(values["x"]) & np.isfinite(values["y"])
        is_unlikely = is_present & find_unlikely_rows(values.get("likelihood"), min_likelihood)
        for (row_body, row_keypoint), (time, sample_indices, rows) in time_axes.items():
            x_y_z_yaw = np.full((4, len(time)), np.nan)
            is_valid = is_present[rows] & ~is_unlikely[rows]
            for coordinate, axis in zip(x_y_z_yaw, "xyz", strict=False):
                if axis in values:
                    coordinate[sample_indices[is_valid]] = values[axis][rows[is_valid]]
            key = body if row_body is None else row_body, row_keypoint or keypoint
            tracks[key] = Track(time, *x_y_z_yaw), int(is_unlikely[rows].sum())
    return tracks


def find_unlikely_rows(likelihood: Floats | None, min_likelihood: float) -> Mask | bool:
    """Flag the values below `min_likelihood`, in a column of fractions or percentages."""
    if likelihood is None:
        return False
    is_percent = np.nanmax(likelihood, initial=0) > _MAX_SCORE
    return likelihood < min_likelihood * (100 if is_percent else 1)


def _group_rows(table: Table) -> dict[_GroupKey, _Indices]:
    """Group rows by the columns `body` and `keypoint`; a name is None without its column."""
    single_group: dict[_GroupKey, _Indices] = {(None, None): np.arange(len(table.cells))}
    keys = [key for key in ("body", "keypoint") if key in table.headings]
    if not keys:
        return single_group
    labels = pl.DataFrame(list(map(table.get_labels, keys))).with_row_index("row")
    track_count = labels.n_unique(keys)
    if keys == ["body"] and track_count == len(labels) > 2:
        return single_group  # An `id` that differs in every row is a row number.
    if track_count > MAX_TRACKS:
        raise InputError(
            f"{table.path}: column `{table.headings[keys[0]]}` defines {track_count:,} tracks, "
            f"over the limit of {MAX_TRACKS:,}"
        )
    groups = {
        (group.get("body"), group.get("keypoint")): np.array(group["row"], dtype=np.intp)
        for group in labels.group_by(keys, maintain_order=True).agg("row").iter_rows(named=True)
    }
    if not any(body for body, _ in groups):
        return {(None, keypoint): rows for (_, keypoint), rows in groups.items()}
    # Unnamed rows that share a time or frame could be any animal's, so they are dropped.
    index = table.cells["time" if "time" in table.headings else "frame"]
    for key in [key for key in groups if key[0] == UNNAMED_BODY]:
        cells = index.gather(groups[key])
        groups[key] = groups[key][(cells.is_unique() & (cells != "")).to_numpy()]
    return {key: rows for key, rows in groups.items() if len(rows)}


def _make_time_axis(table: Table, time: Floats, rows: _Indices) -> _TimeAxis:
    rows = rows[np.isfinite(time[rows])]
    if not len(rows):
        raise InputError(f"{table.path}: column `{table.headings['time']}` contains no times")
    if len(unordered := rows[1:][np.diff(time[rows]) < 0]):
        problem = "is earlier than the previous row; expected one recording in time order"
        raise table.make_cell_error(int(unordered[0]), "time", problem)
    return _TimeAxis(time[rows], np.arange(len(rows)), rows)


def _make_frame_axes(
    table: Table, groups: dict[_GroupKey, _Indices], fps: float | None, point_count: int
) -> dict[_GroupKey, _TimeAxis]:
    """Give all groups the same evenly spaced frames, so that an omitted frame becomes NaN."""
    numbers = table.parse_numbers("frame")
    is_valid = (numbers >= 0) & (numbers < 2**53) & (numbers == np.floor(numbers))
    if not is_valid.all():
        raise table.make_cell_error(int(is_valid.argmin()), "frame", "is not a frame number")
    if not fps:
        raise InputError(
            f"{table.path}: the file has frame numbers but no times; "
            "give the video's frame rate, as in `--set fps=30`"
        )
    frames = numbers.astype(np.intp)
    first_frame = int(frames.min())
    stride = max(int(np.gcd.reduce(frames - first_frame)), 1)
    frame_count = (int(frames.max()) - first_frame) // stride + 1
    if frame_count * point_count * len(groups) > MAX_SAMPLES:
        raise InputError(
            f"{table.path}: {frame_count:,} frames of {point_count * len(groups):,} points are "
            f"over the limit of {MAX_SAMPLES:,} samples"
        )
    time = (first_frame + stride * np.arange(frame_count)) / fps
    time_axes = {}
    for (body, keypoint), rows in groups.items():
        rows = rows[np.argsort(frames[rows], kind="stable")]
        if len(duplicates := rows[1:][np.diff(frames[rows]) == 0]):
            problem = f"occurs twice for `{body or DEFAULT_BODY}`; each animal needs its own track"
            raise table.make_cell_error(int(duplicates[0]), "frame", problem)
        time_axes[body, keypoint] = _TimeAxis(time, (frames[rows] - first_frame) // stride, rows)
    return time_axes
