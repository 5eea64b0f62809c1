"""The plant node of the `fast` back end."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from ethobot_core.types import Floats
from gfs_cable.config import CableConfig
from gfs_cable.simulation import plant
from gfs_cable.simulation.sensors import make_camera, measure_position


class CablePlant:
    def __init__(self, config: CableConfig) -> None:
        scenario = config.make_scenario()
        self._params = plant.make_params(config)
        self._effector, self._winches = plant.make_initial_state(config, scenario)
        self._winch_views = list(self._winches)  # Indexing a record array is slow in Python.
        self._camera = make_camera(config.sensor, scenario.start, config.seed)

    def sense(self) -> list[ArrayLike]:
        """Return the effector's measured pose, the ground truth and each cable's tension."""
        params, effector = self._params, self._effector
        pose = (*measure_position(self._camera, effector), 0.0, 0.0)
        tensions = ([plant.read_tension(params, effector, winch)] for winch in self._winch_views)
        return [pose, plant.read_ground_truth(effector), *tensions]

    def advance(self, commands: Sequence[Floats]) -> None:
        """Apply each robot's voltage for one control period."""
        for winch, (voltage,) in zip(self._winch_views, commands, strict=True):
            winch.voltage = voltage
        plant.advance_plant(self._params, self._effector, self._winches)

    def finished(self) -> bool:
        """Return whether a constraint was violated, which ends a trial as in the paper."""
        return plant.is_constraint_violated(self._params, self._effector)
