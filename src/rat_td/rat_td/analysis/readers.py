"""Readers that convert tracking files and clips of joint angles to trials."""

import re
from pathlib import Path

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment import AnalysisRequest
from ethobot_core.experiment.quality import Quality
from ethobot_core.experiment.tracks import Track, Tracks
from ethobot_core.experiment.trial import Trial
from ethobot_core.messages import Y, Z
from ethobot_core.plausibility.stage import drop_repeated_times
from ethobot_core.tables import fold_case, normalize_heading, read_sheet
from ethobot_core.tracking_files import TrackingFile, read_tracking_file
from ethobot_core.tracking_files.identities import find_fixed_keypoints, identify_animals
from ethobot_core.types import Floats, Signal
from rat_td.analysis.kinematics import Positions, to_complex
from rat_td.analysis.preprocessing import clean_keypoints
from rat_td.channels import get_rat_name
from rat_td.config import RatsConfig
from rat_td.robot_description import CENTRE, HEAD, KEYPOINTS, TAIL

_CLIP_JOINTS = ("j1", "j2", "j3", "j6", "j7")  # in NAME_joint1.csv to NAME_joint5.csv
_DEFAULT_NAMES = {
    "tail": ("tailbase", "tail", "tailroot", "tti"),
    "centre": ("centre", "center", "body", "torso", "bodycentre", "bodycenter", "spinem"),
    "neck": ("neck", "spinef"),
    "head": ("nose", "snout", "head", "top"),
}
_MIN_USABLE_S = 1.0
_OUTLIER_PERCENT = 0.5  # of the positions, on each side


def read_lab_file(path: Path, request: AnalysisRequest[RatsConfig]) -> Trial[RatsConfig]:
    """Read a pair of animals or, as posture data only, one animal in 3D or joint clips."""
    if request.arena is not None:
        raise InputError("--arena: `rats` estimates the arena from the animals' positions")
    if clip := re.search(r"joint([1-5])$", path.stem, re.IGNORECASE):
        return _read_clips(path, _CLIP_JOINTS[int(clip[1]) - 1], request.config)
    return read_animals(path, request.config, request.explicit_keys, allow_single=True)


def read_animals(
    path: Path,
    config: RatsConfig,
    explicit_keys: frozenset[str] = frozenset(),
    *,
    allow_single: bool = False,
) -> Trial[RatsConfig]:
    """Read two animals' cleaned keypoints, in m from the centre of their range."""
    file = read_tracking_file(path, config.fps, config.tracking.min_likelihood)
    is_3d = any(np.isfinite(track.z).any() for _, _, track in file.tracks)
    quality = Quality()
    if len(file.animals) == 1 or not config.tracking.animals:
        file, quality = identify_animals(file, 2)
    animals = _select_animals(file, config, allow_single and is_3d)
    time = np.unique(np.concatenate([t.time for body, _, t in file.tracks if body in animals]))
    extracted = [_extract_keypoints(file, animal, time, config) for animal in animals]
    points = np.array([keypoints for keypoints, _ in extracted])
    quality = sum((animal_quality for _, animal_quality in extracted), quality)
    if file.metres_per_unit is None and not is_3d:
        points[..., Y] *= -1  # An image's y axis points down.
    lengths = np.abs(to_complex(points[:, :, HEAD] - points[:, :, TAIL]))
    if len(time) < 2 or not (lengths > 0).any():
        raise _make_no_frames_error(file, animals, config)
    points, shares, cleaning = clean_keypoints(
        time, points / np.median(lengths[lengths > 0]), config.tracking
    )
    if float(shares["both_usable_share"] or 0) * np.ptp(time) < _MIN_USABLE_S:
        raise _make_no_frames_error(file, animals, config)
    points[..., :Z] -= estimate_bounds(to_complex(points[:, :, CENTRE])).mean(axis=0)
    points *= config.body_length
    headings = np.angle(to_complex(points[:, :, HEAD] - points[:, :, TAIL]))
    tracks = {
        (get_rat_name(index + 1), keypoint): Track(time, x, y, z, headings[index])
        for index, animal in enumerate(points)
        for keypoint, (x, y, z) in zip(KEYPOINTS, animal.transpose(1, 2, 0), strict=True)
    }
    fps = round(1 / float(np.median(np.diff(time))), 3)
    labels = {"animals": ", ".join(animals), "fps": fps, **shares}
    return Trial(
        config,
        Tracks(tracks),
        explicit_keys=explicit_keys,
        labels=labels,
        quality=quality + cleaning,
    )


def estimate_bounds(positions: Positions) -> Floats:
    """Return [[min x, min y], [max x, max y]], excluding outliers."""
    valid = positions[np.isfinite(positions)]
    return np.percentile(
        [valid.real, valid.imag], [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT], axis=1
    )


def _select_animals(file: TrackingFile, config: RatsConfig, allow_single: bool) -> list[str]:
    found = file.animals
    if not found:
        raise _make_no_frames_error(file, file.tracks.bodies, config)
    if len(found) == 1 and allow_single:
        return found
    by_name = {fold_case(name): name for name in found}
    selected = list(dict.fromkeys(fold_case(name) for name in config.tracking.animals or found))
    if len(selected) != 2 or not set(selected) <= set(by_name):
        hint = "; name two of them in tracking.animals" if len(found) > 1 else ""
        raise InputError(f"{file.path}: expected two animals; found {', '.join(found)}{hint}")
    return [by_name[name] for name in selected]


def _extract_keypoints(
    file: TrackingFile, animal: str, time: Floats, config: RatsConfig
) -> tuple[Floats, Quality]:
    """Return one animal's keypoints as [frame, keypoint, axis], in the file's units.

    The quality counts the samples of its centre.
    """
    found = {normalize_heading(name): name for name in file.get_keypoints(animal)}
    points = np.full((len(time), len(KEYPOINTS), 3), np.nan)
    fixed, quality = find_fixed_keypoints(file, animal), Quality(len(time))
    for index, role in enumerate(KEYPOINTS):
        defaults = [name for name in _DEFAULT_NAMES[role] if name in found]
        defaults.sort(key=lambda name: found[name] in fixed)
        names = getattr(config.keypoints, role) or defaults[:1]
        unknown = [name for name in names if normalize_heading(name) not in found]
        if unknown or (not names and role != "neck"):
            problem = f"no keypoint `{unknown[0]}`" if unknown else f"no default {role} keypoint"
            raise InputError(
                f"{file.path}: {problem}; found {', '.join(found.values())}. "
                f"Set keypoints.{role} to one or more of these"
            )
        sources = np.full((len(names), len(time), 3), np.nan)
        for values, name in zip(sources, names, strict=True):
            keypoint = found[normalize_heading(name)]
            track = file.tracks.of(animal, keypoint)
            # Trackers write (0, 0) for a keypoint that they did not detect.
            is_invalid = (track.x == 0) & (track.y == 0)
            try:
                unique = drop_repeated_times(track.mask_rows(is_invalid), tolerance=0)
            except InputError as error:
                raise InputError(f"{file.path}: {error}") from None
            rows = np.searchsorted(time, unique.time)
            values[rows] = np.column_stack([unique.x, unique.y, unique.z])
            if index == CENTRE and name == names[0]:
                quality += Quality(
                    low_confidence_samples=file.low_likelihood_counts[animal, keypoint],
                    invalid_samples=int(is_invalid.sum()),
                    repeated_samples=len(track) - len(unique),
                )
        if names:
            points[:, index] = sources.mean(axis=0)
    return points, quality


def _make_no_frames_error(file: TrackingFile, animals: list[str], config: RatsConfig) -> InputError:
    keypoints = dict.fromkeys(name for animal in animals for name in file.get_keypoints(animal))
    return InputError(
        f"{file.path}: no usable frames: head, centre and tail base of every animal are tracked "
        f"simultaneously for under {_MIN_USABLE_S:g} s, at tracking.min_likelihood="
        f"{config.tracking.min_likelihood:g}. Found the animals {', '.join(animals)} and the "
        f"keypoints {', '.join(keypoints)}"
    )


def _read_clips(path: Path, joint: str, config: RatsConfig) -> Trial[RatsConfig]:
    """Read a table of one joint's angles in rad, with no header and a column for each clip."""
    angles = read_sheet(path).parse_matrix()
    if not np.isfinite(angles).any() or np.nanmax(np.abs(angles)) > np.pi:
        raise InputError(f"{path}: expected joint angles in radians, with a column for each clip")
    signals = {joint: Signal(np.arange(len(angles)) / config.fps, angles)}
    return Trial(config, Tracks({}), signals, frozenset(), {"animals": f"only clips of {joint}"})
