"""The node that publishes the target's pose."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.types import Floats
from gfs_cable.config import CircleSettings
from gfs_cable.rig import Workspace

T = TypeVar("T")


class TargetInputs(NamedTuple, Generic[T]):
    """The node's input channels, or their values. `effector_pose` only triggers each step."""

    effector_pose: T
    goal_pose: T


@dataclass(frozen=True)
class TargetSettings:
    """The initial target, and the corners of the workspace that must contain any later goal."""

    target: tuple[float, ...]
    circle: CircleSettings
    workspace: tuple[tuple[float, ...], ...]


class TargetSource:
    """Publishes the latest valid goal, or the configured target until one arrives."""

    def __init__(self, settings: TargetSettings) -> None:
        self._target, self._circle = np.array(settings.target), settings.circle
        self._workspace = Workspace(settings.workspace)
        self._last_goal_bytes = b""

    def step(self, time: float, inputs: Sequence[Floats]) -> list[ArrayLike]:
        """Return the target's pose at `time`."""
        goal = TargetInputs(*inputs).goal_pose[:2]
        if len(goal) and goal.tobytes() != self._last_goal_bytes:
            self._last_goal_bytes = goal.tobytes()
            if np.isfinite(goal).all() and self._workspace.compute_clearance(goal) > 0:
                self._target, self._circle = goal.copy(), CircleSettings()
            else:
                logging.getLogger(__name__).warning(
                    "ignoring goal %s: it is outside the hull of the anchors", goal.tolist()
                )
        return [(*self._circle.compute_path(self._target, time), 0.0, 0.0)]
