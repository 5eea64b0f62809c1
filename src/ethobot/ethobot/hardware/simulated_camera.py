"""Runs the guard's pose rules on a simulated trial, as an imperfect camera would have seen it.

It needs neither ROS nor real time, so hours of trials can be tested for false stops.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ethobot_core.graph import Graph
from ethobot_core.graph.pose_monitor import PoseMonitor
from ethobot_core.messages import YAW, Z
from ethobot_core.types import Floats, Signal

PoseFault = Callable[[Floats, Floats], None]
"""Takes the frames' times in s, and changes their poses, indexed [frame, body, value], in place."""

_START_DELAY_S = 1.0
_OUTLIER_DISTANCE_M = 0.3


@dataclass(frozen=True)
class SimulatedCamera:
    """The imperfections of a pose source that works."""

    rate_hz: float = 30.0
    position_noise_m: float = 0.0003
    yaw_noise_rad: float = 0.003
    latency_s: float = 0.04
    """The time from a pose's stamp to its arrival."""
    stamp_delay_s: float = 0.02
    """The time from the exposure to the stamp, which the guard cannot measure."""
    dropout_probability: float = 0.1
    outlier_probability: float = 0.0


class PoseStop(NamedTuple):
    """A stop by the pose rules, with the time in s since the start."""

    time_s: float
    reason: str


def find_pose_stop(
    graph: Graph,
    signals: Mapping[str, Signal],
    camera: SimulatedCamera,
    seed: int = 0,
    inject_fault: PoseFault | None = None,
) -> PoseStop | None:
    """Return the first stop by the pose rules, or None. The controllers do not see the camera.

    Args:
        graph: The trial's graph.
        signals: The trial's topics, from `simulate_graph`.
        camera: The source of the poses.
        seed: The seed of the camera's noise.
        inject_fault: Corrupts the measured poses.
    """
    monitor, rng = PoseMonitor(graph), np.random.default_rng(seed)
    body_topics = [body.topic for body in graph.bodies]
    topics = [channel.topic for channel in graph.required_sensors]
    topics += [limit.topic for limit in graph.limits if limit.topic in signals]
    topics += [command.channel.topic for command in graph.commands]
    rows = {topic: signals[topic].values.tolist() for topic in topics if topic not in body_topics}
    for time, frame in _capture_frames(
        [signals[t] for t in body_topics], camera, rng, inject_fault
    ):
        now = time + camera.latency_s
        if now >= 0:
            tick = math.floor(now * graph.rate_hz)
            for topic, values in rows.items():
                monitor.record_values(topic, values[min(tick, len(values) - 1)])
        for topic, pose in zip(body_topics, frame, strict=True):
            is_detected = rng.random() >= camera.dropout_probability
            if is_detected and (fault := monitor.check_pose(topic, pose, now, now - time).fault):
                return PoseStop(now, fault)
    return None


def _capture_frames(
    tracks: list[Signal],
    camera: SimulatedCamera,
    rng: np.random.Generator,
    inject_fault: PoseFault | None,
) -> Iterator[tuple[float, list[list[float]]]]:
    times = np.arange(-_START_DELAY_S, tracks[0][0][-1] - camera.latency_s, 1 / camera.rate_hz)
    poses = np.empty((len(times), len(tracks), 4))
    for body, (tick_times, values) in enumerate(tracks):
        for index, column in enumerate(values.T):
            continuous = np.unwrap(column) if index == YAW else column
            poses[:, body, index] = np.interp(times - camera.stamp_delay_s, tick_times, continuous)
    poses[..., :Z] += rng.normal(0, camera.position_noise_m, poses[..., :Z].shape)
    poses[..., YAW] += rng.normal(0, camera.yaw_noise_rad, poses[..., YAW].shape)
    is_outlier = rng.random(poses.shape[:2]) < camera.outlier_probability
    poses[is_outlier, :Z] += rng.normal(0, _OUTLIER_DISTANCE_M, (is_outlier.sum(), 2))
    if inject_fault:
        inject_fault(times, poses)
    return zip(times.tolist(), poses.tolist(), strict=True)
