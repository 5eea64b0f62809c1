"""Tables with one header row: SLEAP, ANY-maze, 3D keypoints, or just time, x and y."""

import re
from collections.abc import Sequence

from ethobot_core.errors import InputError
from ethobot_core.experiment.tracks import CENTRE
from ethobot_core.io.units import METRES_PER_UNIT, SECONDS_PER_UNIT
from ethobot_core.tables import ISO_DATE, Sheet, normalize_heading
from ethobot_core.tracking_files.column_map import (
    DEFAULT_BODY,
    DEFAULT_MIN_LIKELIHOOD,
    ColumnMap,
    PointKey,
)

_TIME_HEADING = re.compile(
    r"(?:t|time|timestamp|(?:trial|recording|elapsed|video)time|datetime|timestampdatetime|zeit|temps|tiempo|tempo)"
    rf"({'|'.join(SECONDS_PER_UNIT)})?|(seconds)"
)
_INDEX_HEADINGS = {
    "frame": ("frame", "frameidx", "frameindex", "framenumber", "frames", "fnum", "frameno"),
    "body": (
        *("track", "body", "individual", "animal", "animalid", "subject", "trackid", "id"),
        *("mouse", "mouseid", "rat", "ratid", "subjectid", "identity"),
    ),
    "keypoint": ("keypoint", "bodypart"),
}
_UNIT = re.compile(r"\s*[(\[]\s*([^\s)\]]*).*|[ _](m|cm|mm|px)$", re.IGNORECASE)
_AXIS = r"(?P<axis>(?i:[xyz]|score|likelihood|conf(?:idence)?|p|prob(?:ability)?))"
_COORDINATE_HEADINGS = (
    re.compile(rf"(?:(?P<name>.*?)[ ._-]+)?{_AXIS}"),
    re.compile(rf"{_AXIS}[ ._-]+(?P<name>.+)"),
    re.compile(r"(?P<name>(?i:pos|position|centre|center|centroid)|.*[a-z](?=[XYZ]))" + _AXIS),
)
_CENTRE_NAMES = ("", "centre", "center", "centroid", "pos", "position", "coordinate", "coord")
_ANYMAZE_HEADING = re.compile("cent(re|er)pos(ition|n)x")
_ISO_TIME = re.compile(rf"{ISO_DATE}[ T]\d\d:\d\d:\d\d.*")
_WHOLE_NUMBER = re.compile(r"\d+([.,]0+)?")
_SLEAP_PEAK_THRESHOLD = 0.2


def detect_columns(sheet: Sheet) -> ColumnMap | None:
    """Return the columns of `sheet`, or None if no row has x and y headings."""
    head = sheet.get_head_rows()
    for row_index, row in enumerate(head):
        location = f"{sheet.path}, line {row_index + 1}"
        if not re.search("[xX]", "".join(row)) or not (points := _find_points(row, location)):
            continue
        index_columns, seconds_per_unit = _find_index_columns(row, head[row_index + 1 :], location)
        names = set(map(normalize_heading, row))
        units = {_split_unit(row[axes[axis]])[1] for axes in points.values() for axis in "xy"}
        if len(units - {""}) > 1:
            raise InputError(f"{location}: the coordinates mix units ({', '.join(sorted(units))})")
        is_sleap = {"track", "frameidx"} <= names
        is_anymaze = any(map(_ANYMAZE_HEADING.fullmatch, names))
        return ColumnMap(
            "SLEAP" if is_sleap else "ANY-maze" if is_anymaze else "table",
            row_index,
            points,
            index_columns,
            seconds_per_unit=seconds_per_unit,
            metres_per_unit=METRES_PER_UNIT.get(max(units)),
            min_likelihood=_SLEAP_PEAK_THRESHOLD if is_sleap else DEFAULT_MIN_LIKELIHOOD,
            has_generated_names=bool(names & {"track", "trackid"}),
            metadata=_parse_metadata(head[:row_index]),
        )
    return None


def _find_points(row: Sequence[str], location: str) -> dict[PointKey, dict[str, int]]:
    columns_by_name: dict[str, list[tuple[str, int]]] = {}
    for column, heading in enumerate(row):
        matches = (form.fullmatch(_split_unit(heading[:200])[0]) for form in _COORDINATE_HEADINGS)
        if match := next(filter(None, matches), None):
            name = re.sub(r"(?i)[ _]pos(ition|n)?$", "", match["name"] or "")
            axis = match["axis"].lower() if match["axis"] in "xyzXYZ" else "likelihood"
            if heading.casefold() != "p":  # Too ambiguous without a keypoint's name.
                columns_by_name.setdefault(name, []).append((axis, column))
    shared_likelihood = [entry for entry in columns_by_name.get("", ()) if entry[0] == "likelihood"]
    points: dict[PointKey, dict[str, int]] = {}
    for name, columns in columns_by_name.items():
        axes = dict(columns)
        if {"x", "y"} <= axes.keys():
            if sum(axis != "likelihood" for axis, _ in columns) > len(axes.keys() - {"likelihood"}):
                raise InputError(f"{location}: two columns are `{row[axes['x']]}` or its y")
            axes = dict(shared_likelihood) | axes
            is_centre = name.casefold() in _CENTRE_NAMES and (DEFAULT_BODY, CENTRE) not in points
            points[DEFAULT_BODY, CENTRE if is_centre else name or "position"] = axes
    return points


def _find_index_columns(
    row: Sequence[str], data_rows: Sequence[Sequence[str]], location: str
) -> tuple[dict[str, int], float]:
    """Return the columns that identify a row, and the seconds per unit of the time column."""
    names = [normalize_heading(heading) for heading in row]
    columns = {}
    for key, spellings in _INDEX_HEADINGS.items():
        if indices := [names.index(name) for name in spellings if name in names]:
            columns[key] = indices[0]
    for column, name in enumerate(names):
        if match := _TIME_HEADING.fullmatch(name):
            unit = match[1] or _split_unit(row[column])[1] or "s"
            if unit not in SECONDS_PER_UNIT and ":" not in unit:
                raise InputError(
                    f"{location}: column `{row[column]}` has an unknown unit; "
                    f"expected one of {', '.join(SECONDS_PER_UNIT)}"
                )
            if names.count(name) > 1:
                raise InputError(f"{location}: two columns are `{row[column]}`")
            columns.pop("frame", None)
            return columns | {"time": column}, SECONDS_PER_UNIT.get(unit, 1.0)
    return columns if "frame" in columns else columns | _infer_index_column(
        row, data_rows, location
    ), 1.0


def _infer_index_column(
    row: Sequence[str], data_rows: Sequence[Sequence[str]], location: str
) -> dict[str, int]:
    """Identify ISO 8601 times under any heading (Bonsai), or an unnamed frame counter (SimBA)."""
    columns = list(zip(*filter(any, data_rows), strict=True))
    for index, cells in enumerate(columns):
        if all(map(_ISO_TIME.fullmatch, cells)) and len(set(cells)) > 1:
            return {"time": index}
    for index, cells in enumerate(columns):
        if row[index] in ("", "Unnamed: 0") and all(map(_WHOLE_NUMBER.fullmatch, cells)):
            return {"frame": index}
    raise InputError(f"{location}: found coordinates, but no column `time` or `frame`")


def _split_unit(heading: str) -> tuple[str, str]:
    if match := _UNIT.search(heading):
        return heading[: match.start()], (match[1] or match[2] or "").casefold()
    return heading, ""


def _parse_metadata(rows: Sequence[Sequence[str]]) -> dict[str, str]:
    """Parse comments such as `# group: control`."""
    lines = (", ".join(filter(None, row)) for row in rows)
    matches = (re.fullmatch(r"#\s*([^:=]+?)\s*[:=],?\s*(.+)", line[:500]) for line in lines)
    return {match[1]: match[2] for match in matches if match}
