"""Conversion of a bag to a trial whose poses have passed the plausibility stage."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from ethobot_core.bags import Bag, read_signals
from ethobot_core.config import AnyConfig
from ethobot_core.experiment import Experiment
from ethobot_core.experiment.quality import Quality, TrackLimits
from ethobot_core.experiment.tracks import CENTRE, Track, Tracks
from ethobot_core.experiment.trial import Trial, make_trial_from_signals
from ethobot_core.graph.standard_channels import make_pose_channel
from ethobot_core.plausibility.stage import screen_track

_UNLIMITED = TrackLimits(max_speed=np.inf, tolerance=np.inf)


def read_bag_trial(
    bag: Bag,
    experiment: Experiment[AnyConfig],
    config: AnyConfig,
    explicit_keys: frozenset[str] | None = None,
) -> Trial[AnyConfig]:
    """Read a bag, and screen the tracks of the bodies that `experiment.track_limits` lists.

    Args:
        bag: The recording.
        experiment: The experiment whose channels to read.
        config: The trial's config.
        explicit_keys: For a bag without a recorded config, the keys whose values are known.

    Returns:
        The trial. Its `signals` retain the poses that its `tracks` omit.

    Raises:
        InputError: The bag is unreadable, or has no pose.
    """
    signals = read_signals(bag, experiment.graph(config).channels)
    trial = make_trial_from_signals(config, signals, explicit_keys)
    return screen_trial(trial, experiment, bag.stamp_quality)


def screen_trial(
    trial: Trial[AnyConfig],
    experiment: Experiment[AnyConfig],
    stamp_quality: Mapping[str, Quality] | None = None,
) -> Trial[AnyConfig]:
    """Return `trial` with plausible tracks, and a `quality` that includes its topics' stamps."""
    bodies = trial.tracks.bodies
    limits_by_body = dict.fromkeys(bodies, _UNLIMITED)
    if experiment.track_limits:
        limits_by_body = dict(experiment.track_limits(trial))
    tracks, quality = dict(trial.tracks.by_point), Quality()
    for body in filter(limits_by_body.__contains__, bodies):
        limits, topic = limits_by_body[body], make_pose_channel(body).topic
        track, body_quality = _screen_poses(trial.tracks.of(body), limits, trial.config.duration)
        tracks[body, CENTRE] = track
        if limits.is_scored:
            quality += (stamp_quality or {}).get(topic, Quality()) + body_quality
        elif not len(track):
            del tracks[body, CENTRE]
    return dataclasses.replace(trial, tracks=Tracks(tracks), quality=quality)


def _screen_poses(track: Track, limits: TrackLimits, duration_s: float) -> tuple[Track, Quality]:
    is_invalid = ~track.has_position
    has_yaw = np.isfinite(track.yaw)
    if has_yaw.any():
        is_invalid |= ~has_yaw
    else:  # The publisher measures positions only.
        is_invalid |= (track.x == 0) & (track.y == 0) & (track.z == 0)
    track, quality = screen_track(track.mask_rows(is_invalid), limits, duration_s=duration_s)
    quality += Quality(invalid_samples=int(is_invalid.sum()))
    return track if limits.is_inside else track.drop_missing(), quality
