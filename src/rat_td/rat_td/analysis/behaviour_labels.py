"""Kinematic rules that label the behaviour of an animal or a robot.

The rules use only tail base, centre and head in the top view, which is all that most tracks have.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ethobot_core.types import Floats
from rat_td.analysis.kinematics import Motion, smooth_signal, to_complex
from rat_td.config import DT
from rat_td.controllers.behaviours import BEHAVIOUR_COUNT, Behaviour
from rat_td.robot_description import CENTRE, HEAD, TAIL

Labels: TypeAlias = NDArray[np.int8]
UNKNOWN = -1

_MIN_TROTTING_SPEED, _MIN_WALKING_SPEED = 1.5, 0.25  # body lengths/s
_MIN_WALKING_TURN_RATE = 0.7  # rad/s
_MAX_GROOMING_LENGTH = 0.88  # body lengths
_MIN_EXPLORING_BEND_RATE = 0.5  # rad/s
_MIN_SNIFFING_HEAD_SPEED = 0.05  # body lengths/s, relative to the centre
_VOTE_SIGMA_S = 0.2
_HEAD_SIGMA_S = 0.04  # The default smoothing would remove sniffing at 3 Hz.


def label_behaviours(motion: Motion) -> Labels:
    """Label each tick by the first rule that holds, then remove flicker by a weighted vote."""
    tail, centre, head = to_complex(motion.keypoints[:, [TAIL, CENTRE, HEAD]]).T
    head_distance, speed = np.abs(head - centre), np.abs(motion.speed)
    bend_rate = _compute_rms_rate(motion.bend)
    head_speed = _compute_rms_rate(smooth_signal(head_distance, _HEAD_SIGMA_S))
    spine_length = smooth_signal(head_distance + np.abs(centre - tail))
    is_bending = bend_rate > _MIN_EXPLORING_BEND_RATE
    is_turning = (np.abs(motion.turn_rate) > _MIN_WALKING_TURN_RATE) & ~is_bending
    rules = {
        UNKNOWN: np.isnan(speed + motion.turn_rate + bend_rate + head_speed),
        Behaviour.TROTTING: speed > _MIN_TROTTING_SPEED,
        Behaviour.WALKING: (speed > _MIN_WALKING_SPEED) | is_turning,
        Behaviour.GROOMING: spine_length < _MAX_GROOMING_LENGTH,
        Behaviour.EXPLORING: is_bending,
        Behaviour.SNIFFING: head_speed > _MIN_SNIFFING_HEAD_SPEED,
    }
    raw_labels = np.select(list(rules.values()), list(rules), Behaviour.RESTING)
    one_hot = (raw_labels[:, None] == np.arange(BEHAVIOUR_COUNT)).astype(np.float32)
    votes = smooth_signal(one_hot, _VOTE_SIGMA_S)
    return np.where(raw_labels == UNKNOWN, UNKNOWN, votes.argmax(axis=1)).astype(np.int8)


def compute_time_shares(labels: Labels) -> Floats:
    """Return each behaviour's fraction of the labelled ticks."""
    counts = np.bincount(labels[labels != UNKNOWN], minlength=BEHAVIOUR_COUNT)
    return np.asarray(counts / counts.sum() if counts.any() else counts * np.nan)


def _compute_rms_rate(values: Floats) -> Floats:
    """Return the moving root mean square of the time derivative, ignoring NaN neighbours."""
    rate = np.diff(values, prepend=np.nan) / DT
    is_valid = np.isfinite(rate)
    mean = smooth_signal(np.where(is_valid, rate**2, 0.0)) / smooth_signal(is_valid * 1.0).clip(
        1e-9
    )
    return np.where(is_valid, np.sqrt(mean), np.nan)
