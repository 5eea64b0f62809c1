"""The tracker's statuses on `/diagnostics`."""

import time
from collections.abc import Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from ethobot_core.ros.channel_node import DIAGNOSTICS_TOPIC
from tag_tracker.body_tracker import Observation

_FRAME_TIMEOUT_S = 0.5  # Without a frame for this long, the camera and every body are lost.
_PERIOD_S = 1.0  # Of unchanged reports; also how long a transient fault stays in them.
_OK, _WARN, _ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class TrackerDiagnostics:
    """Publishes one status for the camera, and one for each body."""

    def __init__(self, node: Any, image_topic: str, body_names: Sequence[str]) -> None:
        self.frame_counts = {"tracked": 0, "dropped": 0, "refused": 0}
        self.stamp_offset_s = 0.0
        self._last_times = dict.fromkeys(self.frame_counts, -_PERIOD_S)
        self._node, self._image_topic, self._body_names = node, image_topic, body_names
        self._publisher = node.create_publisher(DiagnosticArray, DIAGNOSTICS_TOPIC, 10)
        self._loss_messages = dict.fromkeys(body_names, "no frame yet")
        self._last_frame_time, self._last_publish_time = time.monotonic(), -_PERIOD_S
        self._frame_error = self._camera_fault = self._last_logged = ""
        self._published_statuses: list[tuple[str, Any, str]] = []

    @property
    def frame_age_s(self) -> float:
        return time.monotonic() - self._last_frame_time

    def record_tracked(self, observation: Observation) -> None:
        self._count_frames("tracked")
        self._camera_fault = observation.camera_fault
        self._loss_messages = {name: loss.message for name, loss in observation.losses.items()}

    def record_dropped(self, frame_count: int) -> None:
        self._count_frames("dropped", frame_count)

    def record_refused(self, error: str) -> None:
        self._count_frames("refused")
        self._frame_error, self._loss_messages = error, dict.fromkeys(self._body_names, error)

    def publish_statuses(self) -> None:
        """Publish if a status has changed, or if `_PERIOD_S` has elapsed."""
        now = time.monotonic()
        statuses = [("camera", *self._get_camera_status(now))]
        is_stale = now - self._last_times["tracked"] > _FRAME_TIMEOUT_S
        for name in self._body_names:
            reason = self._loss_messages.get(name, "no frame" if is_stale else "")
            statuses.append((name, _ERROR, f"lost: {reason}") if reason else (name, _OK, "tracked"))
        if statuses == self._published_statuses and now - self._last_publish_time < _PERIOD_S:
            return
        self._published_statuses, self._last_publish_time = statuses, now
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.status = [
            DiagnosticStatus(name=f"{self._node.get_name()}: {name}", level=level, message=text)
            for name, level, text in statuses
        ]
        counts = (self.frame_counts | {"stamp_offset_s": round(self.stamp_offset_s, 3)}).items()
        message.status[0].values = [KeyValue(key=key, value=str(count)) for key, count in counts]
        self._publisher.publish(message)
        # Log only the first error, since it is the cause of the others.
        error = next((f"{name}: {text}" for name, level, text in statuses if level == _ERROR), "")
        if error and error != self._last_logged and any(self.frame_counts.values()):
            self._node.get_logger().warning(error, throttle_duration_sec=_PERIOD_S)
            self._last_logged = error

    def _count_frames(self, outcome: str, count: int = 1) -> None:
        self.frame_counts[outcome] += count
        self._last_frame_time = self._last_times[outcome] = time.monotonic()

    def _get_camera_status(self, now: float) -> tuple[Any, str]:
        if self.frame_age_s > _FRAME_TIMEOUT_S:
            had_frames = any(self.frame_counts.values())
            cause = "unplugged or its driver stopped" if had_frames else "running"
            return _ERROR, f"no frames on {self._image_topic}; is the camera {cause}?"
        if now - self._last_times["refused"] < _PERIOD_S:
            return _ERROR, self._frame_error
        if self._camera_fault:
            return _ERROR, self._camera_fault
        if now - self._last_times["dropped"] < _PERIOD_S:
            return _WARN, "the backlog exceeds max_wait; dropping old frames"
        return _OK, "running"
