"""The table of tracks into which every trial, bag and tracking file is converted for analysis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ethobot_core.errors import InputError
from ethobot_core.types import Floats, Mask, Points

CENTRE = "centre"


@dataclass(frozen=True)
class Track:
    """One keypoint of one body over time, in s, m and rad. NaN marks a missing value."""

    time: Floats
    x: Floats
    y: Floats
    z: Floats
    yaw: Floats

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Track":
        return Track(self.time[rows], self.x[rows], self.y[rows], self.z[rows], self.yaw[rows])

    @property
    def has_position(self) -> Mask:
        """Whether each row has a finite x and y."""
        return np.asarray(np.isfinite(self.x) & np.isfinite(self.y))

    @property
    def points(self) -> Points:
        """A new array of the positions, as x + iy."""
        return np.asarray(self.x + 1j * self.y, np.complex128)

    def drop_missing(self) -> "Track":
        """Return the rows that have a position."""
        return self.select_rows(self.has_position)

    def mask_rows(self, mask: Mask) -> "Track":
        """Return the track with NaN poses where `mask` is true, without a copy if it never is."""
        if not mask.any():
            return self
        return Track(self.time, *np.where(mask, np.nan, [self.x, self.y, self.z, self.yaw]))

    def select_rows(self, mask: Mask) -> "Track":
        """Return the rows where `mask` is true, without a copy if that is all rows."""
        return self if mask.all() else self[mask]


@dataclass(frozen=True)
class Tracks:
    """All tracks of a trial, by (body, keypoint)."""

    by_point: Mapping[tuple[str, str], Track]

    @property
    def bodies(self) -> list[str]:
        """The bodies' names, in the order of the source."""
        return list(dict.fromkeys(body for body, _ in self.by_point))

    def of(self, body: str, keypoint: str = CENTRE) -> Track:
        """Look up one track.

        Args:
            body: The name of a body or an animal.
            keypoint: The name of a point on that body.

        Returns:
            The track, in s, m and rad.

        Raises:
            InputError: The track does not exist. The message lists those that do.
        """
        if (body, keypoint) not in self.by_point:
            available = ", ".join("/".join(point) for point in self.by_point) or "none"
            raise InputError(f"no track of {body}/{keypoint}; found {available}")
        return self.by_point[body, keypoint]

    def __iter__(self) -> Iterator[tuple[str, str, Track]]:
        return ((body, keypoint, track) for (body, keypoint), track in self.by_point.items())

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Concatenate all tracks into the columns of one flat table."""
        tracks = list(self.by_point.values())
        names = np.repeat(list(self.by_point), [len(track) for track in tracks], axis=0)
        return {
            "time_s": np.concatenate([track.time for track in tracks]),
            "body": names[:, 0],
            "keypoint": names[:, 1],
            "x_m": np.concatenate([track.x for track in tracks]),
            "y_m": np.concatenate([track.y for track in tracks]),
            "z_m": np.concatenate([track.z for track in tracks]),
            "yaw_rad": np.concatenate([track.yaw for track in tracks]),
        }


def compute_median_interval(time: Floats) -> float:
    """Return the median of the positive intervals between `time`s, or 0 if there are none."""
    intervals = np.diff(time)
    intervals = intervals[intervals > 0]
    return float(np.median(intervals)) if len(intervals) else 0.0


def wrap_angle(angle: Floats) -> Floats:
    """Wrap angles in rad to [-pi, pi]."""
    return angle - 2.0 * np.pi * np.round(angle / (2.0 * np.pi))
