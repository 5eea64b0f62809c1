"""DeepLabCut's header rows: scorer, individuals (if several), body parts and coordinates."""

from ethobot_core.errors import InputError
from ethobot_core.tables import Sheet, normalize_heading
from ethobot_core.tracking_files.column_map import DEFAULT_BODY, ColumnMap, PointKey

PROGRAM = "DeepLabCut"
LANDMARK_BODY = "single"
"""The individual under which a multi-animal project lists points that belong to no animal."""


def detect_columns(sheet: Sheet) -> ColumnMap | None:
    """Return the columns of `sheet`, or None if it is not a DeepLabCut table."""
    head = sheet.get_head_rows()
    rows = {normalize_heading(row[0]): index for index, row in reversed(list(enumerate(head)))}
    if "bodyparts" not in rows or "coords" not in rows:
        return None
    coordinates, parts = head[rows["coords"]], head[rows["bodyparts"]]
    bodies = head[rows["individuals"]] if "individuals" in rows else [DEFAULT_BODY] * len(parts)
    points: dict[PointKey, dict[str, int]] = {}
    body = part = ""
    for column in range(1, len(parts)):
        # In a workbook, a name that spans several columns is a merged cell.
        body, part = bodies[column] or body, parts[column] or part
        axis = coordinates[column].casefold()
        if axis in ("x", "y", "z", "likelihood"):
            if axis in points.setdefault((body, part), {}):
                raise InputError(f"{sheet.path}: two columns are `{axis}` of {body}/{part}")
            points[body, part][axis] = column
    for (body, part), axes in points.items():
        if not {"x", "y"} <= axes.keys():
            raise InputError(f"{sheet.path}: the x or y column of {body}/{part} is missing")
    if not points:
        raise InputError(f"{sheet.path}: the `coords` row has no x and y columns")
    return ColumnMap(PROGRAM, rows["coords"], points, {"frame": 0}, has_generated_names=True)
