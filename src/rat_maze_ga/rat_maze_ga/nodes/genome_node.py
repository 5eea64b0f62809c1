"""The node that sends a genome to the robot, as the paper's desktop did by radio."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from ethobot_core.types import Floats
from rat_maze_ga.config import EvolutionSettings


class GenomeSender:
    """Publishes `evolution.genome` in every tick, so that a lost message delays only one tick."""

    def __init__(self, settings: EvolutionSettings) -> None:
        self._genome = settings.genome

    def step(self, time: float, inputs: Sequence[Floats]) -> list[ArrayLike]:
        return [self._genome]
