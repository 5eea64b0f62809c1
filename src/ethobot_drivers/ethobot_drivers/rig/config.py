"""The schema of the rig file, which assigns devices and the user's own topics to channels."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ethobot_core.config import read_section
from ethobot_core.errors import InputError
from ethobot_core.settings import REQUIRED, Unparsed, setting
from ethobot_core.transforms import MAP_FRAME, TF_TOPIC, normalize_frame_name
from ethobot_drivers.serial.protocol import ADC_MAX, MAX_PULSE_US, MIN_PULSE_US, SERVO_COUNT

Pin = Literal["A0", "A1", "A2", "A3", "A4", "A5", "A6", "A7"]
Sign = Literal[1, -1]
_TOPIC_NAME = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class AnalogInput:
    """A sensor on an analogue pin."""

    kind: Literal["force", "angle", "range", "floor"] = setting(REQUIRED, "sensor type")
    pin: Pin = setting(REQUIRED, "analogue pin")
    limit: float | None = setting(None, "force sensor: tension that stops a trial", "N", 0.01, 1e4)
    travel: float = setting(
        4.712, "angle sensor: rotation from 0 V to 5 V; negative reverses it", "rad", -100, 100
    )
    points: tuple[tuple[float, float], ...] = setting(
        (), "range or floor sensor: [counts, value] pairs", "", 0, ADC_MAX, (0, 100)
    )

    def __post_init__(self) -> None:
        if self.limit is not None and self.kind != "force":
            raise InputError(f"`limit` applies only to kind force, not {self.kind}")
        if self.travel == 0:
            raise InputError("`travel` must not be 0")
        if self.kind in ("range", "floor"):
            values = [value for _, value in sorted(self.points)]
            is_monotonic = values in (sorted(set(values)), sorted(set(values), reverse=True))
            if len(dict(self.points)) < max(2, len(self.points)) or not is_monotonic:
                raise InputError(
                    "`points` needs two or more [counts, value] pairs with distinct counts and "
                    f"strictly monotonic values; got {self.points}"
                )

    @property
    def pin_index(self) -> int:
        """The index into `Sample.analog`."""
        return int(self.pin[1:])


@dataclass(frozen=True, kw_only=True)
class Wheels:
    """A differential drive: motor 0 on the left and motor 1 on the right."""

    radius: float = setting(REQUIRED, "wheel radius", "m", 0.002, 1)
    track: float = setting(REQUIRED, "distance between the wheels", "m", 0.01, 2)
    counts_per_turn: float = setting(REQUIRED, "encoder A edges per wheel revolution", "", 10, 1e5)
    top_speed: float = setting(REQUIRED, "no-load speed at full duty", "m/s", 0.01, 5)
    motor_signs: tuple[Sign, Sign] = setting((1, 1), "-1 reverses a motor")
    encoder_signs: tuple[Sign, Sign] = setting((1, 1), "-1 reverses an encoder")


@dataclass(frozen=True, kw_only=True)
class Winch:
    """A winch on motor 0, commanded in volts."""

    supply: float = setting(REQUIRED, "motor supply voltage", "V", 1, 60)
    sign: Sign = setting(1, "-1 if a positive voltage unwinds the cable")


@dataclass(frozen=True, kw_only=True)
class Servo:
    """A joint driven by an RC servo."""

    output: int = setting(REQUIRED, "index of the board's servo output", "", 0, SERVO_COUNT - 1)
    centre: float = setting(1500.0, "pulse width at 0 rad", "µs", MIN_PULSE_US, MAX_PULSE_US)
    gain: float = setting(600.0, "pulse width per rad; negative reverses it", "µs", -3000, 3000)

    def compute_pulse_us(self, angle: float) -> float:
        """Return the pulse width for `angle` in rad."""
        return self.centre + self.gain * angle


@dataclass(frozen=True, kw_only=True)
class Board:
    """An Arduino that runs ethobot's firmware."""

    port: Path = setting(REQUIRED, "serial port, preferably under /dev/serial/by-id")
    inputs: dict[str, AnalogInput] = setting({}, "sensors by TOPIC or TOPIC.VALUE")
    wheels: Wheels | None = setting(None, "differential drive")
    winch: Winch | None = setting(None, "winch")
    servos: dict[str, Servo] = setting({}, "servos by joint name")

    def __post_init__(self) -> None:
        if self.wheels and self.winch:
            raise InputError("`wheels` and `winch` both use motor 0; set only one")
        _check_unique("pin", self.inputs)
        _check_unique("output", self.servos)


@dataclass(frozen=True, kw_only=True)
class Base:
    """A third-party ROS 2 mobile base that accepts `cmd_vel`. The user starts its driver."""

    command: str = setting(REQUIRED, "velocity command topic")
    stamped: bool = setting(REQUIRED, "true if `command` is a TwistStamped, false if a Twist")
    timeout: float = setting(0.5, "its own command timeout, which doctor verifies", "s", 0.01, 0.5)
    odometry: str | None = setting(None, "nav_msgs/Odometry topic")
    watchdog: bool = setting(False, "true if base_node runs on the base's own computer")
    radius: float | None = setting(None, "radius of its outline, for the guard", "m", 0.01, 2)

    def __post_init__(self) -> None:
        _check_topic_name(self.command)
        _check_topic_name(self.odometry)


@dataclass(frozen=True, kw_only=True)
class Source:
    """The user's own topic or TF frame that supplies a channel."""

    topic: str | None = setting(None, "a topic of any installed type; by default, the channel's")
    frame: str | None = setting(None, "pose: the body's frame on /tf, in place of `topic`")
    offset: tuple[float, float, float] = setting(
        (0.0, 0.0, 0.0),
        "pose: tracked x (m), y (m) and yaw (rad) in the body's frame",
        "",
        -6.3,
        6.3,
    )
    fields: tuple[str, ...] = setting((), "the message field of each value, such as wrench.force.z")
    scale: float = setting(1.0, "factor from the fields to SI units", "", -1e9, 1e9)
    limit: float | None = setting(None, "force: tension that stops a trial", "N", 0.01, 1e4)

    def __post_init__(self) -> None:
        _check_topic_name(self.topic)
        if self.topic == TF_TOPIC or (self.topic and self.frame):
            raise InputError("give either `topic`, or `frame` alone for a pose on /tf")
        if self.scale == 0:
            raise InputError("`scale` must not be 0")
        object.__setattr__(self, "frame", normalize_frame_name(self.frame or "") or None)


@dataclass(frozen=True, kw_only=True)
class CaptureSettings:
    """A camera's device and image topic."""

    device: Path | None = setting(REQUIRED, "video device, or null for an external ROS driver")
    fps: float = setting(30.0, "requested frame rate", "Hz", 10, 240)
    topic: str = setting("/camera/image_raw", "image topic")
    focus: int | None = setting(None, "focus in the camera's units; null holds it", "", 0, 65535)
    exposure: float | None = setting(None, "exposure time; null holds it", "s", 1e-4, 0.1)


@dataclass(frozen=True, kw_only=True)
class CameraSettings(CaptureSettings):
    """The overhead camera."""

    calibration: Path = setting(REQUIRED, "output file of `ethobot calibrate camera`")
    pose: Path = setting(REQUIRED, "output file of `ethobot calibrate arena`")


@dataclass(frozen=True, kw_only=True)
class Rig:
    """The hardware of one experiment."""

    experiment: str = setting(REQUIRED, "experiment name")
    arena: tuple[tuple[float, float, float, float], ...] = setting(
        (), "rectangles [x_min, x_max, y_min, y_max] that no body may leave", "m", -1000, 1000
    )
    frame: str = setting(MAP_FRAME, "the TF frame that the user's own poses are transformed to")
    camera: CameraSettings | None = setting(None, "null if an external tracker publishes the poses")
    bodies: dict[str, Unparsed] = setting({}, "tag id, size, height and offset by body name")
    calibration: Path | None = setting(None, "output file of `ethobot calibrate force`")
    boards: dict[str, Board] = setting({}, "boards by robot name")
    bases: dict[str, Base] = setting({}, "third-party mobile bases by robot name")
    sources: dict[str, Source] = setting({}, "the user's own topics by channel, such as load/pose")
    remote: tuple[str, ...] = setting((), "robots whose nodes run on their own computer")

    def __post_init__(self) -> None:
        object.__setattr__(self, "remote", tuple(robot.casefold() for robot in self.remote))
        object.__setattr__(self, "frame", normalize_frame_name(self.frame))
        sources = {name.lstrip("/"): source for name, source in self.sources.items()}
        if len(sources) < len(self.sources):
            raise InputError("sources: a channel is given both with and without its leading slash")
        object.__setattr__(self, "sources", sources)
        for x_min, x_max, y_min, y_max in self.arena:
            if x_min >= x_max or y_min >= y_max:
                raise InputError(
                    f"arena: rectangle {[x_min, x_max, y_min, y_max]} is empty; "
                    "expected [x_min, x_max, y_min, y_max]"
                )
        for robot in self.remote:
            if robot not in self.boards and robot not in self.bases:
                raise InputError(f"remote: `{robot}` is neither under `boards` nor under `bases`")
            if robot in self.bases and self.bases[robot].watchdog:
                raise InputError(f"bases.{robot}: omit `watchdog`; `remote` runs its base_node")
        local = {name: board for name, board in self.boards.items() if name not in self.remote}
        _check_unique("port", local)
        _check_unique("command", self.bases)
        _check_unique("odometry", self.bases)
        poses = {name: source for name, source in sources.items() if name.endswith("/pose")}
        _check_unique("topic", poses)
        _check_unique("frame", poses)


def read_rig(path: Path | None) -> Rig:
    """Read and validate a rig file. Raise `InputError` if `path` is None or the file is invalid."""
    if path is None:
        raise InputError("hardware needs a rig file: give --rig FILE, or rig:=FILE to ros2 launch")
    return read_section(Rig, path)


def _check_topic_name(topic: str | None) -> None:
    if topic is not None and not _TOPIC_NAME.fullmatch(topic):
        raise InputError(f"`{topic}` is not an absolute topic name, such as /base/cmd_vel")


def _check_unique(field: str, sections: dict[str, Any]) -> None:
    names_by_value: dict[Any, str] = {}
    for name, section in sections.items():
        value = getattr(section, field)
        if value is not None and (other_name := names_by_value.setdefault(value, name)) != name:
            raise InputError(f"{other_name} and {name} have the same {field}, {value}")
