"""The tracker's config keys, and the setup that is loaded from them."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from ethobot_core.config import parse_section, read_section
from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError
from ethobot_core.io.serialization import to_builtins
from ethobot_core.settings import REQUIRED, setting
from tag_tracker.calibration import camera_model
from tag_tracker.calibration.camera_model import ARENA_FILE, CAMERA_FILE, Camera, CameraPose
from tag_tracker.detection.family import TAG_COUNT

_ROS_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")


@dataclass(frozen=True)
class Body:
    """A rigid body with a horizontal, upward-facing tag."""

    name: str = setting(REQUIRED, "The body's pose is published on /NAME/pose")
    id: int = setting(REQUIRED, "The tag's id", "", 0, TAG_COUNT - 1)
    size: float = setting(REQUIRED, "Edge length of the tag's black square", "m", 0.002, 2)
    height: float = setting(REQUIRED, "Height of the tag above the reference tags", "m", -5, 5)
    offset: tuple[float, float, float] = setting(
        (0.0, 0.0, 0.0), "The tag's x (m), y (m) and yaw (rad) in the body's frame", "", -6.3, 6.3
    )

    def __post_init__(self) -> None:
        if not _ROS_NAME.fullmatch(self.name):
            raise InputError(f"`{self.name}` is not a valid ROS name; expected one like robot_1")


@dataclass(frozen=True)
class TrackerSetup:
    """The calibration and the bodies. Without `camera` and `pose`, results are in pixels only."""

    camera: Camera | None = None
    pose: CameraPose | None = None
    bodies: Sequence[Body] = ()
    height: float = 0.0  # Of every tag, in m, if `bodies` is empty.

    def __post_init__(self) -> None:
        if self.pose is not None and self.camera is None:
            raise InputError("`arena` requires the `camera` calibration that it was made with")
        for first, second in itertools.combinations(self.bodies, 2):
            if first.id == second.id or first.name == second.name:
                shared = f"tag {first.id}" if first.id == second.id else "name"
                raise InputError(f"bodies: {first.name} and {second.name} have the same {shared}")
        max_height = max((body.height for body in self.bodies), default=self.height)
        if self.pose is not None and max_height >= (z := self.pose.position[2]):
            raise InputError(f"height: {max_height:g} m is not below the camera, at {z:.3g} m")

    def require_calibration(self) -> tuple[Camera, CameraPose]:
        """Return `camera` and `pose`, or raise `InputError` if either is missing."""
        if self.camera is None or self.pose is None:
            raise InputError("poses require both `camera` and `arena`; see `ethobot calibrate -h`")
        return self.camera, self.pose


@dataclass(frozen=True)
class TrackerConfig:
    """The config keys of `ethobot track` and of the ROS node."""

    camera: Path | None = setting(None, "A ROS or OpenCV calibration file")
    arena: Path | None = setting(None, "The camera's pose, from `ethobot calibrate arena`")
    bodies: tuple[Body, ...] = setting((), "Bodies by name, each with id, size, height and offset")
    height: float = setting(0.0, "Height of every tag, if `bodies` is empty", "m", -5, 5)
    fps: float | None = setting(None, "Frame rate of images; overrides a video's", "Hz", 1e-3, 1e4)
    duration: float | None = setting(None, "Maximum source duration to track", "s", 0.001, 1e9)
    topic: str | None = setting(None, "The image topic, if a bag has several")
    search: Literal["auto", "always"] = setting(
        "auto", "`always` searches every frame in full, as `auto` does for photographs"
    )
    max_wait: float = setting(0.1, "Backlog above which the node drops old frames", "s", 0, 60)

    def replace_calibration(self, camera: Path | None, arena: Path | None) -> Self:
        """Return a copy that uses these calibration files, where they are not None."""
        return dataclasses.replace(self, camera=camera or self.camera, arena=arena or self.arena)

    def load_setup(self) -> TrackerSetup:
        camera = camera_model.read_camera(self.camera) if self.camera else None
        pose = camera_model.read_camera_pose(self.arena) if self.arena else None
        return TrackerSetup(camera, pose, self.bodies, self.height)


def read_config(path: Path | None, assignments: Sequence[str] = ()) -> TrackerConfig:
    """Read a YAML file, and apply `KEY=VALUE` assignments to it."""
    return read_section(TrackerConfig, path, assignments)


def parse_bodies(content: Any) -> tuple[Body, ...]:
    """Parse a mapping of bodies by name, or a list of bodies that each have a `name`."""
    return parse_section(TrackerConfig, {"bodies": content}).bodies


def write_config(config: TrackerConfig, path: Path) -> None:
    """Write `config` as YAML, with its bodies as a mapping by name."""
    content = to_builtins(config)
    write_yaml(content | {"bodies": {body.pop("name"): body for body in content["bodies"]}}, path)


def write_setup(setup: TrackerSetup, directory: Path) -> Path:
    """Write tracker.yaml and its two calibration files, and return the path of tracker.yaml."""
    camera, pose = setup.require_calibration()
    directory.mkdir(parents=True, exist_ok=True)
    camera_model.write_camera(camera, directory / CAMERA_FILE)
    camera_model.write_camera_pose(pose, directory / ARENA_FILE)
    bodies = parse_bodies(to_builtins(setup.bodies))
    config = TrackerConfig(Path(CAMERA_FILE), Path(ARENA_FILE), bodies, setup.height)
    write_config(config, directory / "tracker.yaml")
    return directory / "tracker.yaml"
