"""The nodes of the built-in plant and of a replayed animal."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from rat_td.config import RATE_HZ, RatsConfig
from rat_td.model import get_arena_size
from rat_td.rig import draw_start_poses
from rat_td.robot_description import JOINT_COUNT
from rat_td.simulation.replayed_partner import load_replayed_poses


class RatsPlant:
    """Simulates the robots in MuJoCo."""

    def __init__(self, config: RatsConfig) -> None:
        from rat_td.simulation import plant

        arena = get_arena_size(config)
        self._poses = draw_start_poses(arena, config.seed)[: config.team_size]
        self._joints = np.zeros((config.team_size, JOINT_COUNT))
        self._torso = as_record(config.torso)
        self._simulation = plant.Simulation(arena, self._poses)
        self._sense, self._advance = plant.read_sensors, plant.advance_plant

    def sense(self) -> list[ArrayLike]:
        """Return the pose and the joint angles of each robot in turn."""
        self._sense(self._simulation.physics, self._poses, self._joints)
        return [row.copy() for rat in zip(self._poses, self._joints, strict=True) for row in rat]

    def advance(self, inputs: Sequence[Floats]) -> None:
        """Simulate one tick, given the `cmd_vel` and the set-points of each robot in turn."""
        twists, setpoints = np.array(inputs[::2]), np.array(inputs[1::2])
        self._advance(self._torso, self._simulation.physics, twists, setpoints)

    def finished(self) -> bool:
        """Return False: a trial always runs for its whole duration."""
        return False


class ReplayController:
    """Publishes a recorded animal's pose as that of rat 2, which has no collision body."""

    def __init__(self, config: RatsConfig) -> None:
        self._poses = load_replayed_poses(config)

    def step(self, time: float, inputs: Sequence[Floats]) -> list[ArrayLike]:
        """Return the pose at `time`, in s."""
        return [self._poses[min(round(time * RATE_HZ), len(self._poses) - 1)]]
