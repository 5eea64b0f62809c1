"""The poses of a recorded animal that is replayed as rat 2."""

from pathlib import Path

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.graph import compute_last_tick
from ethobot_core.io.files import cached_until_changed
from ethobot_core.types import Floats
from rat_td.analysis.kinematics import Motion, compute_motion, resample_keypoints
from rat_td.analysis.readers import read_animals
from rat_td.config import RATE_HZ, KeypointSettings, RatsConfig, TrackingSettings


def load_replayed_poses(config: RatsConfig) -> Floats:
    """Return the second animal's pose per tick, from its first detection; interpolate gaps."""
    assert config.replay is not None
    animal = _load_second_animal(
        config.replay, config.fps, config.body_length, config.keypoints, config.tracking
    )
    tracked = np.flatnonzero(np.isfinite(animal.heading))
    ticks = np.arange(compute_last_tick(config.duration, RATE_HZ) + 1)
    tracked_span = int(np.ptp(tracked)) if len(tracked) else 0
    if tracked_span < ticks[-1]:
        raise InputError(
            f"{config.replay}: the animal is tracked for {tracked_span / RATE_HZ:g} s, less than "
            f"the trial's {config.duration:g} s; set a shorter `duration`"
        )
    position = np.interp(ticks + tracked[0], tracked, animal.position[tracked]) * config.body_length
    yaw = np.interp(ticks + tracked[0], tracked, np.unwrap(animal.heading[tracked]))
    return np.column_stack([position.real, position.imag, np.zeros(len(ticks)), yaw])


@cached_until_changed
def _load_second_animal(
    path: Path,
    fps: float,
    body_length: float,
    keypoints: KeypointSettings,
    tracking: TrackingSettings,
) -> Motion:
    config = RatsConfig(fps=fps, body_length=body_length, keypoints=keypoints, tracking=tracking)
    return compute_motion(resample_keypoints(read_animals(path, config))[1])
