"""The config keys of the plus-maze experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from ethobot_core.config import Config
from ethobot_core.errors import InputError
from ethobot_core.settings import setting

RATE_HZ = 20.0


@dataclass(frozen=True)
class MazeSettings:
    """The dimensions of the robot's maze. Those of an animal's maze come from `--arena`."""

    arm_length: float = setting(0.5, "Length of an arm from the centre square", "m", 0.5, 0.75)
    arm_width: float = setting(0.1, "Width of an arm, and side of the centre square", "m", 0.1, 0.2)

    @property
    def half_span(self) -> float:
        """The distance from the origin to the end of an arm, in m."""
        return self.arm_width / 2 + self.arm_length


@dataclass(frozen=True)
class PlantSettings:
    """The lag and noise of the simulated robot. Each noise is a standard deviation (SD)."""

    motor_lag: float = setting(0.05, "Time constant of a wheel's speed loop", "s", 0.001, 0.2)
    wheel_error: float = setting(0.01, "SD of a wheel's relative radius error", "", 0, 0.1)
    slip: float = setting(0.03, "SD of a wheel's slip per tick, relative to its travel", "", 0, 0.5)
    range_noise: float = setting(0.002, "SD of a wall sensor's range", "m", 0, 0.05)
    floor_noise: float = setting(0.015, "SD of a floor sensor's reflectance", "", 0, 0.5)
    placement_error: float = setting(0.002, "SD of the initial position", "m", 0, 0.01)
    heading_error: float = setting(0.03, "SD of the initial yaw", "rad", 0, 0.3)


@dataclass(frozen=True)
class MotionSettings:
    """The motion layer's limits. A robot that is behind schedule shortens its next pause."""

    max_speed: float = setting(0.25, "Maximum speed", "m/s", 0.02, 0.4)
    max_turn_rate: float = setting(5.0, "Maximum turn rate", "rad/s", 0.3, 8)


@dataclass(frozen=True)
class EvolutionSettings:
    """The settings of `ethobot train`. None selects the default of the controller and preset."""

    population: int | None = setting(None, "Genomes per generation", "", 4, 10_000)
    generations: int | None = setting(None, "Number of generations", "", 1, 100_000)
    crossover_rate: float | None = setting(None, "Fraction of children with two parents", "", 0, 1)
    mutation_rate: float | None = setting(None, "Mutation probability per gene", "", 0, 1)
    check_trials: int = setting(200, "Continuous-robot trials of the best genome", "", 2, 100_000)
    on_robot: bool = setting(
        False,
        "Score each genome in a trial on the ROS graph, as the paper did; `--backend` sets it",
    )
    retries: int = setting(2, "Retries of a failed robot trial before training pauses", "", 0, 100)
    genome: tuple[float, ...] = setting(
        (),
        "Weights that the genome node sends to the robot instead of those of `model`; "
        "`train --backend` sets them for each trial",
        length=(0, 200),
    )


@dataclass(frozen=True)
class MazeConfig(Config):
    """A rat, or a robot rat, explores an elevated plus-maze."""

    CONTROLLERS: ClassVar[Mapping[str, str]] = {
        "paper": "rat_maze_ga.controllers.elman:LAW",
        "stochastic": "rat_maze_ga.controllers.stochastic:LAW",
        "markov": "rat_maze_ga.controllers.stochastic:LAW",
    }
    IGNORED_KEYS: ClassVar[Mapping[str, tuple[str, ...]]] = {"gazebo": ("plant.slip",)}

    controller: str = setting("stochastic", "The policy that chooses the robot's actions")
    duration: float = setting(300.0, "Length of a trial, and of the scored window", "s", 1, 7200)
    model: Path | None = setting(None, "A `model.json`; null is the one fitted to the four rats")
    preset: Literal["standard", "open"] = setting(
        "standard", "The paper's experiment: two closed arms, or its test with four open ones"
    )
    margin: float = setting(
        0.1, "Distance past a boundary at which the area changes, in area lengths", "", 0, 0.45
    )
    time_bin: float = setting(60.0, "Length of a time bin", "s", 1, 7200)
    start: float = setting(0.0, "Time to skip after a tracking file's first row", "s", 0, 86_400)
    fps: float | None = setting(None, "Frame rate of files without timestamps", "Hz", 0.1, 10_000)
    keypoint: str | None = setting(None, "The keypoint to score; null selects the body centre")
    animal: str | None = setting(None, "The individual, track or sheet to score, if several exist")
    min_likelihood: float | None = setting(
        None, "Points below this are missing; null is 0.2 for SLEAP, otherwise 0.6", "", 0, 1
    )
    group: str | None = setting(None, "The header field to group by; null groups by directory")
    groups: Path | None = setting(None, "A table with the columns `file` and `group`, to group by")
    maze: MazeSettings = MazeSettings()
    plant: PlantSettings = PlantSettings()
    motion: MotionSettings = MotionSettings()
    evolution: EvolutionSettings = EvolutionSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        # The only robot's controller also selects the model and the guard's limits.
        object.__setattr__(self, "controller", self.get_robot_controller(1))
        if self.group is not None and self.groups is not None:
            raise InputError("set either `group` or `groups`, not both")

    @property
    def has_walls(self) -> bool:
        """Whether two of the arms are closed."""
        return self.preset == "standard"
