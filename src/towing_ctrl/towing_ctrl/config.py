"""The config keys of the towing experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from ethobot_core.config import Config
from ethobot_core.errors import InputError
from ethobot_core.settings import setting

RATE_HZ = 20.0
MAX_ROBOTS = 64


@dataclass(frozen=True)
class PlantSettings:
    """Physical constants. `towing_ctrl.calibration` fitted the defaults to the authors' data."""

    friction: float = setting(0.072, "Coulomb friction coefficient of load and floor", "", 0, 2)
    bar_drag: float = setting(1.2, "Additional friction per 0.762 m of bar", "N", 0, 100)
    rope_length: float = setting(0.45, "Length of a rope", "m", 0.1, 5)
    rope_stiffness: float = setting(500.0, "Stiffness of a rope and its sensor", "N/m", 10, 1e5)
    robot_mass: float = setting(0.6, "Mass of a robot", "kg", 0.05, 20)
    traction: float = setting(0.303, "Friction coefficient of wheels and floor", "", 0.01, 2)
    motor_gain: float = setting(1.033, "Unloaded speed over commanded speed", "", 0.5, 1.5)
    motor_spread: float = setting(0.02, "Standard deviation of that gain among robots", "", 0, 0.2)
    motor_droop: float = setting(0.0001, "Wheel speed lost under tension", "m/s per N", 1e-5, 1)
    motor_lag: float = setting(0.3, "Time constant of a motor's speed loop", "s", 0.001, 5)
    force_threshold: float = setting(0.0238, "Minimum tension that the sensor detects", "N", 0, 5)
    force_half_scale: float = setting(2.24, "Tension that reads as half scale", "N", 0.1, 100)
    force_noise: float = setting(3.0, "Noise of a force reading", "counts", 0, 100)
    angle_noise: float = setting(0.5, "Noise of a potentiometer reading", "counts", 0, 100)
    angle_friction: float = setting(
        0.0437,
        "Stiction of the potentiometer: its lag behind the rope times the tension",
        "N rad",
        0,
        1,
    )
    speed_noise: float = setting(0.001, "Noise of a robot's speed reading", "m/s", 0, 0.1)


@dataclass(frozen=True)
class LearnerSettings:
    """The constants of `paper` and `printed`, from section 5.1 and the authors' logs."""

    period: float = setting(2.0, "Time between decisions", "s", 0.05, 60)
    exploration: float = setting(0.2, "Probability of a random action, ε", "", 0, 1)
    learning_rate: float = setting(0.1, "α of eq. 4.5", "", 0, 1)
    forgetting_rate: float = setting(0.02, "γ of eq. 4.5", "", 0, 1)
    threshold: float = setting(0.5, "Minimum reward change for an update, τ", "", 0, 10)
    angle_gain: float = setting(0.01, "Ka of eq. 4.2", "m/s", 0, 1)
    speed_gain: float = setting(0.008, "Kv of eq. 4.2", "m/s", 0, 1)
    start_speed: float = setting(0.03, "Initial speed, and the minimum of `paper`", "m/s", 0, 1)
    slack_force: float = setting(0.021, "Tension below which F = 0 (10 counts)", "N", 0, 100)
    hold: float = setting(0.35, "Probability that `paper` keeps its speed when taut", "", 0, 1)
    frozen: bool = setting(False, "Keep the random initial weights, as a control")


@dataclass(frozen=True)
class SteppingSettings:
    """The gait of `stepping`, from section 5.2."""

    period: float = setting(3.0, "Length of a stride, ts", "s", 0.1, 60)
    duty: float = setting(0.5, "Fraction of a stride in which a robot pulls, pf", "", 0.01, 1)


@dataclass(frozen=True)
class BalanceSettings:
    """The constants of `balance`."""

    least_speed: float = setting(0.025, "First candidate of the speed search", "m/s", 0.001, 1)
    rung_ratio: float = setting(1.06, "Ratio of successive candidate speeds", "", 1.01, 2)
    rung_time: float = setting(0.8, "Time spent on each candidate speed", "s", 0.1, 10)
    listen_force: float = setting(0.25, "Search tension; too low to move the load", "N", 0.01, 100)
    stir_force: float = setting(0.06, "Tension change that shows load motion", "N", 0.001, 100)
    tow_force: float = setting(0.7, "Tension set-point while towing", "N", 0, 100)
    yielding: float = setting(0.1, "Relative speed reduction above `tow_force`", "per N", 0, 1)
    dither: float = setting(0.02, "Relative speed dither, to estimate the robot's side", "", 0, 0.5)
    dither_time: float = setting(2.0, "Duration of each dither step", "s", 0.1, 60)
    evidence: float = setting(
        0.01, "Rope rotation that saturates the side estimate", "rad", 1e-4, 1
    )
    steering: float = setting(0.6, "Relative speed change against load rotation", "per rad", 0, 10)
    most_steering: float = setting(0.08, "Limit of the relative steering change", "", 0, 1)


@dataclass(frozen=True)
class AntSettings:
    """The speed distribution of single ants, for figure 3."""

    mean: float = setting(0.007, "Mean of the normal speed of a single ant", "m/s", 1e-5, 1)
    sd: float = setting(0.0036, "Its standard deviation", "m/s", 1e-6, 1)
    top: float = setting(0.012, "The speed at which it is truncated", "m/s", 1e-5, 1)
    file: Path | None = setting(
        None,
        "A table of your ants, with the columns `speed (cm/s)` and `team_size`. The three values "
        "above are then fitted to its single ants, and its teams are drawn over the model",
    )


@dataclass(frozen=True)
class TowingConfig(Config):
    """A team pulls a bar along +x."""

    CONTROLLERS: ClassVar[Mapping[str, str]] = {
        "paper": "towing_ctrl.controllers.learner:PAPER_LAW",
        "printed": "towing_ctrl.controllers.learner:PRINTED_LAW",
        "stepping": "towing_ctrl.controllers.stepping:LAW",
        "balance": "towing_ctrl.controllers.balance:LAW",
    }
    IGNORED_KEYS: ClassVar[Mapping[str, tuple[str, ...]]] = {"gazebo": ("plant.motor_droop",)}

    controller: str = setting("paper", "The controller that each robot runs")
    duration: float = setting(100.0, "Length of a trial", "s", 0.1, 7200)
    max_speeds: tuple[float, ...] = setting(
        (0.04, 0.06, 0.09, 0.12), "Each robot's maximum speed", "m/s", 0.001, 1, (1, MAX_ROBOTS)
    )
    distance: float | None = setting(None, "End the trial at this x of the load", "m", 0.02, 1000)
    places: Literal["random", "listed"] = setting(
        "random", "The robots' order along the load: from the seed, or robot 1 on the left"
    )
    load_mass: float | None = setting(
        None, "Mass of the load; null is 0.5 kg, or 0.125 kg a robot beyond four", "kg", 0.01, 100
    )
    load_tag: int = setting(40, "The load's id in a camera file", "", 0, 10_000)
    robot_tags: tuple[int, ...] = setting(
        (30, 32, 3, 46), "The ids that robots may have in a camera file", "", 0, 10_000, (1, 64)
    )
    plant: PlantSettings = PlantSettings()
    learner: LearnerSettings = LearnerSettings()
    stepping: SteppingSettings = SteppingSettings()
    balance: BalanceSettings = BalanceSettings()
    ants: AntSettings = AntSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.load_tag in self.robot_tags:
            raise InputError(f"load_tag: {self.load_tag} is also one of robot_tags")

    @property
    def team_size(self) -> int:
        """The number of robots."""
        return len(self.max_speeds)
