"""Identification of the animals in a file, whatever its tracks and keypoints are named."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.experiment.quality import Quality
from ethobot_core.experiment.tracks import Track, Tracks
from ethobot_core.tracking_files.column_map import DEFAULT_BODY, UNNAMED_BODY, PointKey
from ethobot_core.tracking_files.reader import TrackingFile
from ethobot_core.types import Floats, Points

_MAX_OVERLAP_FRACTION = 0.2
_MAX_SPURIOUS_FRACTION = 0.1
"""A track with fewer samples than this, relative to the animals', is a false detection."""
_MAX_HANDOVER_S = 5.0
_MAX_FIXED_EXTENT_RATIO = 0.05
_EXTENT_SAMPLE_COUNT = 2000
_NAME_PATTERNS = (
    re.compile(r"(?P<animal>[^ ._-]+(?:[ ._-]\d+)?)[ ._-]+(?P<part>.+)"),
    re.compile(r"(?P<part>.+)[ ._-](?P<animal>[^ ._-]+)"),
    re.compile(r"(?P<part>.*\D)(?P<animal>\d+)"),
    re.compile(r"(?P<animal>\D+\d+)(?P<part>\D.*)"),
    re.compile(r"(?P<animal>.+)(?P<part>[A-Z][a-z]+)"),
)
_SIDE_NAMES = ("left", "right", "l", "r")
_MIN_SHARED_PARTS = 3


class _Fragment(NamedTuple):
    """A body's name, and the samples of its most complete keypoint."""

    body: str
    time: Floats
    points: Points


def identify_animals(file: TrackingFile, animal_count: int) -> tuple[TrackingFile, Quality]:
    """Regroup a file's tracks into `animal_count` animals, where that is unambiguous.

    Args:
        file: The tracks, under the tracking program's names.
        animal_count: The number of animals in the experiment.

    Returns:
        The file, with each animal under the name of its first fragment, and the record of
        what was joined or ignored. If there are more animals, the file is unchanged.
    """
    if len(file.animals) == 1 < animal_count:
        return _split_by_keypoint_name(file), Quality()
    bodies = list(dict.fromkeys([*file.animals, *{UNNAMED_BODY} & {*file.tracks.bodies}]))
    if len(bodies) <= animal_count or file.has_sheet_per_body:
        return file, Quality()
    fragments = [part for body in bodies if len((part := _make_fragment(file, body)).time)]
    animals = _assign_fragments(fragments, animal_count, file.has_generated_names)
    if animals is None:
        return file, Quality()
    joined = [[fragment.body for fragment in animal] for animal in animals]
    notes = [f"joined the tracks {_format_names(names)}" for names in joined if len(names) > 1]
    if ignored := [body for body in bodies if not any(body in names for names in joined)]:
        notes.append(f"ignored the brief, fixed or unnamed tracks {_format_names(ignored)}")
    joined_count = sum(len(names) for names in joined if len(names) > 1)
    quality = Quality(joined_fragments=joined_count, notes=tuple(notes))
    return _join_bodies(file, joined, ignored), quality


def find_fixed_keypoints(file: TrackingFile, body: str) -> list[str]:
    """Return the keypoints of `body` that barely move compared with its others: arena marks."""
    tracks = {keypoint: track for name, keypoint, track in file.tracks if name == body}
    extents = [_measure_extent(track.drop_missing().points) for track in tracks.values()]
    limit = _MAX_FIXED_EXTENT_RATIO * np.nanmax([0, *extents])
    return [keypoint for keypoint, extent in zip(tracks, extents, strict=True) if extent < limit]


def _measure_extent(points: Points) -> float:
    if not len(points):
        return np.nan
    points = points[:: len(points) // _EXTENT_SAMPLE_COUNT + 1]
    low, high = np.percentile([points.real, points.imag], [5, 95], axis=1)
    return float(np.hypot(*(high - low)))


def _split_by_keypoint_name(file: TrackingFile) -> TrackingFile:
    """Split keypoints such as `A_nose` and `B_nose`, or `nose1` and `nose2`, into animals."""
    (body,) = file.animals
    for pattern in _NAME_PATTERNS:
        groups: dict[str, dict[str, str]] = {}
        for keypoint in file.get_keypoints(body):
            match = pattern.fullmatch(keypoint)
            if match and match["animal"].casefold() not in _SIDE_NAMES:
                groups.setdefault(match["animal"], {})[match["part"]] = keypoint
        groups = {name: parts for name, parts in groups.items() if len(parts) >= _MIN_SHARED_PARTS}
        shared_parts = set.intersection(*map(set, groups.values())) if len(groups) > 1 else set()
        if len(shared_parts) >= _MIN_SHARED_PARTS:
            sources = {
                (animal, part): (body, keypoint)
                for animal, parts in groups.items()
                for part, keypoint in parts.items()
            }
            counts = file.low_likelihood_counts
            return dataclasses.replace(
                file,
                tracks=Tracks({key: file.tracks.of(*source) for key, source in sources.items()}),
                low_likelihood_counts={key: counts[source] for key, source in sources.items()},
                metadata=dict.fromkeys(groups, file.metadata[body]),
            )
    return file


def _make_fragment(file: TrackingFile, body: str) -> _Fragment:
    tracks = (file.tracks.of(body, name).drop_missing() for name in file.get_keypoints(body))
    track = max(tracks, key=len)
    return _Fragment(body, track.time, track.points)


def _assign_fragments(
    fragments: Sequence[_Fragment], animal_count: int, has_generated_names: bool
) -> list[list[_Fragment]] | None:
    """Append each fragment to the nearest animal that is absent then. None if one fits nowhere."""
    extents = [_measure_extent(fragment.points) for fragment in fragments]
    fixed_extent = _MAX_FIXED_EXTENT_RATIO * max(extents)
    spurious_size = _MAX_SPURIOUS_FRACTION * sum(len(f.time) for f in fragments) / animal_count
    # Doubtful fragments are assigned last, so that they cannot displace an animal.
    is_doubtful = {
        fragment.body: fragment.body == UNNAMED_BODY
        or (has_generated_names and len(fragment.time) < spurious_size)
        or (has_generated_names and extent < fixed_extent)
        for fragment, extent in zip(fragments, extents, strict=True)
    }
    times = np.unique(np.concatenate([fragment.time for fragment in fragments]))
    positions = np.full((animal_count, len(times)), np.nan, np.complex128)
    animals: list[list[_Fragment]] = [[] for _ in range(animal_count)]
    spurious_count = 0
    for fragment in sorted(fragments, key=lambda f: (is_doubtful[f.body], f.time[0])):
        rows, costs = np.searchsorted(times, fragment.time), {}
        for index, known in enumerate(positions):
            if not animals[index]:
                costs[index] = np.inf
            elif _is_absent(known, rows, has_generated_names or fragment.body == UNNAMED_BODY):
                known_rows = np.flatnonzero(np.isfinite(known))
                nearest = known_rows[np.abs(known_rows - rows[0]).argmin()]
                # A user's names after a pause are animals that were tested one after another.
                is_prompt = abs(times[nearest] - fragment.time[0]) <= _MAX_HANDOVER_S
                if is_prompt or has_generated_names or fragment.body == UNNAMED_BODY:
                    costs[index] = abs(known[nearest] - fragment.points[0])
        if costs:
            index = min(costs, key=costs.__getitem__)
            animals[index].append(fragment)
            positions[index, rows] = fragment.points
        elif not is_doubtful[fragment.body]:
            return None
        elif fragment.body != UNNAMED_BODY and len(fragment.time) < spurious_size:
            spurious_count += len(fragment.time)
    if spurious_count > 3 * spurious_size:
        return None  # Together, the brief tracks amount to another animal.
    return [sorted(animal, key=lambda f: f.time[0]) for animal in animals if animal]


def _is_absent(positions: Points, rows: NDArray[np.intp], may_interleave: bool) -> bool:
    """Return whether an animal with `positions` is mostly untracked in a fragment's `rows`."""
    is_tracked = np.isfinite(positions[rows if may_interleave else slice(rows[0], rows[-1] + 1)])
    size = min(len(rows), int(np.isfinite(positions).sum()))
    return bool(is_tracked.sum() <= _MAX_OVERLAP_FRACTION * size)


def _join_bodies(
    file: TrackingFile, animals: Sequence[Sequence[str]], ignored: Sequence[str]
) -> TrackingFile:
    removed = {*ignored, *(body for bodies in animals for body in bodies)}
    tracks: dict[PointKey, Track] = {}
    counts, metadata = dict(file.low_likelihood_counts), dict(file.metadata)
    for bodies in animals:
        animal = next((body for body in bodies if body != UNNAMED_BODY), DEFAULT_BODY)
        metadata[animal] = file.metadata[bodies[0]]
        keys = [key for key in file.tracks.by_point if key[0] in bodies]
        for keypoint in dict.fromkeys(name for _, name in keys):
            parts = [key for key in keys if key[1] == keypoint]
            tracks[animal, keypoint] = _merge_tracks([file.tracks.of(*key) for key in parts])
            counts[animal, keypoint] = sum(file.low_likelihood_counts[key] for key in parts)
    tracks |= {key: track for key, track in file.tracks.by_point.items() if key[0] not in removed}
    return dataclasses.replace(
        file, tracks=Tracks(tracks), low_likelihood_counts=counts, metadata=metadata
    )


def _merge_tracks(tracks: Sequence[Track]) -> Track:
    """Merge tracks by time. Where they overlap, the one with more positions takes precedence."""
    time = np.unique(np.concatenate([track.time for track in tracks]))
    values = np.full((4, len(time)), np.nan)
    for track in sorted((track.drop_missing() for track in tracks), key=len):
        values[:, np.searchsorted(time, track.time)] = track.x, track.y, track.z, track.yaw
    return Track(time, *values)


def _format_names(bodies: Sequence[str]) -> str:
    names = ", ".join(f"`{body}`" if body else "without a name" for body in bodies[:3])
    return f"{names} and {len(bodies) - 3} more" if bodies[3:] else names
