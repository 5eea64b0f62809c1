"""The maze's geometry in a track's coordinates, and the arena file that describes it."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.config import parse_section
from ethobot_core.config.yaml_loader import normalize_key, open_yaml
from ethobot_core.errors import InputError
from ethobot_core.experiment.tracks import Track
from ethobot_core.settings import REQUIRED, FieldConstraints, Unparsed, setting
from ethobot_core.types import Floats, Mask, Points
from rat_maze_ga.analysis.areas import AREAS_PER_ARM, ARM_COUNT
from rat_maze_ga.config import MazeConfig

_MIN_ARM_ANGLE = math.radians(60)


class ArmCoordinates(NamedTuple):
    """Points relative to the arm along which each extends furthest."""

    arms: NDArray[np.intp]
    along: Floats
    """The distance from the edge of the centre square, in area lengths."""
    across: Floats
    """The distance from the arm's axis, in arm widths."""
    is_outside: Mask
    """Over half an arm width off the maze, which is further than an animal can lean."""


@dataclass(frozen=True)
class Arena:
    """A plus-maze at any angle, in any unit of length."""

    centre: complex
    arm_width: float
    ends: tuple[complex, ...]
    """The far end of each arm, anticlockwise from an open arm."""
    has_walls: bool = True
    metres_per_unit: float | None = None

    @functools.cached_property
    def directions(self) -> Points:
        """The unit vector of each arm."""
        arms = np.array(self.ends) - self.centre
        return np.asarray(arms / np.abs(arms), np.complex128)

    @functools.cached_property
    def area_lengths(self) -> Floats:
        """The length of one area, for each arm."""
        arm_lengths = [abs(end - self.centre) - self.arm_width / 2 for end in self.ends]
        return np.array([length / AREAS_PER_ARM for length in arm_lengths])

    @property
    def arm_length(self) -> float:
        """The mean length of an arm, from the centre square."""
        return float(AREAS_PER_ARM * self.area_lengths.mean())

    def locate_points(self, points: Points) -> ArmCoordinates:
        """Assign each point to an arm, and measure its position along that arm."""
        rotations, offsets = self.directions.conj(), points - self.centre
        arms, max_projection = np.zeros(len(points), np.intp), (offsets * rotations[0]).real
        for arm in range(1, ARM_COUNT):  # Several times as fast as argmax over four columns.
            projection = (offsets * rotations[arm]).real
            arms[projection > max_projection] = arm
            max_projection = np.maximum(projection, max_projection)
        local, area_length = offsets * rotations[arms], self.area_lengths[arms]
        along = (local.real - self.arm_width / 2) / area_length
        is_past_end = (along - AREAS_PER_ARM) * area_length > self.arm_width / 2
        across = np.abs(local.imag) / self.arm_width
        return ArmCoordinates(arms, along, across, (across > 1) | is_past_end)


def make_robot_arena(config: MazeConfig) -> Arena:
    """Create the robot's maze, in m in the `map` frame."""
    ends = tuple(config.maze.half_span * 1j**arm for arm in range(ARM_COUNT))
    return Arena(0j, config.maze.arm_width, ends, config.has_walls, 1.0)


@dataclass(frozen=True)
class ArenaFile:
    """The keys of an arena file. A point is `[x, y]`, or names of tracked landmarks to average."""

    centre: Unparsed = setting(REQUIRED, "The middle of the centre square")
    arm_width: float = setting(REQUIRED, "Width of an arm, in the track's unit", "", 1e-9, 1e9)
    open_ends: Unparsed = setting(REQUIRED, "The far end of each open arm")
    closed_ends: Unparsed = setting(REQUIRED, "The far end of each closed arm")
    arm_width_m: float | None = setting(None, "Width of an arm, to scale distances", "m", 0.005, 2)


def read_arena(path: Path, landmarks: Mapping[str, Track]) -> Arena:
    """Read and validate an arena file, whose points may name tracks in `landmarks`."""
    with open_yaml(path) as entries:
        content = {normalize_key(k).replace("center", "centre"): v for k, v in entries.items()}
        if len(content) < len(entries):
            raise InputError("`centre` is given twice")
        arena = _build_arena(parse_section(ArenaFile, content), landmarks)
        _check_shape(arena)
        return arena


def _build_arena(file: ArenaFile, landmarks: Mapping[str, Track]) -> Arena:
    open_ends = _parse_points("open_ends", file.open_ends, landmarks)
    closed_ends = _parse_points("closed_ends", file.closed_ends, landmarks)
    if (len(open_ends), len(closed_ends)) not in ((2, 2), (4, 0)):
        raise InputError(
            "expected two open_ends and two closed_ends, or four open_ends and none closed; "
            f"found {len(open_ends)} and {len(closed_ends)}"
        )
    centre = _parse_point("centre", file.centre, landmarks)
    ends = sorted(
        [*open_ends, *closed_ends],
        key=lambda end: (np.angle(end - centre) - np.angle(open_ends[0] - centre)) % math.tau,
    )
    if closed_ends and ends[2] not in open_ends:
        raise InputError("open_ends: the two open arms must be opposite each other")
    metres_per_unit = file.arm_width_m and file.arm_width_m / file.arm_width
    return Arena(centre, file.arm_width, tuple(ends), bool(closed_ends), metres_per_unit)


def _parse_points(key: str, values: Any, landmarks: Mapping[str, Track]) -> list[complex]:
    if not isinstance(values, list):
        raise InputError(f"{key}: expected a list of points, such as [[0, 55], [0, -55]]")
    return [_parse_point(key, value, landmarks) for value in values]


def _parse_point(key: str, value: Any, landmarks: Mapping[str, Track]) -> complex:
    names = value if isinstance(value, list) else [value]
    folded = {name.casefold(): track for name, track in landmarks.items()}
    if names and all(isinstance(name, str) and name.casefold() in folded for name in names):
        tracks = [landmarks.get(name, folded[name.casefold()]).drop_missing() for name in names]
        if not all(map(len, tracks)):
            raise InputError(f"{key}: one of {', '.join(names)} has no tracked position")
        medians = [complex(np.median(track.x), np.median(track.y)) for track in tracks]
        return sum(medians) / len(medians)
    try:
        return complex(*FieldConstraints("").parse_value(key, tuple[float, float], value))
    except InputError as error:
        hint = f", or names among {', '.join(landmarks)}" if len(landmarks) > 1 else ""
        raise InputError(f"{error}{hint}") from None


def _check_shape(arena: Arena) -> None:
    if (arm_length := arena.area_lengths.min() * AREAS_PER_ARM) < arena.arm_width:
        raise InputError(
            f"an arm is shorter than it is wide (length {arm_length:g}, "
            f"arm_width={arena.arm_width:g}); use one unit for arm_width and the ends"
        )
    angles = np.angle(np.roll(arena.directions, -1) / arena.directions) % math.tau
    if angles.min() < _MIN_ARM_ANGLE or angles.max() > math.pi - _MIN_ARM_ANGLE:
        degrees = ", ".join(f"{angle:.0f}°" for angle in np.degrees(angles))
        raise InputError(f"the arms are {degrees} apart around `centre`; expected 60° to 120°")
