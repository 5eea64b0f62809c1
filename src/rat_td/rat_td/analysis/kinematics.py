"""Speed, turn rate, bend and the motion variables of eq. 2, computed from keypoints.

Animals and robots share this code. Lengths are in body lengths, sampled at the control rate.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ethobot_core.errors import InputError
from ethobot_core.experiment.tracks import wrap_angle
from ethobot_core.experiment.trial import Trial, cache_per_trial
from ethobot_core.messages import X, Y, Z
from ethobot_core.types import Floats
from rat_td import robot_description
from rat_td.channels import get_rat_channels, get_rat_name
from rat_td.config import DT, RATE_HZ, RatsConfig
from rat_td.robot_description import CENTRE, FORELIMB, HEAD, JOINTS, KEYPOINTS, TAIL

Positions: TypeAlias = NDArray[np.complex128]
"""Points in the plane as x + iy."""

CHANNELS = (*JOINTS[:FORELIMB], "speed", "turn_rate")  # Θ of eq. 2
SPEED_CHANNEL = CHANNELS.index("speed")

_MAX_SAMPLE_INTERVAL_S = 0.3
_MAX_TRIAL_S = 86_400.0
_RUMP_SLOPE_PER_HIP_PITCH = 0.6  # the fraction of the tail-to-centre segment that J1 lifts


@dataclass(frozen=True)
class Motion:
    """One rat's kinematics at each tick; NaN where they were not measured."""

    keypoints: Floats  # [tick, keypoint, axis], unsmoothed
    position: Positions  # of the centre
    heading: Floats  # of the line from tail base to head
    speed: Floats  # along the heading
    turn_rate: Floats
    bend: Floats  # the angle at the centre, positive to the left
    joints: Floats | None = None  # None for an animal

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, ticks: slice | NDArray[Any]) -> "Motion":
        fields: list[Any] = [
            None if array is None else array[ticks] for array in vars(self).values()
        ]
        return Motion(*fields)


Pair: TypeAlias = tuple[Motion, Motion]


@cache_per_trial
def compute_pair_motion(trial: Trial[RatsConfig]) -> Pair:
    """Return the motion of both rats of a run, a bag or a tracking file, at common times."""
    if len(trial.tracks.bodies) < 2:
        found = trial.labels.get("animals") or ", ".join(trial.tracks.bodies) or "none"
        raise InputError(f"an interaction needs two animals; found {found}")
    if not trial.signals:
        first, second = map(compute_motion, resample_keypoints(trial))
        return first, second
    tick_times = _make_tick_times(trial.tracks.of(get_rat_name(1)).time)
    return _extract_motion(trial, 1, tick_times), _extract_motion(trial, 2, tick_times)


def resample_keypoints(trial: Trial[RatsConfig]) -> list[Floats]:
    """Return each animal's keypoints in a tracking file, as [tick, keypoint, axis]."""
    animals = []
    for body in trial.tracks.bodies:
        tracks = [trial.tracks.of(body, keypoint) for keypoint in KEYPOINTS]
        times = _make_tick_times(tracks[0].time)
        points = [resample_signal(t.time, np.column_stack([t.x, t.y, t.z]), times) for t in tracks]
        animals.append(np.stack(points, axis=1) / trial.config.body_length)
    return animals


def compute_motion(keypoints: Floats, joints: Floats | None = None) -> Motion:
    """Smooth and differentiate keypoints. Ticks within the filter width of a gap become NaN."""
    tail, centre, head = smooth_signal(to_complex(keypoints)[:, [TAIL, CENTRE, HEAD]]).T
    heading = np.angle(head - tail)
    velocity, turn_rate = np.full(len(heading), np.nan, complex), np.full(len(heading), np.nan)
    velocity[1:-1] = (centre[2:] - centre[:-2]) / (2 * DT)
    turn_rate[1:-1] = wrap_angle(heading[2:] - heading[:-2]) / (2 * DT)
    speed, bend = (velocity * np.exp(-1j * heading)).real, _compute_bend(tail, centre, head)
    return Motion(keypoints, centre, heading, speed, turn_rate, bend, joints)


def compute_robot_motion(poses: Floats, joints: Floats) -> Motion:
    """Return the motion of a robot's keypoints, from its poses and joint angles in SI units."""
    keypoints = robot_description.compute_keypoint_tracks(
        *map(np.ascontiguousarray, (poses, joints))
    )
    return compute_motion(keypoints / robot_description.BODY_LENGTH, joints)


def compute_motion_variables(motion: Motion) -> Floats:
    """Eq. 2: return Θ as [tick, channel]. A channel that the keypoints cannot give is NaN."""
    if motion.joints is not None:
        return np.column_stack([motion.joints[:, :FORELIMB], motion.speed, motion.turn_rate])
    keypoints = smooth_signal(motion.keypoints)
    _, centre, neck, head = to_complex(keypoints).T
    head_yaw = _compute_bend(centre, neck, head)
    head_bend = robot_description.BEND_PER_HEAD_YAW * np.nan_to_num(head_yaw)
    body_yaw = (motion.bend - head_bend) / robot_description.BEND_PER_BODY_YAW
    hip_pitch, back_pitch, head_pitch = _estimate_pitch_angles(keypoints)
    joints = hip_pitch, back_pitch, body_yaw, body_yaw, back_pitch, head_yaw, head_pitch
    return np.column_stack([*joints, motion.speed, motion.turn_rate])


def compute_layout(own: Motion, partner: Motion) -> tuple[Floats, Floats]:
    """Return the partner's distance and |bearing| at each tick."""
    offset = partner.position - own.position
    return np.abs(offset), np.abs(wrap_angle(np.angle(offset) - own.heading))


def to_complex(points: Floats) -> Positions:
    """Project points onto the floor plane, as x + iy."""
    return np.asarray(points[..., X] + 1j * points[..., Y])


def smooth_signal(values: NDArray[Any], sigma_s: float = 0.1) -> NDArray[Any]:
    """Apply a Gaussian filter along the first axis, which is time."""
    sigma = sigma_s * RATE_HZ
    return np.asarray(gaussian_filter1d(values, sigma, axis=0, mode="nearest", truncate=2.5))


def resample_signal(time: Floats, values: Floats, new_time: Floats) -> Floats:
    """Interpolate columns linearly, but not across a NaN sample or a long sample interval."""
    if len(time) == len(new_time) and np.allclose(time, new_time, rtol=0, atol=1e-6):
        return values
    result = np.full((len(new_time), values.shape[1]), np.nan)
    if len(time) == 0:
        return result
    dropout_count = np.cumsum(np.diff(time, prepend=time[0]) > _MAX_SAMPLE_INTERVAL_S)
    for index, column in enumerate(values.T):
        gap_count = dropout_count + np.cumsum(np.isnan(column))
        before, after = (
            np.interp(new_time + shift, time, gap_count) for shift in (-DT / 2, DT / 2)
        )
        interpolated = np.interp(new_time, time, column, left=np.nan, right=np.nan)
        result[:, index] = np.where(before == after, interpolated, np.nan)
    return result


def _make_tick_times(time: Floats) -> Floats:
    span = float(time[-1] - time[0]) if len(time) else 0.0
    if not 0 < span <= _MAX_TRIAL_S:
        raise InputError(f"the tracks span {span:g} s; expected up to {_MAX_TRIAL_S:g} s")
    return float(time[0]) + np.arange(int(span * RATE_HZ + 1e-6) + 1) / RATE_HZ


def _extract_motion(trial: Trial[RatsConfig], rat: int, tick_times: Floats) -> Motion:
    track = trial.tracks.of(get_rat_name(rat))
    columns = np.column_stack([track.x, track.y, np.cos(track.yaw), np.sin(track.yaw)])
    x, y, cos, sin = resample_signal(track.time, columns, tick_times).T
    poses = np.column_stack([x, y, np.zeros(len(x)), np.arctan2(sin, cos)])
    joint_states = trial.signals.get(get_rat_channels(rat).joint_states.topic)
    if joint_states is not None and len(joint_states.time):
        return compute_robot_motion(poses, resample_signal(*joint_states, tick_times))
    # An animal partner has only a pose, so its body is assumed to be straight.
    return compute_motion(compute_robot_motion(poses, np.zeros((len(x), len(JOINTS)))).keypoints)


def _compute_bend(first: Positions, middle: Positions, last: Positions) -> Floats:
    return np.asarray(np.angle((last - middle) * np.conj(middle - first)))


def _estimate_pitch_angles(keypoints: Floats) -> tuple[Floats, Floats, Floats]:
    """Estimate J1, J2 = J5 and J7 from the slopes of the rump, back and head segments."""
    segments = np.diff(keypoints, axis=1)
    rump, back, head = np.arctan2(segments[..., Z], np.abs(to_complex(segments))).T
    is_complete = np.isfinite(rump + back + head)
    if not is_complete.any():
        return rump * np.nan, back * np.nan, head * np.nan
    # A rat's back is arched where the robot's is level, so the median slope is taken as zero.
    rump, back = rump - np.median(rump[is_complete]), back - np.median(back[is_complete])
    hip_pitch = np.maximum(rump / _RUMP_SLOPE_PER_HIP_PITCH, 0)
    return hip_pitch, (back - hip_pitch) / 2, head - back
