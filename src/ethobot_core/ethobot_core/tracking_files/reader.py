"""Format detection and reading of tracking files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ethobot_core.errors import InputError, UnsupportedFileError
from ethobot_core.experiment.tracks import Track, Tracks
from ethobot_core.io.files import check_path_encoding
from ethobot_core.io.spreadsheet import TABLE_SUFFIXES
from ethobot_core.tables import Sheet, read_sheets
from ethobot_core.tracking_files import deeplabcut, ethovision, generic_table
from ethobot_core.tracking_files.column_map import UNNAMED_BODY, ColumnMap, PointKey
from ethobot_core.tracking_files.track_builder import build_tracks

SUFFIXES = TABLE_SUFFIXES

_DETECTORS = (deeplabcut.detect_columns, ethovision.detect_columns, generic_table.detect_columns)


@dataclass(frozen=True)
class TrackingFile:
    """The content of a tracking program's export."""

    path: Path
    program: str
    tracks: Tracks
    """Times in s, and positions in the file's unit and axes, with NaN for missing samples."""
    metres_per_unit: float | None
    """None if the unit is pixels or unspecified."""
    low_likelihood_counts: Mapping[PointKey, int]
    """The number of each point's samples that were below `min_likelihood`."""
    metadata: Mapping[str, Mapping[str, str]]
    """The names and values above the header, such as the treatment, by body."""
    skipped_sheets: tuple[str, ...] = ()
    """Sheets that were not read because they duplicate an arena and subject."""
    has_generated_names: bool = False
    """Whether the program numbers its tracks, so that one animal can have several names."""
    has_sheet_per_body: bool = False

    @property
    def animals(self) -> list[str]:
        """The bodies with at least one sample, excluding landmarks and unnamed rows."""
        bodies = dict.fromkeys(body for body, _, track in self.tracks if track.has_position.any())
        bodies.pop(UNNAMED_BODY, None)
        if self.program == deeplabcut.PROGRAM and len(bodies) > 1:
            bodies.pop(deeplabcut.LANDMARK_BODY, None)
        return list(bodies)

    def get_keypoints(self, body: str) -> list[str]:
        """Return the names of the keypoints of `body`."""
        return [keypoint for name, keypoint, _ in self.tracks if name == body]


def read_tracking_file(
    path: Path, fps: float | None = None, min_likelihood: float | None = None
) -> TrackingFile:
    """Read an EthoVision, ANY-maze, DeepLabCut or SLEAP export, or a table of time, x and y.

    Args:
        path: A delimited text file or a workbook.
        fps: The frame rate in Hz, required if the file has frame numbers but no times.
        min_likelihood: Samples with a lower likelihood become NaN. The default is
            0.2 for SLEAP and 0.6 otherwise.

    Returns:
        The tracks of all bodies and keypoints, with the file's metadata.

    Raises:
        InputError: The file is malformed, or has no tracks (`UnsupportedFileError`).
    """
    check_path_encoding(path)
    sheets, skipped = _find_track_sheets(path)
    if not sheets:
        raise UnsupportedFileError(
            f"{path}: found no tracks; expected an EthoVision, ANY-maze, DeepLabCut or SLEAP "
            "export, or a table with the columns time, x and y"
        )
    _, first = sheets[0]
    tracks: dict[PointKey, Track] = {}
    counts: dict[PointKey, int] = {}
    metadata = {}
    for sheet, columns in sheets:
        if columns.metres_per_unit != first.metres_per_unit:
            raise InputError(f"{path}: the unit of sheet `{sheet.name}` differs from the first's")
        threshold = columns.min_likelihood if min_likelihood is None else min_likelihood
        sheet_tracks = build_tracks(sheet, columns, fps, threshold)
        has_one_body = len({body for body, _ in sheet_tracks}) == 1
        for (body, keypoint), (track, count) in sheet_tracks.items():
            if len(sheets) > 1:
                body = sheet.name if has_one_body else f"{sheet.name} {body}"
            tracks[body, keypoint], counts[body, keypoint] = track, count
            metadata[body] = columns.metadata
    return TrackingFile(
        path,
        first.program,
        Tracks(tracks),
        first.metres_per_unit,
        counts,
        metadata,
        skipped,
        first.has_generated_names,
        len(sheets) > 1,
    )


def _find_track_sheets(path: Path) -> tuple[list[tuple[Sheet, ColumnMap]], tuple[str, ...]]:
    """Return the sheets that contain tracks, and the names of the skipped duplicates."""
    sheets: list[tuple[Sheet, ColumnMap]] = []
    skipped = []
    for sheet in read_sheets(path):
        if columns := next(filter(None, (detect(sheet) for detect in _DETECTORS)), None):
            # EthoVision writes one sheet per arena and subject, so `Subject 1 old` is a copy.
            is_copy = any(sheet.name.startswith(f"{other.name} ") for other, _ in sheets)
            if is_copy and columns.program == ethovision.PROGRAM:
                skipped.append(sheet.name)
            else:
                sheets.append((sheet, columns))
    return sheets, tuple(skipped)
