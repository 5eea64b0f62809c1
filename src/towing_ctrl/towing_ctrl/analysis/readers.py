"""Reading a table of tag detections from an overhead camera, such as the authors' files."""

import dataclasses
import math
import re
from pathlib import Path

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment import AnalysisRequest
from ethobot_core.experiment.quality import Quality, TrackLimits
from ethobot_core.experiment.tracks import CENTRE, Track, Tracks, wrap_angle
from ethobot_core.experiment.trial import Trial
from ethobot_core.graph.standard_channels import get_robot_name
from ethobot_core.io.files import check_path_encoding
from ethobot_core.io.spreadsheet import TABLE_SUFFIXES
from ethobot_core.io.units import METRES_PER_UNIT, RADIANS_PER_UNIT
from ethobot_core.plausibility.clock import check_time_unit
from ethobot_core.plausibility.stage import screen_track
from ethobot_core.tables import Table, read_table
from ethobot_core.tracking_files.column_map import DEFAULT_MIN_LIKELIHOOD
from ethobot_core.tracking_files.track_builder import find_unlikely_rows
from ethobot_core.types import Floats
from towing_ctrl.channels import LOAD
from towing_ctrl.config import TowingConfig

SUFFIXES = TABLE_SUFFIXES

_COLUMNS = {
    "tag": ("LoadID", "tag", "tag_id", "id"),
    "x": ("center_x", "centre_x", "x", "x_m"),
    "y": ("center_y", "centre_y", "y", "y_m"),
    "angle": ("angle", "yaw", "yaw_rad"),
    "time": ("time", "time_s", "timestamp"),
    "confidence": ("confidence", "likelihood"),
    "frame": ("Frame Number", "frame"),
}
_MIN_ROBOT_FRAME_FRACTION = 0.1
"""A tag detected in less than this fraction of the load's frames is a false detection."""
_MIN_ROBOT_TRAVEL_FRACTION = 0.25
_MAX_SPEED = 2.0
_LOAD_LIMITS = TrackLimits(_MAX_SPEED, tolerance=0.04)
_ROBOT_LIMITS = dataclasses.replace(_LOAD_LIMITS, is_scored=False)


def get_track_limits(trial: Trial[TowingConfig]) -> dict[str, TrackLimits]:
    """Return the limits of each body in a bag. Only the load is scored."""
    return dict.fromkeys(trial.tracks.bodies, _ROBOT_LIMITS) | {LOAD: _LOAD_LIMITS}


def read_camera_file(path: Path, request: AnalysisRequest[TowingConfig]) -> Trial[TowingConfig]:
    """Read a trial into the simulator's frame: travel along +x, the load square at yaw 0."""
    config, explicit_keys = request.config, request.explicit_keys
    check_path_encoding(path)
    tags, quality = read_tags(path, config.load_tag, config.robot_tags)
    if len(load := tags[config.load_tag]) < 2:
        raise InputError(
            f"{path}: the load's tag, {config.load_tag}, has fewer than two rows; "
            "set `load_tag` to its id"
        )
    _check_travel(path, load)
    robots = [tag for tag in config.robot_tags if _is_team_member(tags[tag], load)]
    bodies = {LOAD: tags[config.load_tag]}
    bodies |= {get_robot_name(number): tags[tag] for number, tag in enumerate(robots, 1)}
    bodies = {body: transform_to_trial_frame(track, load) for body, track in bodies.items()}
    if _is_mirrored(*bodies.values()):
        bodies = {body: dataclasses.replace(track, y=-track.y) for body, track in bodies.items()}
    tracks = Tracks({(body, CENTRE): track for body, track in bodies.items()})
    speeds = _parse_speeds_from_name(path)
    if "max_speeds" not in explicit_keys and len(speeds) == len(robots) > 0:
        config, explicit_keys = (
            dataclasses.replace(config, max_speeds=speeds),
            explicit_keys | {"max_speeds"},
        )
    return Trial(
        config,
        tracks,
        explicit_keys=explicit_keys,
        labels={"condition": _parse_condition(path.absolute())},
        quality=quality,
    )


def read_tags(
    path: Path, load_tag: int, robot_tags: tuple[int, ...]
) -> tuple[dict[int, Track], Quality]:
    """Return the tags' plausible poses in the camera's frame, and the quality of the load's.

    Positions without a unit are in cm.
    """
    table = read_table(path, _COLUMNS, optional=("frame", "confidence"))
    tag = table.parse_numbers("tag")
    time = table.parse_seconds("time")
    x, y = (_parse_metres(table, name) for name in "xy")
    yaw = table.parse_numbers("angle") * table.get_unit_factor("angle", RADIANS_PER_UNIT, 1.0)
    if np.nanmax(np.abs(yaw), initial=0) > 2.01 * math.pi:
        problem = "exceeds 2π rad; if the column is in degrees, name it `angle (deg)`"
        raise table.make_cell_error(int(np.nanargmax(np.abs(yaw))), "angle", problem)
    _check_order(table, tag, time)
    is_load = (tag == load_tag) & np.isfinite(time)
    check_time_unit(table, "time", time[is_load])
    rows = Track(time, x, y, np.zeros(len(x)), yaw)
    confidence = table.parse_numbers("confidence") if "confidence" in table.headings else None
    is_unlikely = rows.has_position & find_unlikely_rows(confidence, DEFAULT_MIN_LIKELIHOOD)
    rows = rows.mask_rows(is_unlikely)
    _check_unit(path, rows[is_load].drop_missing())
    tracks, qualities = {}, {}
    for tag_id in (load_tag, *robot_tags):
        try:
            track = rows[(tag == tag_id) & np.isfinite(time)]
            track, qualities[tag_id] = screen_track(track, _LOAD_LIMITS)
        except InputError as error:
            raise InputError(f"{path}: tag {tag_id}: {error}") from None
        tracks[tag_id] = track.drop_missing()
    unlikely_count = int((is_unlikely & is_load).sum())
    return tracks, qualities[load_tag] + Quality(low_confidence_samples=unlikely_count)


def transform_to_trial_frame(track: Track, load: Track) -> Track:
    """Move the origin to the load's first position, and rotate so that it travels along +x."""
    sign = 1.0 if load.x[-1] >= load.x[0] else -1.0
    # A tag may be mounted at any multiple of 90° on its body.
    initial_yaw = np.angle(np.nansum(np.exp(1j * track.yaw[:30])))
    mounting_yaw = round(float(initial_yaw) / (math.pi / 2)) * math.pi / 2
    x, y = sign * (track.x - load.x[0]), sign * (track.y - load.y[0])
    return Track(track.time, x, y, track.z, wrap_angle(track.yaw - mounting_yaw))


def _parse_metres(table: Table, name: str) -> Floats:
    is_metres = table.headings[name].casefold().endswith("_m")
    return table.parse_numbers(name) * table.get_unit_factor(
        name, METRES_PER_UNIT, 1.0 if is_metres else METRES_PER_UNIT["cm"]
    )


def _check_order(table: Table, tag: Floats, time: Floats) -> None:
    """Reject a file that is truncated inside its last number, or that holds two recordings."""
    if "frame" in table.headings:
        frame = table.parse_numbers("frame")
        has_frame_numbers = len(frame) > 1 and np.isfinite(frame[-2])
        if has_frame_numbers and time[-1] >= time[-2] and not frame[-1] >= frame[-2]:
            raise table.make_cell_error(
                len(frame) - 1, "frame", "is lower than the previous one; the file is truncated"
            )
    order = np.argsort(tag, kind="stable")
    reversals = order[1:][(np.diff(time[order]) < 0) & (np.diff(tag[order]) == 0)]
    if len(reversals):
        raise table.make_cell_error(
            int(reversals.min()), "time", "is earlier than this tag's previous row"
        )


def _check_travel(path: Path, load: Track) -> None:
    travel_x, travel_y = abs(load.x[-1] - load.x[0]), abs(load.y[-1] - load.y[0])
    if travel_y > max(travel_x, 0.1):
        raise InputError(f"{path}: the load travels along y, but it must travel along x")


def _check_unit(path: Path, load: Track) -> None:
    """Reject a file whose median speed over half of its length is impossible."""
    lag = len(load) // 2
    first, second = load[:lag], load[lag : 2 * lag]
    if lag and np.median(np.abs(second.x - first.x) - _MAX_SPEED * (second.time - first.time)) > 0:
        raise InputError(
            f"{path}: the load travels at over {_MAX_SPEED:g} m/s; positions are taken as cm "
            "unless their heading gives a unit, as in `x (mm)`"
        )


def _is_team_member(robot: Track, load: Track) -> bool:
    if len(robot) < max(2, _MIN_ROBOT_FRAME_FRACTION * len(load)):
        return False
    return bool(np.ptp(robot.x) >= _MIN_ROBOT_TRAVEL_FRACTION * np.ptp(load.x))


def _is_mirrored(load: Track, *robots: Track) -> bool:
    """Detect a y axis that points down the image, as in the authors' files.

    In such a frame, the left robot appears to lead when the load turns left.
    """
    if len(robots) < 2:
        return False
    right, *_, left = sorted(robots, key=lambda track: float(np.median(track.y[:30])))
    time = load.time[load.time <= min(right.time[-1], left.time[-1])]
    lead = np.interp(time, left.time, left.x) - np.interp(time, right.time, right.x)
    return len(time) > 0 and bool(np.nansum((lead - lead.mean()) * load.yaw[: len(time)]) > 0)


def _parse_speeds_from_name(path: Path) -> tuple[float, ...]:
    """Parse the maximum speeds from a name such as the authors' `Speed4_8_12`, in cm/s."""
    match = re.search(r"speed(\d{1,2}(?:_\d{1,2})+)(?!\d)", path.stem, re.IGNORECASE)
    speeds = tuple(int(speed) / 100 for speed in match[1].split("_")) if match else ()
    return speeds if all(speeds) else ()


def _parse_condition(path: Path) -> str:
    """Parse team size and speeds from a path like the authors', or use the directory's name."""
    path_tail = "/".join(path.parts[-4:])
    matches_by_pattern = (
        re.findall(pattern, path_tail) for pattern in (r"\d+Robot", r"Speed[\d_]+|Stepping[\d_]*")
    )
    return (
        "/".join(matches[-1].rstrip("_") for matches in matches_by_pattern if matches)
        or path.parent.name
    )
