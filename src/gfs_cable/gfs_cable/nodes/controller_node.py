"""One robot's controller node."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from numpy.typing import ArrayLike

from ethobot_core.graph.controller import ControllerSettings, load_controller
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.messages import X, Y
from ethobot_core.types import Floats
from gfs_cable.config import RATE_HZ
from gfs_cable.controllers.observation import MotionEstimate, make_observation, update_motion

T = TypeVar("T")


class ControllerInputs(NamedTuple, Generic[T]):
    """The node's input channels, or their values."""

    effector_pose: T
    target_pose: T


class CableController:
    """Publishes a voltage request and its observation. Requests 0 V until both poses are known."""

    def __init__(self, settings: ControllerSettings) -> None:
        self._anchor = settings.facts["anchor"]
        self._motion = as_record(MotionEstimate())
        self.controller = load_controller(settings)

    def step(self, time: float, inputs: Sequence[Floats]) -> list[ArrayLike]:
        """Return the request in V and the observation for the control period at `time`."""
        poses = ControllerInputs(*inputs)
        update_motion(self._motion, poses.effector_pose[X], poses.effector_pose[Y], time)
        target = poses.target_pose[X], poses.target_pose[Y]
        observation = make_observation(self._anchor, self._motion, target)
        if not math.isfinite(sum(observation)):
            return [[0.0], observation]
        return [self.controller.step(observation, 1 / RATE_HZ, sizes=(1,)), observation]
