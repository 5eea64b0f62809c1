"""The guard's barrier filter, which keeps a stopping distance from edges and other bodies.

Each gap h is a control barrier function with the constraint dh/dt >= -h / stop_time, as in the
Robotarium (Pickem et al., 2017). The filter scales down only the components of a twist that close
a gap too fast. It never adds motion, and it returns a safe twist unchanged.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.graph.scene import Barrier, Body, Rectangle
from ethobot_core.kernels.borrow import borrow_arrays
from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.messages import YAW, X, Y
from ethobot_core.types import Floats

NO_OBSTACLE, ARENA_EDGE = -2, -1
"""Values of `obstacles` that are not the index of a body."""

_RADIUS, _START_X, _START_Y, _END_X, _END_Y, _IS_DRIVEN = range(6)
_X_MIN, _X_MAX, _Y_MIN, _Y_MAX = range(4)
_RAY_TOLERANCE_M = 1e-9


class BarrierModel(NamedTuple):
    """A scene as a kernel argument."""

    stop_time: float
    clearance: float
    contact_speed: float
    drag_time: float
    arena: Floats
    footprints: Floats


def make_barrier_model(
    barrier: Barrier, bodies: Sequence[Body], arena: Sequence[Rectangle]
) -> BarrierModel:
    """Pack a scene for `filter_twists`, whose `poses` must be in the order of `bodies`."""
    shapes = [(body.get_footprint(), bool(body.drive)) for body in bodies]
    rows = [(shape.radius, *shape.start, *shape.end, is_driven) for shape, is_driven in shapes]
    regions, footprints = np.array(arena, np.float64).reshape(-1, 4), np.array(rows, np.float64)
    constants = {name: float(value) for name, value in vars(barrier).items()}
    return BarrierModel(arena=regions, footprints=footprints, **constants)


class BarrierFilter:
    """Filters one twist at a time, against the latest `poses` that the caller has stored."""

    def __init__(
        self, barrier: Barrier, bodies: Sequence[Body], arena: Sequence[Rectangle]
    ) -> None:
        self._model = make_barrier_model(barrier, bodies, arena)
        self._names = {NO_OBSTACLE: "", ARENA_EDGE: "the arena's edge"}
        self._names |= {index: body.name for index, body in enumerate(bodies)}
        self._obstacles = np.empty(len(bodies), np.int64)
        self.poses = np.zeros((len(bodies), 4))
        self.filter_twist(0, [0.0, 0.0])  # Loading the kernel must not delay a command.
        self.poses[:] = np.nan

    def filter_twist(self, body: int, twist: Sequence[float]) -> tuple[list[float], str]:
        """Return the safe speed and turn rate of a body, and the name of what limited them."""
        if math.isnan(self.poses.sum()):
            return [0.0, 0.0], "a body without a pose" if any(twist) else ""
        twists = np.zeros((len(self.poses), 2))
        twists[body] = twist
        filter_twists(self._model, self.poses, twists, self._obstacles)
        return twists[body].tolist(), self._names[self._obstacles[body]]


@kernel
def filter_twists(
    model: BarrierModel, poses: Floats, twists: Floats, obstacles: NDArray[np.int64]
) -> None:
    """Limit the bodies' twists in place.

    Args:
        model: The scene.
        poses: A row of x, y, z (m) and yaw (rad) for each body.
        twists: A row of speed (m/s) and turn rate (rad/s) for each body; zero without a drive.
        obstacles: Receives, for each body, what limited its twist.
    """
    model, poses, twists, obstacles = borrow_arrays((model, poses, twists, obstacles))
    gap, first, second = _find_closest_robots(model, poses)
    for body in range(len(poses)):
        speed, turn_rate, obstacle = _filter_twist(
            model, poses, body, twists[body, 0], twists[body, 1]
        )
        neighbour = second if body == first else first
        if abs(speed) * model.drag_time > gap and _can_pull_load(model, poses, body, speed):
            speed, obstacle = math.copysign(gap / model.drag_time, speed), neighbour
        # A turn on the spot also pulls, because the rope is attached at the robot's rim.
        rim_travel = abs(turn_rate) * model.footprints[body, _RADIUS] * model.drag_time
        if rim_travel > gap:
            turn_rate, obstacle = turn_rate * gap / rim_travel, neighbour
        twists[body, 0], twists[body, 1], obstacles[body] = speed, turn_rate, obstacle


@kernel
def _can_pull_load(model: BarrierModel, poses: Floats, body: int, speed: float) -> bool:
    """Return whether a robot moves away from any point of a body without a drive."""
    vx, vy = speed * math.cos(poses[body, YAW]), speed * math.sin(poses[body, YAW])
    for load in range(len(poses)):
        if not model.footprints[load, _IS_DRIVEN]:
            for x, y in _place_segment(model.footprints, poses, load, body):
                if vx * x + vy * y < 0.0:
                    return True
    return False


@inline_kernel
def _find_closest_robots(model: BarrierModel, poses: Floats) -> tuple[float, int, int]:
    """Return the gap beyond the clearance between the two nearest robots, and their indices."""
    shapes, squared_distance, first, second = model.footprints, math.inf, 0, 0
    for i in range(len(poses) if model.drag_time else 0):
        for j in range(i if shapes[i, _IS_DRIVEN] else 0):
            square = (poses[i, X] - poses[j, X]) ** 2 + (poses[i, Y] - poses[j, Y]) ** 2
            if square < squared_distance and shapes[j, _IS_DRIVEN]:
                squared_distance, first, second = square, i, j
    min_distance = shapes[first, _RADIUS] + shapes[second, _RADIUS] + model.clearance
    return max(math.sqrt(squared_distance) - min_distance, 0.0), first, second


@inline_kernel
def _filter_twist(
    model: BarrierModel, poses: Floats, body: int, speed: float, turn_rate: float
) -> tuple[float, float, int]:
    obstacle = NO_OBSTACLE
    if speed == 0.0 and turn_rate == 0.0:
        return speed, turn_rate, obstacle
    if len(model.arena) and speed != 0.0:
        max_speed = _measure_free_path(model, poses, body, speed, turn_rate) / model.stop_time
        if abs(speed) > max_speed:
            speed, obstacle = math.copysign(max_speed, speed), ARENA_EDGE
    if len(poses) > 1:
        heading = math.cos(poses[body, YAW]), math.sin(poses[body, YAW])
        for other in range(len(poses)):
            if other != body:
                twist = _avoid_body(model, poses, body, heading, other, (speed, turn_rate))
                if twist != (speed, turn_rate):
                    (speed, turn_rate), obstacle = twist, other
    return speed, turn_rate, obstacle


@inline_kernel
def _measure_free_path(
    model: BarrierModel, poses: Floats, body: int, speed: float, turn_rate: float
) -> float:
    """Return how far a square around the body's origin can travel before it leaves the arena."""
    radius, distance = model.footprints[body, _RADIUS], math.inf
    # A robot that turns travels between its tangent and the chord of its arc.
    for yaw_change in (0.0, turn_rate * model.stop_time / 2):
        course = poses[body, YAW] + yaw_change + (0.0 if speed > 0.0 else math.pi)
        direction = math.cos(course), math.sin(course)
        for x in (poses[body, X] - radius, poses[body, X] + radius):
            for y in (poses[body, Y] - radius, poses[body, Y] + radius):
                distance = min(distance, _cast_ray(model.arena, x, y, direction))
    return distance


@inline_kernel
def _cast_ray(arena: Floats, x: float, y: float, direction: tuple[float, float]) -> float:
    """Return the distance to the arena's boundary. From outside: inf toward it, and otherwise 0."""
    dx, dy = direction
    distance, outside_distance, approach = 0.0, math.inf, 0.0
    for _ in range(len(arena)):
        for index in range(len(arena)):
            x_min, x_max = arena[index, _X_MIN], arena[index, _X_MAX]
            y_min, y_max = arena[index, _Y_MIN], arena[index, _Y_MAX]
            tip_x, tip_y = x + distance * dx, y + distance * dy
            offset_x = min(max(tip_x, x_min), x_max) - tip_x
            offset_y = min(max(tip_y, y_min), y_max) - tip_y
            offset = abs(offset_x) + abs(offset_y)
            if offset < outside_distance:
                outside_distance, approach = offset, offset_x * dx + offset_y * dy
            if offset <= _RAY_TOLERANCE_M:
                exit_x = ((x_max if dx > 0.0 else x_min) - x) / dx if dx else math.inf
                exit_y = ((y_max if dy > 0.0 else y_min) - y) / dy if dy else math.inf
                distance = max(distance, min(exit_x, exit_y))
    return math.inf if outside_distance > _RAY_TOLERANCE_M and approach > 0.0 else distance


@inline_kernel
def _avoid_body(
    model: BarrierModel,
    poses: Floats,
    body: int,
    heading: tuple[float, float],
    other: int,
    twist: tuple[float, float],
) -> tuple[float, float]:
    """Limit a twist at each point where two footprints can touch first."""
    shapes = model.footprints
    own = _place_segment(shapes, poses, body, body)
    theirs = _place_segment(shapes, poses, other, body)
    min_distance = shapes[body, _RADIUS] + shapes[other, _RADIUS] + model.clearance
    # Two robots may approach each other, so each may use half of the gap.
    gain = (0.5 if shapes[other, _IS_DRIVEN] else 1.0) / model.stop_time
    allowance = min_distance, model.contact_speed, gain
    twist = _limit_approach(
        twist, heading, own[0], _project_onto_segment(own[0], theirs), allowance
    )
    if own[0] != own[1]:
        for point, target in (
            (own[1], _project_onto_segment(own[1], theirs)),
            (_project_onto_segment(theirs[0], own), theirs[0]),
            (_project_onto_segment(theirs[1], own), theirs[1]),
        ):
            twist = _limit_approach(twist, heading, point, target, allowance)
    return twist


@inline_kernel
def _limit_approach(
    twist: tuple[float, float],
    heading: tuple[float, float],
    point: tuple[float, float],
    target: tuple[float, float],
    allowance: tuple[float, float, float],
) -> tuple[float, float]:
    """Scale the components of a twist that move the body's `point` toward `target` too fast."""
    min_distance, contact_speed, gain = allowance
    gap_x, gap_y = target[0] - point[0], target[1] - point[1]
    distance = max(math.sqrt(gap_x * gap_x + gap_y * gap_y), _RAY_TOLERANCE_M)
    # Both closing speeds are multiplied by the distance, which saves two divisions.
    by_speed = max(twist[0] * (heading[0] * gap_x + heading[1] * gap_y), 0.0)
    by_turn = max(twist[1] * (point[0] * gap_y - point[1] * gap_x), 0.0)
    allowed = (contact_speed + gain * max(distance - min_distance, 0.0)) * distance
    if by_speed + by_turn > allowed:
        scale = allowed / (by_speed + by_turn)
        twist = twist[0] * (scale if by_speed else 1.0), twist[1] * (scale if by_turn else 1.0)
    return twist


@inline_kernel
def _place_segment(
    shapes: Floats, poses: Floats, body: int, origin_body: int
) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the ends of a footprint's segment, relative to the position of `origin_body`."""
    x, y = poses[body, X] - poses[origin_body, X], poses[body, Y] - poses[origin_body, Y]
    start_x, start_y = shapes[body, _START_X], shapes[body, _START_Y]
    end_x, end_y = shapes[body, _END_X], shapes[body, _END_Y]
    if start_x == start_y == end_x == end_y == 0.0:
        return (x, y), (x, y)
    cos, sin = math.cos(poses[body, YAW]), math.sin(poses[body, YAW])
    return (
        (x + start_x * cos - start_y * sin, y + start_x * sin + start_y * cos),
        (x + end_x * cos - end_y * sin, y + end_x * sin + end_y * cos),
    )


@inline_kernel
def _project_onto_segment(
    point: tuple[float, float], segment: tuple[tuple[float, float], tuple[float, float]]
) -> tuple[float, float]:
    (x, y), (end_x, end_y) = segment
    dx, dy = end_x - x, end_y - y
    if dx == dy == 0.0:
        return x, y
    fraction = ((point[0] - x) * dx + (point[1] - y) * dy) / (dx * dx + dy * dy)
    fraction = min(max(fraction, 0.0), 1.0)
    return x + fraction * dx, y + fraction * dy
