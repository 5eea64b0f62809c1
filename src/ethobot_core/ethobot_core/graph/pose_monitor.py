"""The guard's rules for a real pose source, whose data can be present and wrong.

Times are in s on the guard's clock. A pose's time is that of its capture.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from ethobot_core.graph.expected_motion import make_motion_model
from ethobot_core.graph.scene import Body
from ethobot_core.graph.spec import Graph
from ethobot_core.messages import YAW, X, Y

_MAX_LATENCY_S = 0.25
_LATENCY_PER_STOP_TIME = 0.75

_JUMP_DISTANCE_M, _JUMP_ANGLE_RAD = 0.03, 0.5
"""A step between two poses may exceed the fastest possible motion by this much."""
_JUMP_DURATION_S = 0.09
"""Implausible poses that last less than this are outliers, and count as missing."""
_SPEED_MARGIN = 1.5
_MIN_SPEED_LIMIT, _WINCHED_SPEED_LIMIT, _TURN_RATE_LIMIT = 0.3, 2.0, 12.0
"""In m/s, m/s and rad/s."""
_SWAP_DISTANCE_RATIO = 3.0

_REPEAT_TOLERANCE_M = 2e-7
_REPEAT_HISTORY_SIZE = 8
"""A stuck driver can cycle through its buffers, and a tracker through its fits of one frame."""
_MIN_REPEAT_S, _MAX_REPEAT_S, _MAX_REPEAT_TRAVEL_M = 0.09, 0.18, 0.01
_NOISE_FILTER_GAIN, _MIN_NOVEL_FRACTION = 0.1, 0.25

_MIN_DETECTED_TRAVEL_M, _MAX_UNSEEN_TRAVEL_M = 0.004, 0.02
_RESPONSE_TIME_S = 0.12
"""The time from a command until a body must start to move."""


class PoseCheck(NamedTuple):
    """The result of checking one pose. Both fields are empty for a plausible pose."""

    rejection: str = ""
    """Why the pose counts as missing."""
    fault: str = ""
    """Why the robots must stop."""


class _Sample(NamedTuple):
    time: float
    pose: Sequence[float]


class PoseMonitor:
    """Checks each pose against its age, the earlier poses, the commands and the other sensors."""

    def __init__(self, graph: Graph) -> None:
        self.max_latency_s = min(_MAX_LATENCY_S, _LATENCY_PER_STOP_TIME * graph.barrier.stop_time)
        """An older pose is too late for the barrier filter and the arena rule."""
        self._latest: dict[str, Sequence[float]] = {}
        self._motor_topics = [cmd.channel.topic for cmd in graph.commands if not cmd.hold_on_stop]
        drives = {body.drive for body in graph.bodies}
        speeds = [max(c.high[0], -c.low[0]) for c in graph.commands if c.channel.topic in drives]
        # Any robot may push or drag any other body.
        speed_limit = _SPEED_MARGIN * max(speeds) if speeds else _WINCHED_SPEED_LIMIT
        self._speed_limit = max(speed_limit, _MIN_SPEED_LIMIT)
        self._tracks = {body.topic: _Track(graph, body) for body in graph.bodies}

    def record_values(self, topic: str, values: Sequence[float]) -> None:
        """Store a command, or a reading that is not the pose of a body."""
        self._latest[topic] = values

    def check_latency(self, latency_s: float) -> str:
        """Return why a pose of this age counts as missing, or ""."""
        if latency_s <= self.max_latency_s:
            return ""
        return f"its poses arrive {latency_s:.2f} s late; the limit is {self.max_latency_s:.2g} s"

    def check_pose(
        self, topic: str, pose: Sequence[float], now: float, latency_s: float
    ) -> PoseCheck:
        """Check the next pose of a body.

        Args:
            topic: The body's pose topic.
            pose: x, y, z in m and yaw in rad.
            now: The time of arrival.
            latency_s: The time from the capture to `now`.
        """
        if rejection := self.check_latency(latency_s):
            return PoseCheck(rejection)
        if not all(map(math.isfinite, pose)):
            return PoseCheck("its poses are not finite")
        track, sample = self._tracks[topic], _Sample(now - latency_s, pose)
        if jump := self._find_jump(track, sample):
            track.jump_time = min(track.jump_time, sample.time)
            if sample.time - track.jump_time < _JUMP_DURATION_S:
                return PoseCheck(jump)
        track.accepted, track.jump_time, self._latest[topic] = sample, math.inf, pose
        velocity = track.model.compute_velocity(self._latest) if track.model else (0.0, 0.0)
        frozen = self._find_frozen_pose(track, sample, math.hypot(*velocity))
        unseen = track.find_unseen_motion(sample, velocity, now)
        return PoseCheck(fault=jump or frozen or unseen)

    def _find_jump(self, track: "_Track", sample: _Sample) -> str:
        if not (previous := track.accepted):
            return ""
        name, elapsed_s = track.body.name, max(sample.time - previous.time, 0.0)
        distance = math.dist(sample.pose[:2], previous.pose[:2])
        for other in self._tracks.values() if distance > _JUMP_DISTANCE_M else ():
            gap = other.accepted and math.dist(sample.pose[:2], other.accepted.pose[:2])
            if gap is not None and gap < distance / _SWAP_DISTANCE_RATIO:
                return (
                    f"{name} jumped {distance:.2f} m to the position of {other.body.name} "
                    "(their tags or identities are swapped)"
                )
        cause = "(a wrong detection, or a moved tag or camera)"
        if distance > _JUMP_DISTANCE_M + self._speed_limit * elapsed_s:
            return f"{name} jumped {distance:.2f} m {cause}"
        angle = _measure_angle(sample.pose, previous.pose)
        if angle > _JUMP_ANGLE_RAD + _TURN_RATE_LIMIT * elapsed_s:
            return f"{name} jumped by {math.degrees(angle):.0f}° {cause}"
        return ""

    def _find_frozen_pose(self, track: "_Track", sample: _Sample, speed: float) -> str:
        """Detect exact repeats from a source that has noise. A stalled robot shows none."""
        repeat_s = track.measure_repeat_duration(sample)
        commands = [self._latest[topic] for topic in self._motor_topics if topic in self._latest]
        if not commands:
            track.novel_fraction += _NOISE_FILTER_GAIN * ((not repeat_s) - track.novel_fraction)
        if repeat_s < _MIN_REPEAT_S or track.novel_fraction < _MIN_NOVEL_FRACTION:
            return ""
        is_long = repeat_s > _MAX_REPEAT_S or speed * repeat_s > _MAX_REPEAT_TRAVEL_M
        if is_long and (speed or any(map(any, commands))):
            return (
                f"{track.body.topic} repeated one pose for {repeat_s:.2f} s while motors ran "
                "(the camera or pose source is frozen)"
            )
        return ""


class _Track:
    """The recent poses of one body, and the travel that its model predicts."""

    def __init__(self, graph: Graph, body: Body) -> None:
        self.body, self.model = body, make_motion_model(graph, body)
        self.accepted: _Sample | None = None
        self.jump_time = math.inf
        self.novel_fraction = _MIN_NOVEL_FRACTION
        """The moving average, until the first command, of the poses that are not repeats."""
        self._radius = body.get_footprint().radius
        self._novel_samples: deque[_Sample] = deque(maxlen=_REPEAT_HISTORY_SIZE)
        self._reference: _Sample | None = None
        """The pose at which motion was last detected."""
        self._velocities: deque[tuple[float, tuple[float, float]]] = deque()
        """The predictions, with their times, that are not yet part of `_unseen_travel`."""
        self._integrated_until = -math.inf
        self._unseen_travel = 0.0, 0.0

    def measure_repeat_duration(self, sample: _Sample) -> float:
        """Return the time since the last new pose, which is 0 if `sample` is one."""
        for earlier in self._novel_samples:
            is_close = abs(sample.pose[X] - earlier.pose[X]) < _REPEAT_TOLERANCE_M
            if is_close and self._measure_distance(sample, earlier) < _REPEAT_TOLERANCE_M:
                return max(sample.time - self._novel_samples[-1].time, math.ulp(0.0))
        self._novel_samples.append(sample)
        return 0.0

    def find_unseen_motion(self, sample: _Sample, velocity: tuple[float, float], now: float) -> str:
        """Return a fault if the body has stood still during `_MAX_UNSEEN_TRAVEL_M` of travel."""
        if not self.model:
            return ""
        self._velocities.append((now, velocity))
        if (
            not self._reference
            or self._measure_distance(sample, self._reference) > _MIN_DETECTED_TRAVEL_M
        ):
            self._reference, self._integrated_until = sample, sample.time
            self._unseen_travel = 0.0, 0.0
        self._integrate_velocities(sample.time - _RESPONSE_TIME_S)
        if math.hypot(*self._unseen_travel) < _MAX_UNSEEN_TRAVEL_M:
            return ""
        return (
            f"{self.body.name} was driven but not seen to move (its pose is frozen or late, "
            f"its tag is loose or on another body, or {self.model.cause})"
        )

    def _integrate_velocities(self, end_time: float) -> None:
        """Sum signed travel, so that commands that alternate in sign predict no motion."""
        queue, (travel_x, travel_y) = self._velocities, self._unseen_travel
        while len(queue) > 1:
            (start_time, velocity), next_time = queue[0], queue[1][0]
            dt = min(next_time, end_time) - max(start_time, self._integrated_until)
            if dt > 0:
                travel_x, travel_y = travel_x + velocity[0] * dt, travel_y + velocity[1] * dt
            if next_time > end_time:
                break
            queue.popleft()
        self._integrated_until = max(self._integrated_until, end_time)
        self._unseen_travel = travel_x, travel_y

    def _measure_distance(self, first: _Sample, second: _Sample) -> float:
        """Return the distance in m, in which a rotation counts as the travel of the body's rim."""
        a, b = first.pose, second.pose
        return math.hypot(a[X] - b[X], a[Y] - b[Y], self._radius * _measure_angle(a, b))


def _measure_angle(first: Sequence[float], second: Sequence[float]) -> float:
    return abs(math.remainder(first[YAW] - second[YAW], math.tau))
