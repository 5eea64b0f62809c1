"""Dead reckoning of a wheeled robot's pose in its `odom` frame."""

import math

from ethobot_core.messages import NANOSECONDS_PER_SECOND

_MAX_INTERVAL_S = 1.0
"""After a longer gap between two samples, the motion in between is unknown."""


class Odometer:
    """Integrates measured twists from the origin."""

    def __init__(self) -> None:
        self._x = self._y = self._yaw = 0.0
        self._stamp_ns: int | None = None

    def advance(self, stamp_ns: int, speed: float, turn_rate: float) -> list[float]:
        """Return x, y, z and yaw, after `speed` m/s and `turn_rate` rad/s since the last sample."""
        previous_ns, self._stamp_ns = self._stamp_ns, stamp_ns
        dt = 0.0 if previous_ns is None else (stamp_ns - previous_ns) / NANOSECONDS_PER_SECOND
        if 0 < dt <= _MAX_INTERVAL_S and math.isfinite(speed + turn_rate):
            mean_yaw = self._yaw + turn_rate * dt / 2
            self._x += speed * dt * math.cos(mean_yaw)
            self._y += speed * dt * math.sin(mean_yaw)
            self._yaw += turn_rate * dt
        return [self._x, self._y, 0.0, self._yaw]
