"""EthoVision's raw export, detected by its structure so that any interface language works.

The file has a count of header lines, rows of name and value, headings, units and then the data.
The count is not used, since it is wrong in real files.
"""

import itertools
import re
from collections.abc import Sequence

from ethobot_core.experiment.tracks import CENTRE
from ethobot_core.io.units import METRES_PER_UNIT, SECONDS_PER_UNIT
from ethobot_core.tables import Sheet, normalize_heading
from ethobot_core.tracking_files.column_map import DEFAULT_BODY, ColumnMap, PointKey

PROGRAM = "EthoVision"

_X, _Y = (re.compile(rf"(?<![a-z]){axis}(?![a-z])", re.IGNORECASE) for axis in "xy")
_NUMBER = re.compile(r"[-+]?[\d.,:]+(e[-+]?\d+)?", re.IGNORECASE)


def detect_columns(sheet: Sheet) -> ColumnMap | None:
    """Return the columns of `sheet`, or None if it is not an EthoVision track."""
    rows = [(index, row) for index, row in enumerate(sheet.get_head_rows()) if any(row)]
    metadata: dict[str, str] = {}
    for (header_row, headings), (units_row, units) in itertools.pairwise(rows):
        if len(headings) < 3:
            return None
        if not any(headings[2:]):
            if headings[0] and headings[1]:
                metadata.setdefault(headings[0].rstrip(":： "), headings[1])  # noqa: RUF001
            continue
        points = _find_points(headings)
        if not points:
            continue
        has_line_count = next(iter(metadata.values()), "").isdecimal()
        time_unit = _normalize_unit(units[0])
        has_time_unit = time_unit in SECONDS_PER_UNIT
        if any(map(_NUMBER.fullmatch, units)) or not (has_time_unit or has_line_count):
            return None
        if has_line_count:
            del metadata[next(iter(metadata))]
        length_unit = _normalize_unit(units[next(iter(points.values()))["x"]])
        return ColumnMap(
            PROGRAM,
            header_row,
            points,
            {"time": 0},
            unit_row_count=units_row - header_row,
            seconds_per_unit=SECONDS_PER_UNIT.get(time_unit, 1.0),
            metres_per_unit=METRES_PER_UNIT.get(length_unit),
            metadata=metadata,
        )
    return None


def _find_points(headings: Sequence[str]) -> dict[PointKey, dict[str, int]]:
    """Find adjacent X and Y columns. EthoVision lists the centre before the nose and the tail."""
    points: dict[PointKey, dict[str, int]] = {}
    for column, (x, y) in enumerate(itertools.pairwise(headings)):
        name = normalize_heading(_X.sub("", x))
        if _X.search(x) and _Y.search(y) and name == normalize_heading(_Y.sub("", y)):
            keypoint = name if points or name in ("nose", "tail") else CENTRE
            points.setdefault((DEFAULT_BODY, keypoint), {"x": column, "y": column + 1})
    return points


def _normalize_unit(cell: str) -> str:
    return cell.strip("()[] ").casefold()
