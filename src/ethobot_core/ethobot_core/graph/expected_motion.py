"""The motion that a pose source must show, from the commands and the other sensors.

A model may underestimate: it returns zero wherever a body can legitimately stand still.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from ethobot_core.graph.scene import Body, Winch
from ethobot_core.graph.spec import Channel, Graph
from ethobot_core.graph.standard_channels import make_odom_channel
from ethobot_core.messages import POSE, YAW, X, Y

LatestValues = Mapping[str, Sequence[float]]
"""The latest reading or command on each topic."""

_MIN_SPEED = 0.005
"""In m/s. Stiction may hold a motor at a slower command."""
_CONTACT_MARGIN_M = 0.02
_CONTACT_WEIGHT = 0.25
"""The weight of motion next to an obstacle, where a body may be pressed against it."""
_TOWING_WEIGHT = 0.3
"""The weight of a robot's speed for its load, which allows for the rope's stretch."""
_TAUT_FRACTION = 0.2
_SLACK_TENSION_N = 0.5
_STICTION_VOLTAGE = 0.5
_WINCH_MISMATCH = 0.2
"""The net voltage that unequal winches need for an equilibrium, relative to their mean voltage."""
_AT_REST = 0.0, 0.0


class MotionModel(Protocol):
    """Predicts a lower bound on one body's motion."""

    @property
    def cause(self) -> str:
        """What, besides a faulty pose source, can contradict the prediction."""

    def compute_velocity(self, latest: LatestValues) -> tuple[float, float]:
        """Return two orthogonal components of the body's motion, in m/s."""


def make_motion_model(graph: Graph, body: Body) -> MotionModel | None:
    """Return the model of `body`, or None if no motor of `graph` moves it."""
    if body.drive:
        return _WheeledBody(graph, body)
    if body.winches:
        return _WinchedBody(body.topic, body.winches)
    names = {rope.end[0] for rope in graph.ropes if rope.start[0] == body.name}
    robots = [robot for robot in graph.bodies if robot.name in names and robot.stall]
    return _TowedBody(body, robots) if robots else None


def get_partner_channels(graph: Graph) -> list[Channel]:
    """Return the poses of what is not a body of `graph` but may block one, as an animal can."""
    channels = graph.channels.values() if graph.barrier.contact_speed else ()
    return [channel for channel in channels if channel.sporadic and channel.codec == POSE]


def _get_twist(body: Body, odom_topic: str, latest: LatestValues) -> Sequence[float]:
    """Prefer odometry to the command, because a blocked wheel does not follow its command."""
    return latest.get(odom_topic) or latest.get(body.drive) or _AT_REST


def _get_stall_fraction(body: Body, latest: LatestValues) -> float:
    return latest.get(body.stall.topic, _AT_REST)[0] / body.stall.high if body.stall else 0.0


class _WheeledBody:
    def __init__(self, graph: Graph, body: Body) -> None:
        self._body, self._odom_topic = body, make_odom_channel(body.name).topic
        self._radius = body.get_footprint().radius
        self._contact_speed = graph.barrier.contact_speed
        self._reach = max(body.size) / 2 + _CONTACT_MARGIN_M
        self._arena = graph.arena
        self._partner_topics = [other.topic for other in graph.bodies if other != body]
        self._partner_topics += [channel.topic for channel in get_partner_channels(graph)]
        self.cause = "it is blocked or lifted"
        if stall := body.stall:
            self.cause += f", or its wheels slip below {stall.high:.3g} N; {stall.description}"

    def compute_velocity(self, latest: LatestValues) -> tuple[float, float]:
        """Return the forward speed, and the speed of the rim due to turning."""
        speed, turn_rate = _get_twist(self._body, self._odom_topic, latest)
        velocity = speed, turn_rate * self._radius
        if _get_stall_fraction(self._body, latest) > 1:
            return _AT_REST
        if self._contact_speed and self._is_near_obstacle(latest):
            return _scale_velocity(velocity, self._contact_speed, _CONTACT_WEIGHT)
        return _scale_velocity(velocity, _MIN_SPEED)

    def _is_near_obstacle(self, latest: LatestValues) -> bool:
        x, y, *_ = latest[self._body.topic]
        reach = self._reach
        partners = (latest[topic][:2] for topic in self._partner_topics if topic in latest)
        return any(math.dist((x, y), partner) < 2 * reach for partner in partners) or not any(
            region.contains(x - reach, y - reach) and region.contains(x + reach, y + reach)
            for region in self._arena
        )


class _TowedBody:
    cause = "a rope is caught or detached"

    def __init__(self, load: Body, robots: Sequence[Body]) -> None:
        self._topic = load.topic
        self._robots = [(robot, make_odom_channel(robot.name).topic) for robot in robots]

    def compute_velocity(self, latest: LatestValues) -> tuple[float, float]:
        """Return the highest speed at which a robot with a taut rope drives away from the load."""
        load, speed = latest[self._topic], 0.0
        for robot, odom_topic in self._robots:
            pose = latest.get(robot.topic)
            if pose and _TAUT_FRACTION < _get_stall_fraction(robot, latest) <= 1:
                bearing = math.atan2(pose[Y] - load[Y], pose[X] - load[X])
                forward_speed = _get_twist(robot, odom_topic, latest)[0]
                speed = max(speed, forward_speed * math.cos(pose[YAW] - bearing))
        return _scale_velocity((speed, 0.0), _MIN_SPEED, _TOWING_WEIGHT)


class _WinchedBody(NamedTuple):
    topic: str
    winches: Sequence[Winch]
    cause: str = "it is blocked, or a winch does not turn"

    def compute_velocity(self, latest: LatestValues) -> tuple[float, float]:
        """Return the velocity in `map` that the net voltage along the taut cables causes.

        A stalled motor's tension is proportional to its voltage, so the net voltage is 0 at rest.
        """
        x, y, *_ = latest[self.topic]
        velocity_x = velocity_y = dead_band = 0.0
        for winch in self.winches:
            voltage = latest.get(winch.command_topic, _AT_REST)[0]
            gain = winch.speed_per_volt / len(self.winches)
            dead_band += gain * (_STICTION_VOLTAGE + _WINCH_MISMATCH * abs(voltage))
            if latest.get(winch.tension_topic, _AT_REST)[0] > _SLACK_TENSION_N:
                bearing = math.atan2(winch.anchor[Y] - y, winch.anchor[X] - x)
                # Over evenly spaced cables, the mean of cos² is 1/2.
                velocity_x += 2 * gain * voltage * math.cos(bearing)
                velocity_y += 2 * gain * voltage * math.sin(bearing)
        return _scale_velocity((velocity_x, velocity_y), dead_band)


def _scale_velocity(
    velocity: tuple[float, float], dead_band: float, weight: float = 1.0
) -> tuple[float, float]:
    """Return `velocity` times `weight`, or zero if its norm is within `dead_band`."""
    if math.hypot(*velocity) <= dead_band:
        return _AT_REST
    return weight * velocity[0], weight * velocity[1]
