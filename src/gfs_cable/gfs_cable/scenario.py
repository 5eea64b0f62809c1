"""The geometry of a trial on any back end: anchors, start position, pretensions and target."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.errors import InputError
from ethobot_core.types import Floats
from gfs_cable.rig import Workspace

_ANGLE_JITTER = 0.35
"""As a fraction of the angle between neighbouring anchors."""
_RADIUS_SCALE_RANGE = (0.7, 1.3)
_PERMANENT_ANCHORS = "anchors that neither fail nor join"


class ScenarioSettings(NamedTuple):
    """The config values that determine a scenario, in m and N. Robots are numbered from 1."""

    seed: int
    team_size: int
    anchors: tuple[tuple[float, float], ...] | None
    is_asymmetric: bool
    radius: float
    target: tuple[float, float] | None
    reach: tuple[float, float]
    circle_radius: float
    failing_robot: int | None
    joining_robot: int | None
    pretension: float


class Scenario(NamedTuple):
    """The geometry of one trial, in m."""

    anchors: Floats
    start: Floats
    """The centroid of the hull of the initially attached robots."""
    tensions: Floats
    """Each cable's initial tension in N. The net force is zero."""
    target: Floats
    workspace: Workspace
    """The hull of the robots that neither fail nor join."""


def sample_scenario(settings: ScenarioSettings, rng: np.random.Generator) -> Scenario:
    """Draw the anchors and target that `settings` leaves open; raise `InputError` if infeasible."""
    reach, bearing = rng.uniform(*settings.reach), rng.uniform(0, 2 * math.pi)
    anchors = np.array(settings.anchors) if settings.anchors else _sample_anchors(settings, rng)
    robots = np.arange(1, len(anchors) + 1)
    is_attached = robots != settings.joining_robot
    workspace = initial_workspace = Workspace(anchors)
    if settings.joining_robot:
        initial_workspace = Workspace(anchors[is_attached], "anchors without join.robot")
    if settings.failing_robot or settings.joining_robot:
        is_permanent = is_attached & (robots != settings.failing_robot)
        workspace = Workspace(anchors[is_permanent], _PERMANENT_ANCHORS)
    if settings.target is not None:
        target = np.array(settings.target)
    else:
        target = workspace.compute_point(0.0 if settings.circle_radius else reach, bearing)
    _check_target(settings, workspace, target)
    start = initial_workspace.centroid
    tensions = settings.pretension * _solve_pretensions(anchors - start, is_attached)
    return Scenario(anchors, start, tensions, target, workspace)


def _sample_anchors(settings: ScenarioSettings, rng: np.random.Generator) -> Floats:
    count = settings.team_size
    indices, radii = np.arange(count, dtype=np.float64), np.full(count, settings.radius)
    if settings.is_asymmetric:
        indices += rng.uniform(-_ANGLE_JITTER, _ANGLE_JITTER, count)
        radii *= rng.uniform(*_RADIUS_SCALE_RANGE, count)
    angles = 2 * math.pi * indices / count
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def _check_target(settings: ScenarioSettings, workspace: Workspace, target: Floats) -> None:
    clearance = workspace.compute_clearance(target)
    hull = f"the hull of the {workspace.name}"
    if settings.anchors is None and settings.is_asymmetric:
        hull += f" for seed={settings.seed}"
    if clearance <= 0:
        x, y = np.round(workspace.centroid, 3) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        raise InputError(
            f"target={target.tolist()} is outside {hull}, where cables cannot hold the effector; "
            f"the hull's centroid is [{x:g}, {y:g}] m"
        )
    if clearance <= settings.circle_radius:
        raise InputError(
            f"circle.radius={settings.circle_radius:g} m moves the target outside {hull}; "
            f"the limit is {clearance:.3f} m"
        )


def _solve_pretensions(offsets: Floats, is_attached: NDArray[np.bool_]) -> Floats:
    """Return positive tensions with mean 1 and zero net force, as uniform as possible.

    The maximum-entropy tensions are exp(λ·u) for each cable direction u. Newton's method finds
    the λ at which the net force is zero.
    """
    lengths = np.hypot(*offsets[is_attached].T)
    if lengths.min() < 1e-3:
        raise InputError("anchors: one is within 1 mm of the centroid, where the effector starts")
    directions = offsets[is_attached] / lengths[:, None]
    weights = np.ones(len(directions))
    for _ in range(100):
        net_force = weights @ directions
        if math.hypot(*net_force) < 1e-12 * weights.sum():
            break
        hessian = directions.T * weights @ directions
        weights *= np.exp(-directions @ np.linalg.solve(hessian, net_force))
    tensions = np.zeros(len(offsets))
    tensions[is_attached] = weights / weights.mean()
    return tensions
