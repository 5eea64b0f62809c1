"""Binding of a rig's devices to an experiment's channels, with validation."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ethobot_core.errors import InputError
from ethobot_core.graph import Channel, Command, Graph
from ethobot_core.graph.scene import Limit
from ethobot_core.graph.standard_channels import make_cmd_vel_channel, make_odom_channel
from ethobot_core.messages import ODOMETRY, POSE, TWIST, numbers
from ethobot_drivers.calibration.curves import Calibration, SensorLookupTable
from ethobot_drivers.rig.config import Base, Board, Rig, Servo, Source
from ethobot_drivers.rig.sources import SourceBinding, make_tension_limit, match_sources
from ethobot_drivers.serial import protocol
from ethobot_drivers.serial.protocol import MAX_PULSE_US, MIN_PULSE_US

_MIN_SAMPLE_RATE_HZ = 50.0
"""Puts several samples within the guard's timeout, so that one lost sample does not end a trial."""
_RAW_CODEC = numbers(
    *(f"A{pin}" for pin in range(protocol.ANALOG_INPUT_COUNT)),
    *(f"encoder_{motor}" for motor in range(protocol.MOTOR_COUNT)),
)


class SensorBinding(NamedTuple):
    """The analogue input that supplies one value of a channel."""

    name: str
    pin: int
    lookup_table: SensorLookupTable


@dataclass(frozen=True)
class BoardBinding:
    """The configuration of one board's driver node."""

    robot: str
    board: Board
    control_rate_hz: float
    sensor_channels: dict[Channel, tuple[SensorBinding, ...]]
    odometry: Channel | None
    motor_command: Channel | None
    """A twist for wheels, or a voltage for a winch."""
    servo_command: Channel | None
    servos: tuple[Servo, ...]
    limits: tuple[Limit, ...]

    @property
    def samples_per_step(self) -> int:
        return math.ceil(_MIN_SAMPLE_RATE_HZ / self.control_rate_hz)

    @property
    def sample_rate_hz(self) -> float:
        return self.samples_per_step * self.control_rate_hz

    @property
    def servo_feedback(self) -> list[SensorBinding | None]:
        """For each servo, the sensor that measures a value with its joint's name, if any."""
        sensors_by_name = {
            name: sensor
            for channel, sensors in self.sensor_channels.items()
            for name, sensor in zip(channel.codec.names, sensors, strict=True)
        }
        joints = self.servo_command.codec.names if self.servo_command else ()
        return [sensors_by_name.get(joint) for joint in joints]

    @property
    def raw_channel(self) -> Channel:
        """The channel of unconverted ADC and encoder counts."""
        return Channel(f"/{self.robot}/board", _RAW_CODEC)

    @property
    def outputs(self) -> tuple[Channel, ...]:
        return (*self.sensor_channels, *filter(None, [self.odometry]), self.raw_channel)


@dataclass(frozen=True)
class BaseBinding:
    """The configuration of the relay node for one third-party mobile base."""

    robot: str
    base: Base
    motor_command: Channel
    odometry: Channel | None
    is_monitor: bool = False
    """Whether the relay runs on the base's computer, and this node only monitors it."""

    @property
    def outputs(self) -> tuple[Channel, ...]:
        return (self.odometry,) if self.odometry else ()


DriverBinding = BoardBinding | BaseBinding | SourceBinding


def get_robot_names(graph: Graph) -> list[str]:
    """Return the namespaces of the graph's command topics, in order."""
    return list(dict.fromkeys(_get_namespace(command.channel) for command in graph.commands))


def bind_rig(
    rig: Rig, graph: Graph, calibration: Calibration, robots: Sequence[str] = ()
) -> list[DriverBinding]:
    """Bind the devices of `robots` to the graph's channels; by default, for the main run.

    Other robots in `rig` are ignored. Raise `InputError` if a channel has no device.
    """
    sources = match_sources(rig, graph)
    bindings: list[DriverBinding] = []
    for robot in robots or get_robot_names(graph):
        bindings += _bind_robot(robot, rig, graph, calibration, sources, is_main_run=not robots)
    all_robots = get_robot_names(graph)
    shared = {
        channel: source
        for channel, source in sources.items()
        if channel.codec == POSE or _get_namespace(channel) not in all_robots
    }
    if shared and not robots:
        bindings.append(SourceBinding("", shared, rig.frame))
    return bindings


def make_base_binding(robot: str, base: Base) -> BaseBinding:
    """Bind a base to the standard channels of `robot`, for its own computer."""
    base = dataclasses.replace(base, watchdog=True)
    odometry = make_odom_channel(robot) if base.odometry else None
    return BaseBinding(robot, base, make_cmd_vel_channel(robot), odometry)


def _bind_robot(
    robot: str,
    rig: Rig,
    graph: Graph,
    calibration: Calibration,
    sources: dict[Channel, Source],
    *,
    is_main_run: bool,
) -> list[DriverBinding]:
    if robot not in rig.boards and robot not in rig.bases:
        rig_robots = ", ".join([*rig.boards, *rig.bases]) or "none"
        raise InputError(
            f"the config needs {robot}, but the rig's robots are {rig_robots}; "
            "add it under `boards` or `bases`, or configure fewer robots"
        )
    commands = [command for command in graph.commands if _get_namespace(command.channel) == robot]
    outputs = [
        channel
        for channel in graph.plant.outputs
        if _get_namespace(channel) == robot and channel.codec != POSE
    ]
    bindings: list[DriverBinding] = []
    if base := rig.bases.get(robot):
        base = dataclasses.replace(base, watchdog=base.watchdog or robot in rig.remote)
        is_monitor = is_main_run and base.watchdog
        bindings.append(binding := _bind_base(robot, base, commands, outputs, graph, is_monitor))
        commands = [command for command in commands if command.channel != binding.motor_command]
    if board := rig.boards.get(robot):
        bindings.append(_bind_board(robot, board, commands, outputs, graph, calibration))
    elif commands:
        raise InputError(f"boards.{robot} is required for {commands[0].channel.topic}")
    supplied = {channel for binding in bindings for channel in binding.outputs}
    for channel in outputs:
        name = channel.topic.removeprefix(f"/{robot}/")
        if channel in supplied and channel in sources:
            raise InputError(f"sources.{robot}/{name}: its board or base supplies this channel too")
        # A robot without a board gets its other sensors from the user's nodes, on their own topics.
        is_missing = channel in graph.required_sensors and channel not in {*supplied, *sources}
        if is_missing and board and channel.codec != ODOMETRY:
            raise InputError(
                f"boards.{robot}.inputs.{name} is required for {channel.topic}, "
                f"unless it is listed as sources.{robot}/{name}"
            )
    if own_sources := {channel: sources[channel] for channel in outputs if channel in sources}:
        bindings.append(SourceBinding(robot, own_sources, rig.frame))
    return bindings


def _bind_base(
    robot: str,
    base: Base,
    commands: list[Command],
    outputs: list[Channel],
    graph: Graph,
    is_monitor: bool,
) -> BaseBinding:
    twists = [command.channel for command in commands if command.channel.codec == TWIST]
    if not twists:
        raise InputError(f"bases.{robot}: this experiment has no velocity command for {robot}")
    own_odometry = {make_odom_channel(robot).topic}
    if conflicts := {base.command, base.odometry} & (graph.channels.keys() - own_odometry):
        raise InputError(
            f"bases.{robot}: {conflicts.pop()} is one of ethobot's own topics; "
            "start the base's driver in another namespace"
        )
    odometry = _find_odometry(outputs) if base.odometry else None
    return BaseBinding(robot, base, twists[0], odometry, is_monitor)


def _bind_board(
    robot: str,
    board: Board,
    commands: list[Command],
    outputs: list[Channel],
    graph: Graph,
    calibration: Calibration,
) -> BoardBinding:
    section, motor_command, servo_command = f"boards.{robot}", None, None
    servos: tuple[Servo, ...] = ()
    for command in commands:
        if command.hold_on_stop:
            servo_command, servos = command.channel, _bind_servos(section, board, command)
            continue
        motor_command = command.channel
        actuator = "wheels" if motor_command.codec == TWIST else "winch"
        if getattr(board, actuator) is None:
            raise InputError(f"{section}.{actuator} is required for {motor_command.topic}")
    sensors, limits = _bind_sensors(robot, board, outputs, calibration)
    odometry = _find_odometry(outputs) if board.wheels and motor_command else None
    controller_inputs = {channel for spec in graph.controllers for channel in spec.inputs}
    is_in_control_loop = not controller_inputs.isdisjoint([*sensors, odometry])
    rate_hz = graph.rate_hz if is_in_control_loop else _MIN_SAMPLE_RATE_HZ
    return BoardBinding(
        robot, board, rate_hz, sensors, odometry, motor_command, servo_command, servos, limits
    )


def _bind_sensors(
    robot: str, board: Board, outputs: list[Channel], calibration: Calibration
) -> tuple[dict[Channel, tuple[SensorBinding, ...]], tuple[Limit, ...]]:
    section, unbound_inputs = f"boards.{robot}.inputs", dict(board.inputs)
    sensor_channels, limits, valid_keys = {}, [], list[str]()
    for channel in outputs:
        if channel.codec == ODOMETRY:
            continue
        topic, names = channel.topic.removeprefix(f"/{robot}/"), channel.codec.names
        keys = [f"{topic}.{name}".casefold() for name in names] if len(names) > 1 else [topic]
        valid_keys += keys
        if unbound_inputs.keys().isdisjoint(keys):
            continue
        if missing_keys := [key for key in keys if key not in unbound_inputs]:
            raise InputError(f"{section}.{missing_keys[0]} is required for {channel.topic}")
        sensors = []
        for key, value_name in zip(keys, names, strict=True):
            name, sensor = f"{robot}/{key}", unbound_inputs.pop(key)
            lookup_table = SensorLookupTable(name, sensor, calibration)
            sensors.append(SensorBinding(name, sensor.pin_index, lookup_table))
            if sensor.limit is not None:
                limits.append(make_tension_limit(channel.topic, value_name, sensor.limit))
        sensor_channels[channel] = tuple(sensors)
    if unbound_inputs:
        raise InputError(
            f"{section}: `{next(iter(unbound_inputs))}` is not a sensor of this experiment; "
            f"expected {', '.join(valid_keys) or 'none'}"
        )
    return sensor_channels, tuple(limits)


def _bind_servos(section: str, board: Board, command: Command) -> tuple[Servo, ...]:
    joints = [joint.casefold() for joint in command.channel.codec.names]
    for joint, *angle_limits in zip(joints, command.low, command.high, strict=True):
        if joint not in board.servos:
            raise InputError(f"{section}.servos.{joint} is required for {command.channel.topic}")
        for angle in angle_limits:
            pulse_us = board.servos[joint].compute_pulse_us(angle)
            if not MIN_PULSE_US <= pulse_us <= MAX_PULSE_US:
                raise InputError(
                    f"{section}.servos.{joint}: {angle:.2f} rad needs a pulse of {pulse_us:.0f} "
                    f"µs, outside {MIN_PULSE_US} to {MAX_PULSE_US} µs; check `centre` and `gain`"
                )
    return tuple(board.servos[joint] for joint in joints)


def _find_odometry(channels: list[Channel]) -> Channel | None:
    return next((channel for channel in channels if channel.codec == ODOMETRY), None)


def _get_namespace(channel: Channel) -> str:
    return channel.topic.split("/")[1]
