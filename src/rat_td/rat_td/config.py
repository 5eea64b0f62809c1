"""The config keys of the rats experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from ethobot_core.config import Config
from ethobot_core.errors import InputError
from ethobot_core.settings import setting
from rat_td.robot_description import BODY_LENGTH

RATE_HZ = 20.0
DT = 1 / RATE_HZ
FOLD_COUNT = 4


@dataclass(frozen=True)
class KeypointSettings:
    """Keypoint names in tracking files. Several are averaged; with none, common names are tried."""

    head: tuple[str, ...] = setting((), "Keypoint names of the head or snout", length=(0, 8))
    centre: tuple[str, ...] = setting((), "Keypoint names of the body centre", length=(0, 8))
    tail: tuple[str, ...] = setting((), "Keypoint names of the tail base", length=(0, 8))
    neck: tuple[str, ...] = setting((), "Keypoint names of the neck (optional)", length=(0, 8))


@dataclass(frozen=True)
class TrackingSettings:
    """Preprocessing of tracking files."""

    animals: tuple[str, ...] = setting((), "The two animals, if a file has more", length=(0, 2))
    min_likelihood: float = setting(0.1, "Keypoints with a lower likelihood are dropped", "", 0, 1)
    max_gap: float = setting(0.25, "Longest gap that is interpolated linearly", "s", 0, 2)
    max_speed: float = setting(15.0, "Faster keypoint jumps are dropped", "body lengths/s", 1, 1000)


@dataclass(frozen=True)
class PaperSettings:
    """Hyperparameters of the `paper` controller, which the paper does not give."""

    iterations: int = setting(12_000, "Number of decisions in training", "", 100, 1_000_000)
    learning_rate: float = setting(0.05, "α of eq. 7", "", 0, 1)
    discount: float = setting(0.5, "γ of eq. 5", "", 0, 0.999)
    trace_decay: float = setting(0.5, "λ of eq. 6", "", 0, 1)
    off_diagonal: float = setting(0.125, "m of eq. 3", "", 0, 10)
    temperature: float = setting(0.2, "Softmax temperature of eq. 8; 0 is greedy", "", 0, 100)
    on_noise: bool = setting(False, "Use the values that were trained on noise, as a control")


@dataclass(frozen=True)
class ImitationSettings:
    """Hyperparameters of the `imitation` controller."""

    blind: bool = setting(False, "Hide the partner from the policy, as a control")
    rounds: int = setting(24, "Rounds of iterative scaling in training", "", 0, 1000)
    rehearsal: float = setting(3600.0, "Simulated time in each round", "s", 20, 14_400)


@dataclass(frozen=True)
class AvoidanceSettings:
    """Parameters of the collision avoidance, eqs. 10 and 11."""

    horizon: float = setting(0.25, "Time in which a robot must be able to stop, T", "s", 0.2, 5)
    deflection: float = setting(0.2, "Angle past parallel in a turn from a wall, δ", "rad", 0, 1)
    turn_rate: float = setting(1.5, "Turn rate away from an obstacle", "rad/s", 0.1, 5)
    touch_speed: float = setting(0.04, "Maximum speed at contact with the partner", "m/s", 0, 0.2)


@dataclass(frozen=True)
class TorsoSettings:
    """Parameters of the impedance controller of eq. 9, in the built-in plant."""

    stiffness: float = setting(0.3, "F_K of each joint", "N m/rad", 0.01, 1)
    damping: float = setting(0.008, "F_B of each joint", "N m s/rad", 0, 0.015)
    position_gain: float = setting(200.0, "K_p", "1/s²", 0, 1000)
    velocity_gain: float = setting(28.0, "K_d", "1/s", 1, 60)


@dataclass(frozen=True)
class RatsConfig(Config):
    """Two rats in a walled arena that is centred on the origin."""

    CONTROLLERS: ClassVar[Mapping[str, str]] = {
        "paper": "rat_td.controllers.laws:PAPER_LAW",
        "imitation": "rat_td.controllers.laws:IMITATION_LAW",
        "random": "rat_td.controllers.laws:RANDOM_LAW",
    }
    IGNORED_KEYS: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "gazebo": ("torso",),
        "hardware": ("torso",),
    }

    controller: str = setting("imitation", "The policy that each robot runs")
    duration: float = setting(120.0, "Length of a trial", "s", 0.1, 7200)
    model: Path | None = setting(None, "A `model.json`; null selects the shipped model")
    arena: tuple[float, float] | None = setting(
        None, "Length and width inside the walls; null matches the model's animals", "m", 0.55, 20
    )
    partner: Literal["auto", "robot", "replay", "live"] = setting(
        "auto",
        "Rat 2: a robot, an animal from `replay`, or your tracker on `/rat_2/pose`. `auto` is "
        "`replay` if that is set, and otherwise `robot`",
    )
    replay: Path | None = setting(None, "A tracking file whose second animal is replayed as rat 2")
    body_length: float = setting(
        BODY_LENGTH,
        "Scale of tracked animals, head to tail base; default: the robot's",
        "m",
        0.01,
        1,
    )
    fps: float = setting(30.0, "Frame rate of input files", "Hz", 5, 1000)
    fold: int = setting(
        1, "Training holds out every fourth recording, starting with this one", "", 1, FOLD_COUNT
    )
    keypoints: KeypointSettings = KeypointSettings()
    tracking: TrackingSettings = TrackingSettings()
    paper: PaperSettings = PaperSettings()
    imitation: ImitationSettings = ImitationSettings()
    avoidance: AvoidanceSettings = AvoidanceSettings()
    torso: TorsoSettings = TorsoSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.partner == "replay" and self.replay is None:
            raise InputError("partner: `replay` needs a tracking file; set replay=FILE")

    @property
    def partner_kind(self) -> str:
        """`partner`, with `auto` resolved."""
        if self.partner != "auto":
            return self.partner
        return "robot" if self.replay is None else "replay"

    @property
    def team_size(self) -> int:
        """The number of rats that are robots."""
        return 2 if self.partner_kind == "robot" else 1
