"""The config keys that all experiments share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from ethobot_core.errors import InputError
from ethobot_core.settings import setting

EXTERNAL = "external"
MAX_TRIALS = 100_000


@dataclass(frozen=True)
class StudySettings:
    """The keys of `ethobot study`."""

    design: Literal["auto", "paper", "custom"] = setting(
        "auto",
        "`paper` runs the paper's conditions and `custom` this config. `auto` is `custom` when "
        "you vary a key or set one that the paper's conditions set",
    )
    trials: int | None = setting(
        None, "Trials per condition (`--trials`); null: the experiment's default", "", 1, MAX_TRIALS
    )
    vary: tuple[str, ...] = setting((), "Keys to vary, as KEY=A,B (`--vary`)", length=(0, 8))


@dataclass(frozen=True)
class Config:
    """The base of an experiment's config.

    A subclass lists its built-in controllers in `CONTROLLERS`, declares its keys with `setting`
    and validates combinations of keys in `__post_init__`.
    """

    CONTROLLERS: ClassVar[Collection[str]] = ()
    """The names, or a mapping from each name to the `MODULE:NAME` of its `ControlLaw`."""
    IGNORED_KEYS: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """By back end, the experiment's keys or sections that have no effect, and so are refused."""

    controller: str = setting("", "The controller")
    robot_controllers: dict[str, Any] = setting(
        {}, "Other controllers for single robots, by number from 1, such as `{2: external}`"
    )
    duration: float = setting(60.0, "Length of a trial", "s", 0.1, 7200)
    seed: int = setting(0, "Seed of the trial, or of a study's first trial", "", 0, 2**32 - 1)
    params: dict[str, Any] = setting({}, "Parameters of a `FILE.py:NAME` controller")
    backend: Literal["fast", "gazebo", "hardware"] = setting("fast", "Simulator or real robots")
    rig: Path | None = setting(None, "The rig file of the `hardware` back end")
    camera: bool = setting(False, "In Gazebo, take poses from a rendered camera and the tracker")
    gui: bool = setting(False, "Open Gazebo's window")
    rviz: bool = setting(False, "Publish markers of the arena, robots and ropes, and open RViz")
    real_time: bool = setting(False, "Synchronize a simulated run with the wall clock")
    domain: int | None = setting(None, "ROS domain ID; null selects an unused one", "", 1, 101)
    timeout: float = setting(
        30.0, "Wall-clock timeout for messages; doubled while nodes connect", "s", 1, 86_400
    )
    study: StudySettings = StudySettings()

    def __post_init__(self) -> None:
        controller = self._parse_controller("controller", self.controller)
        object.__setattr__(self, "controller", controller)
        controllers = {
            self._parse_robot_number(key): self._parse_controller(f"robot_controllers.{key}", name)
            for key, name in self.robot_controllers.items()
            if name is not None
        }
        object.__setattr__(self, "robot_controllers", controllers)

    @property
    def team_size(self) -> int:
        """The number of robots."""
        return 1

    def get_robot_controller(self, robot: int) -> str:
        """Return the controller of robot number `robot`, counted from 1."""
        return str(self.robot_controllers.get(str(robot), self.controller))

    @property
    def controllers_by_key(self) -> dict[str, str]:
        """The values of `controller` and of each `robot_controllers.N`, by dotted key."""
        others = {f"robot_controllers.{key}": name for key, name in self.robot_controllers.items()}
        return {"controller": self.controller, **others}

    @property
    def has_external_controller(self) -> bool:
        """Whether a robot's controller is the user's own ROS node."""
        return EXTERNAL in map(self.get_robot_controller, range(1, self.team_size + 1))

    @property
    def has_user_controller(self) -> bool:
        """Whether a robot's controller is the user's own file."""
        return any(map(get_controller_file, self.controllers_by_key.values()))

    @property
    def needs_ros(self) -> bool:
        """Whether a trial can run only on the ROS graph."""
        return not self.is_builtin_backend or self.has_external_controller

    @property
    def is_builtin_backend(self) -> bool:
        """Whether the experiment's own simulator is the back end."""
        return self.backend == "fast"

    @property
    def is_hardware_backend(self) -> bool:
        """Whether the run drives real robots."""
        return self.backend == "hardware"

    @property
    def controller_file(self) -> Path | None:
        """The file of a `FILE.py:NAME` or `FILE.onnx` controller."""
        return get_controller_file(self.controller)

    def _parse_controller(self, key: str, value: Any) -> str:
        controller, choices = str(value), (*self.CONTROLLERS, EXTERNAL)
        if get_controller_file(controller):
            return controller
        if controller.casefold() not in choices:
            raise InputError(
                f"{key}: `{controller}` is not valid; "
                f"expected one of {', '.join(choices)}, FILE.onnx, or FILE.py:NAME"
            )
        return controller.casefold()

    def _parse_robot_number(self, value: Any) -> str:
        if not isinstance(self.CONTROLLERS, Mapping):
            raise InputError("robot_controllers: this experiment supports only `controller`")
        if str(value) not in map(str, range(1, self.team_size + 1)):
            raise InputError(
                f"robot_controllers: `{value}` is not a robot; "
                f"expected a whole number from 1 to {self.team_size}"
            )
        return str(value)


def is_policy_file(controller: str) -> bool:
    """Return whether `controller` is a trained policy, `FILE.onnx`."""
    return controller.casefold().endswith(".onnx")


def needs_direct_node(controller: str) -> bool:
    """Return whether `controller` maps sensor topics to requests without the experiment's nodes."""
    return controller == EXTERNAL or is_policy_file(controller)


def get_controller_file(controller: str) -> Path | None:
    """Return the file of a `FILE.py:NAME` or `FILE.onnx` controller, or None for any other."""
    if is_policy_file(controller):
        return Path(controller)
    file, _, name = controller.rpartition(":")
    return Path(file) if file.endswith(".py") and name else None


AnyConfig = TypeVar("AnyConfig", bound=Config)
