"""The config keys of the cable experiment."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.config import Config
from ethobot_core.errors import InputError
from ethobot_core.settings import setting
from ethobot_core.types import Floats
from gfs_cable.scenario import Scenario, ScenarioSettings, sample_scenario

RATE_HZ = 100.0
MAX_ROBOTS = 1000
MAX_DELAY_FRAMES = 7

_DEFAULT_TEAM_SIZE = 5
_CONSTRAINT_KEYS = ("limits.length", "limits.speed", "limits.torque")
_MAX_ROBOT_SECONDS = 200_000
_MAX_PHASE_STEP_RAD = 0.5
"""The largest phase advance of the fastest oscillation in one integration step."""


@dataclass(frozen=True)
class PlantSettings:
    """The rig's physics. The defaults are a 12 V, 50:1 gearmotor, measured at the output shaft."""

    mass: float = setting(1.0, "Mass of the effector, m", "kg", 0.01, 1000)
    stiffness: float = setting(200.0, "Spring constant of a cable, k", "N/m", 1, 1e5)
    rest_length: float = setting(1.0, "Unstretched length of a cable, l0", "m", 0.01, 100)
    pretension: float = setting(5.0, "Mean initial cable tension", "N", 0.01, 1000)
    spool_radius: float = setting(0.02, "Radius of a spool", "m", 0.001, 1)
    inertia: float = setting(0.002, "Inertia of motor and spool, J", "kg m²", 1e-6, 10)
    friction: float = setting(0.0036, "Viscous friction of a motor, b", "N m s/rad", 0, 10)
    resistance: float = setting(2.18, "Winding resistance, R", "Ω", 0.01, 1000)
    inductance: float = setting(0.002, "Winding inductance, L", "H", 1e-6, 1)
    torque_constant: float = setting(0.375, "Motor torque constant, K_T", "N m/A", 0.001, 100)
    back_emf: float = setting(0.552, "Back-EMF constant, K_e", "V s/rad", 0.001, 100)
    step: float = setting(0.0005, "Maximum integration step", "s", 1e-5, 0.01)

    def compute_max_frequency(self, team_size: int) -> float:
        """Return an upper bound on the natural frequencies of effector and spools, in rad/s."""
        inverse_mass = team_size / self.mass + self.spool_radius**2 / self.inertia
        return math.sqrt(self.stiffness * inverse_mass)


@dataclass(frozen=True)
class LimitSettings:
    """The paper's three constraints, which end a simulated trial, and the guard's limits."""

    length: float = setting(2.0, "Maximum cable length, including the wound part", "m", 0.01, 200)
    speed: float = setting(20.42, "Maximum motor speed; the default is 195 rpm", "rad/s", 0.1, 1e4)
    torque: float = setting(1.6, "Maximum motor torque, K_T I", "N m", 0.001, 1e4)
    voltage: float = setting(10.0, "Voltage to which the guard clamps each winch", "V", 0.1, 100)
    tension: float = setting(80.0, "Tension above which the guard stops all winches", "N", 0.1, 1e5)


@dataclass(frozen=True)
class SensorSettings:
    """The camera model through which the `fast` back end measures the effector's pose."""

    noise: float = setting(0.0, "Standard deviation of each coordinate", "m", 0, 0.1)
    rate: float = setting(RATE_HZ, "Frame rate", "Hz", 10, RATE_HZ)
    delay: int = setting(0, "Latency of a frame", "frames", 0, MAX_DELAY_FRAMES)


@dataclass(frozen=True)
class CircleSettings:
    """A target that moves on a circle, as in the paper's figure 9."""

    radius: float = setting(0.0, "Radius of the target's circle; 0 is a fixed target", "m", 0, 50)
    period: float = setting(10.0, "Duration of one revolution", "s", 0.1, 7200)

    def compute_path(self, center: ArrayLike, time: ArrayLike) -> Floats:
        """Return the target's position in m at each `time` in s, with (x, y) on the last axis."""
        if not self.radius:
            return np.full((*np.shape(time), 2), center, dtype=np.float64)
        angle = 2 * math.pi / self.period * np.asarray(time)
        return np.asarray(center + self.radius * np.stack([np.cos(angle), np.sin(angle)], axis=-1))


@dataclass(frozen=True)
class FailureSettings:
    """A robot that fails during the trial, on the `fast` back end."""

    robot: int | None = setting(None, "Number of the robot that fails", "", 1, MAX_ROBOTS)
    time: float = setting(5.0, "Time of the failure", "s", 0, 7200)
    kind: Literal["cut", "unpowered"] = setting("cut", "Its cable is cut, or its motor gets 0 V")


@dataclass(frozen=True)
class JoinSettings:
    """A robot that joins during the trial, on the `fast` back end."""

    robot: int | None = setting(None, "Number of the robot that starts detached", "", 1, MAX_ROBOTS)
    time: float = setting(5.0, "Time at which its cable is attached, at zero tension", "s", 0, 7200)


@dataclass(frozen=True)
class PdSettings:
    """The gains of `pd`. The defaults come from `benchmarks/cable_tuning.py`."""

    distance_gain: float = setting(14.9, "Gain on the distance error", "V/m", 0, 1e4)
    speed_gain: float = setting(23.3, "Gain on the speed toward the robot", "V s/m", -1e3, 1e3)
    bias: float = setting(0.003, "Voltage at the target, which keeps cables taut", "V", -10, 10)


@dataclass(frozen=True)
class TrainingSettings:
    preset: Literal["robust", "paper"] = setting(
        "robust",
        "`robust` refines a designed rule base on mixed teams and faults; `paper` starts from "
        "random ones, on symmetric teams of 5, with MATLAB's default operators",
    )
    population: int | None = setting(None, "Population size; null uses the preset's", "", 4, 10_000)
    generations: int | None = setting(None, "Generations; null uses the preset's", "", 1, 100_000)
    scenarios: int | None = setting(
        None, "Scenarios per generation; null uses the preset's", "", 1, 10_000
    )
    defuzzifier: Literal["mom", "centroid"] = setting("mom", "Mean of maximum, or centroid")


@dataclass(frozen=True)
class CableConfig(Config):
    """Fixed robots winch an effector to a target."""

    CONTROLLERS: ClassVar[Mapping[str, str]] = {
        "fuzzy": "gfs_cable.controllers.fuzzy:LAW",
        "pd": "gfs_cable.controllers.pd:LAW",
    }
    IGNORED_KEYS: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "gazebo": ("sensor", *_CONSTRAINT_KEYS, "plant.inductance", "plant.rest_length"),
        "hardware": ("sensor", *_CONSTRAINT_KEYS),
    }

    controller: str = setting("fuzzy", "The controller that each robot runs")
    duration: float = setting(20.0, "Duration of a trial", "s", 0.1, 7200)
    model: Path | None = setting(None, "A model.json or .fis for `fuzzy`; null is the shipped one")
    robots: int | None = setting(None, "Team size; null is 5, or one per anchor", "", 3, MAX_ROBOTS)
    topology: Literal["symmetric", "asymmetric"] = setting(
        "symmetric", "A regular polygon, or one jittered by the seed. `anchors` overrides it"
    )
    radius: float = setting(0.5, "Circumradius of the anchor polygon", "m", 0.05, 50)
    anchors: tuple[tuple[float, float], ...] | None = setting(
        None, "Each robot's [x, y]", "m", -100, 100, (1, MAX_ROBOTS)
    )
    target: tuple[float, float] | None = setting(
        None, "[x, y], or the centre of `circle`; null draws it from the seed", "m", -100, 100
    )
    reach: tuple[float, float] = setting(
        (0.0, 0.8), "Range of a random target, from the centroid (0) to the hull (1)", "", 0, 0.999
    )
    surge: float | None = setting(
        7.5,
        "Maximum difference between the voltage of `fuzzy` or `pd` and the motor's estimated back "
        "EMF; null disables the limit, as in the paper",
        "V",
        0.1,
        200,
    )
    circle: CircleSettings = CircleSettings()
    failure: FailureSettings = FailureSettings()
    join: JoinSettings = JoinSettings()
    sensor: SensorSettings = SensorSettings()
    plant: PlantSettings = PlantSettings()
    limits: LimitSettings = LimitSettings()
    pd: PdSettings = PdSettings()
    training: TrainingSettings = TrainingSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_team()
        self._check_simulation_limits()
        if self.reach[0] > self.reach[1]:
            raise InputError(f"reach: expected [minimum, maximum], got {list(self.reach)}")
        # A random target in a generated polygon is always valid. Any other geometry is checked.
        has_events = self.failure.robot or self.join.robot
        if self.anchors or self.target or self.circle.radius or has_events:
            self.make_scenario()

    @property
    def team_size(self) -> int:
        return len(self.anchors) if self.anchors else self.robots or _DEFAULT_TEAM_SIZE

    def make_scenario(self, rng: np.random.Generator | None = None) -> Scenario:
        """Return the trial's geometry, drawn from `rng` or, by default, from `seed`."""
        settings = ScenarioSettings(
            seed=self.seed,
            team_size=self.team_size,
            anchors=self.anchors,
            is_asymmetric=self.topology == "asymmetric",
            radius=self.radius,
            target=self.target,
            reach=self.reach,
            circle_radius=self.circle.radius,
            failing_robot=self.failure.robot,
            joining_robot=self.join.robot,
            pretension=self.plant.pretension,
        )
        return sample_scenario(settings, rng or np.random.default_rng(self.seed))

    def _check_team(self) -> None:
        if self.robots not in (None, self.team_size):
            raise InputError(f"robots={self.robots}, but `anchors` lists {self.team_size}")
        for key, event in (("failure", self.failure), ("join", self.join)):
            if event.robot is None:
                continue
            if event.robot > self.team_size:
                raise InputError(f"{key}.robot={event.robot} exceeds team size {self.team_size}")
            if event.time >= self.duration:
                raise InputError(f"{key}.time={event.time:g} must be < duration={self.duration:g}")
            if not self.is_builtin_backend:
                raise InputError(f"{key}.robot requires backend=fast, got {self.backend}")

    def _check_simulation_limits(self) -> None:
        if self.team_size * self.duration > _MAX_ROBOT_SECONDS:
            raise InputError(
                f"duration={self.duration:g} s exceeds the limit for {self.team_size} robots, "
                f"{_MAX_ROBOT_SECONDS // self.team_size} s"
            )
        max_step = _MAX_PHASE_STEP_RAD / self.plant.compute_max_frequency(self.team_size)
        if self.plant.step > max_step:
            raise InputError(
                f"plant.step={self.plant.step:g} s is too long for this plant.stiffness and "
                f"plant.mass; the maximum is {0.99 * max_step:.3g} s"
            )
