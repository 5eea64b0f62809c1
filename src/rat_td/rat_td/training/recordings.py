"""The split of the input of `ethobot train` into training, held-out and posture data."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment.trial import Trial
from ethobot_core.types import Floats
from rat_td.analysis import kinematics
from rat_td.analysis.kinematics import CHANNELS, Pair, compute_motion_variables, compute_pair_motion
from rat_td.analysis.readers import estimate_bounds
from rat_td.config import FOLD_COUNT, RATE_HZ, RatsConfig

POSTURE_CHANNELS = ("j1", "j2", "j6", "j7")
_MIN_USABLE_S = 5.0


@dataclass(frozen=True)
class Recordings:
    """The pairs of animals for training and for evaluation."""

    training: list[Pair]
    held_out: list[Pair]
    training_names: list[str]
    held_out_names: list[str]
    postures: dict[str, Floats]
    """Samples of each posture channel that has any, from every source but the held-out pairs."""
    posture_sources: dict[str, list[str]]

    @property
    def centre_range(self) -> Floats:
        """The median range of the animals' centres along x and y, in body lengths."""
        positions = [np.concatenate([rat.position for rat in pair]) for pair in self.training]
        bounds = [estimate_bounds(values) for values in positions if np.isfinite(values).any()]
        return np.asarray(np.median(np.ptp(bounds, axis=1), axis=0))

    @property
    def pair_channels(self) -> list[str]:
        """The channels of eq. 2 for which the training pairs have data."""
        variables = np.vstack([compute_motion_variables(first) for first, _ in self.training])
        return [CHANNELS[index] for index in np.flatnonzero(np.isfinite(variables).any(axis=0))]


def split_recordings(data: Mapping[Path, Trial[RatsConfig]], fold: int) -> Recordings:
    """Hold out every fourth pair from `fold` on or, of fewer than four, that quarter of each."""
    if not data:
        raise InputError(
            "give recordings with --data DIRECTORY; the shipped models need no training"
        )
    paths = [path for path, trial in data.items() if len(trial.tracks.bodies) > 1]
    if not paths:
        found = "; ".join(f"{p.name}: {t.labels.get('animals')}" for p, t in list(data.items())[:5])
        raise InputError(f"--data: expected recordings of two animals; found {found}")
    training, held_out, training_names, held_out_names = [], [], [], []
    for index, path in enumerate(paths):
        pair = compute_pair_motion(data[path])
        if len(paths) < FOLD_COUNT:
            pair, quarter = _split_quarter(pair, fold)
            held_out.append(quarter)
            held_out_names.append(f"{path.name}, quarter {fold}")
        elif index % FOLD_COUNT == fold - 1:
            held_out.append(pair)
            held_out_names.append(path.name)
            continue
        training.append(pair)
        training_names.append(path.name)
    for pairs, name in ((training, "training"), (held_out, "held-out")):
        usable_s = sum(np.isfinite(a.speed + b.speed).sum() for a, b in pairs) / RATE_HZ
        if usable_s < _MIN_USABLE_S:
            raise InputError(
                f"--data: both animals are usable for only {usable_s:.1f} s of the {name} data; "
                f"at least {_MIN_USABLE_S:g} s are needed"
            )
    postures, sources = _collect_postures(data, training)
    return Recordings(training, held_out, training_names, held_out_names, postures, sources)


def _split_quarter(pair: Pair, fold: int) -> tuple[Pair, Pair]:
    """Return a recording without its quarter number `fold`, and that quarter."""
    first, second = pair
    start, end = (len(first) * quarter // FOLD_COUNT for quarter in (fold - 1, fold))
    ticks = np.r_[:start, end : len(first)]
    remainder = first[ticks], second[ticks]
    for rat in remainder:
        rat.speed[max(start - 1, 0)] = np.nan  # marks the discontinuity at the cut
    return remainder, (first[start:end], second[start:end])


def _collect_postures(
    data: Mapping[Path, Trial[RatsConfig]], pairs: list[Pair]
) -> tuple[dict[str, Floats], dict[str, list[str]]]:
    """Return the samples of each posture channel, and the names of their sources."""
    variables = [("pairs", compute_motion_variables(rat)) for pair in pairs for rat in pair]
    for trial in data.values():
        if len(trial.tracks.bodies) == 1:
            motion = kinematics.compute_motion(kinematics.resample_keypoints(trial)[0])
            variables.append(("3D keypoints", compute_motion_variables(motion)))
    postures, sources = {}, {}
    for name in POSTURE_CHANNELS:
        samples = [(source, values[:, CHANNELS.index(name)]) for source, values in variables]
        clips = [trial.signals[name] for trial in data.values() if name in trial.signals]
        samples += [("joint clips", clip.values) for clip in clips]
        if samples := [(source, values) for source, values in samples if np.isfinite(values).any()]:
            postures[name] = np.concatenate([values[np.isfinite(values)] for _, values in samples])
            sources[name] = list(dict.fromkeys(source for source, _ in samples))
    return postures, sources
