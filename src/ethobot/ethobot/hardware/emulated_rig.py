"""Emulated boards and a rendered camera around the built-in plant.

`python -m ethobot.hardware.emulated_rig RIG DIR` writes `DIR/rig.yaml`, on which the `hardware`
back end runs unchanged. Use it to practise a session, or to test the file of an unbuilt rig.
"""

import dataclasses
import itertools
import math
import random
import select
import sys
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any, Self

import numpy as np

from ethobot.hardware.rig_validation import bind_drivers, get_arena, select_tracked_bodies
from ethobot_core.config import Config
from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.graph import Graph
from ethobot_core.graph.simulation import warm_up_graph
from ethobot_core.graph.standard_channels import make_pose_channel
from ethobot_core.messages import FORCE, YAW, X, Y
from ethobot_core.types import Floats
from ethobot_drivers.calibration.curves import Calibration, SensorCalibration, fit_force_curve
from ethobot_drivers.differential_drive import compute_wheel_speeds
from ethobot_drivers.emulation.devices import EmulatedBoard, EmulatedCamera
from ethobot_drivers.rig.bindings import BoardBinding
from ethobot_drivers.rig.config import AnalogInput, CameraSettings, Rig
from ethobot_drivers.serial.protocol import ADC_MAX, MAX_DUTY
from tag_tracker.calibration.camera_model import ARENA_FILE, CAMERA_FILE, Camera, CameraPose
from tag_tracker.config import TrackerSetup, write_setup
from tag_tracker.detection.family import TAG_COUNT
from tag_tracker.emulation.renderer import Renderer

_CAMERA_HEIGHT_M = 2.5
_MIN_TAG_PIXELS = 32
_BLEED_CONDUCTANCE = 10 / 220
"""The conductance in parallel with a force sensor, relative to that of its pull-down resistor."""
_ADC_MIDPOINT = 512.0
_MAX_CATCH_UP_S = 0.1
_HISTORY_SIZE = 300
_VIDEO_FILE, _SENSORS_FILE = Path("camera.y4m"), Path("sensors.yaml")


class EmulatedRig:
    """Runs on background threads. The plant is paused until a motor is first powered.

    Force sensors are resistive, or linear if `has_load_cells`.
    """

    def __init__(
        self,
        experiment: Experiment[Any],
        config: Config,
        rig: Rig,
        directory: Path,
        *,
        has_load_cells: bool = False,
    ) -> None:
        if rig.bases:
            raise InputError("bases: a third-party base cannot be emulated")
        self.rig_path = directory / "rig.yaml"
        self._has_load_cells = has_load_cells
        self.lock = threading.Lock()
        self.forced_counts: dict[str, int] = {}
        """Fault injection: ADC counts that replace the plant's, by sensor name."""
        self.pose_overrides: dict[str, tuple[float, float, float] | None] = {}
        """Fault injection: the (x, y, yaw) to render, or None to hide the tag, by body name."""
        self.pose_offsets: dict[str, tuple[float, float, float]] = {}
        """Fault injection: an (x, y, yaw) to add to the true pose, by body name."""
        self.tag_carriers: dict[str, str] = {}
        """Fault injection: the body at whose pose a body's tag is rendered, by body name."""
        self.is_camera_frozen = False
        """Fault injection: the camera repeats its last frame, which the driver stamps as new."""
        self.camera_delay_s = 0.0
        """Fault injection: each frame shows the scene this long ago, but is stamped as new."""
        self.adc_noise_counts = 0.0
        """The standard deviation of the noise on every analogue input."""
        self._rng = random.Random(config.seed)
        self._pose_history: deque[tuple[float, dict[str, Floats]]] = deque(maxlen=_HISTORY_SIZE)
        self._experiment, self._config = experiment, experiment.add_shipped_model(config)
        self._graph = graph = experiment.graph(self._config)
        directory.mkdir(parents=True, exist_ok=True)
        warm_up_graph(graph)
        limits = [sensor.limit for board in rig.boards.values() for sensor in board.inputs.values()]
        limits += [limit.high for limit in graph.limits if limit.value_name in FORCE.names]
        self._full_scale_force = 1.25 * max(filter(None, limits), default=10.0)
        calibration = self._create_calibration(rig)
        rig_config = dataclasses.replace(config, rig=self.rig_path)
        bindings = bind_drivers(rig, rig_config, graph, calibration)
        self._bindings = [binding for binding in bindings if isinstance(binding, BoardBinding)]
        robots = [binding.robot for binding in self._bindings]
        self.boards = {robot: EmulatedBoard(directory / robot) for robot in robots}
        setup = _create_overhead_setup(rig, graph)
        self._pose_topics = {body.name: make_pose_channel(body.name).topic for body in setup.bodies}
        self._renderer, (_, self._camera_pose) = Renderer(setup), setup.require_calibration()
        fps = rig.camera.fps if rig.camera else 30.0
        self.camera = EmulatedCamera(directory / _VIDEO_FILE, fps, self._render_frame)
        self._devices: list[EmulatedBoard | EmulatedCamera] = [*self.boards.values(), self.camera]
        camera = CameraSettings(
            device=_VIDEO_FILE, calibration=Path(CAMERA_FILE), pose=Path(ARENA_FILE), fps=fps
        )
        boards = {name: dataclasses.replace(rig.boards[name], port=Path(name)) for name in robots}
        rig = dataclasses.replace(rig, camera=camera, calibration=_SENSORS_FILE, boards=boards)
        write_setup(setup, directory)
        write_yaml(calibration, directory / _SENSORS_FILE)
        write_yaml(rig, self.rig_path)
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self.reset(config.seed)
        self._frame = self._render_frame()

    def __enter__(self) -> Self:
        for device in self._devices:
            device.connect()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._thread.join()
        for device in self._devices:
            device.disconnect()

    @property
    def is_powered(self) -> bool:
        """Whether any motor pin is on."""
        return any(any(board.duties) for board in self.boards.values())

    def get_true_poses(self) -> dict[str, Floats]:
        """Return the x, y (m) and yaw (rad) of each tracked body in the plant, by name."""
        truth, topics = self._ground_truth, self._pose_topics.items()
        return {name: truth[topic][[X, Y, YAW]] for name, topic in topics if topic in truth}

    def reset(self, seed: int) -> None:
        """Reset the plant to the initial state of the trial with this `seed`."""
        plant = self._experiment.graph(dataclasses.replace(self._config, seed=seed)).plant.build()
        with self.lock:
            self._plant, self._is_moving = plant, False
            for board in self.boards.values():
                board.pulses_us = [0] * len(board.pulses_us)
            self._update_sensors()

    def move_camera(self, offset: tuple[float, float, float]) -> None:
        """Fault injection: displace the camera by `offset` (m) from its calibrated position."""
        x, y, z = (self._camera_pose.origin + offset).tolist()
        self._renderer.move_camera(dataclasses.replace(self._camera_pose, position=(x, y, z)))

    def _run_loop(self) -> None:
        boards, next_tick_time = self.boards.values(), time.monotonic()
        while not self._stop_event.is_set():
            poller = select.poll()
            with self.lock:
                for board in boards:
                    board.process_io()
                    if board.is_connected:
                        poller.register(board.fileno(), select.POLLIN)
                if (now := time.monotonic()) >= next_tick_time:
                    period_s = 1 / self._graph.rate_hz
                    next_tick_time = max(next_tick_time + period_s, now - _MAX_CATCH_UP_S)
                    self._is_moving |= self.is_powered
                    if self._is_moving:
                        self._advance_plant()
                    self._update_sensors()
            wake_time = min(next_tick_time, *(board.next_sample_time for board in boards))
            poller.poll(max(wake_time - time.monotonic(), 0) * 1e3)

    def _advance_plant(self) -> None:
        """Convert the boards' motor and servo outputs to commands, and simulate one tick."""
        commands: dict[str, Any] = {}
        for binding in self._bindings:
            board = self.boards[binding.robot]
            duty = np.array(board.duties) / MAX_DUTY
            if binding.motor_command and (wheels := binding.board.wheels):
                left, right = duty * wheels.motor_signs * wheels.top_speed
                twist = (left + right) / 2, (right - left) / wheels.track
                commands[binding.motor_command.topic] = twist
            elif binding.motor_command and (winch := binding.board.winch):
                commands[binding.motor_command.topic] = [duty[0] * winch.sign * winch.supply]
            if binding.servo_command:
                commands[binding.servo_command.topic] = [
                    ((board.pulses_us[servo.output] or servo.centre) - servo.centre) / servo.gain
                    for servo in binding.servos
                ]
        self._commands = commands
        inputs = self._graph.plant.inputs
        self._plant.advance([np.array(commands[channel.topic]) for channel in inputs])

    def _update_sensors(self) -> None:
        """Convert the plant's outputs to the boards' ADC counts and encoder rates."""
        outputs = zip(self._graph.plant.outputs, self._plant.sense(), strict=True)
        truth = {channel.topic: np.array(values, dtype=float) for channel, values in outputs}
        self._ground_truth: dict[str, Floats] = truth
        for binding in self._bindings:
            board = self.boards[binding.robot]
            for channel, sensors in binding.sensor_channels.items():
                for sensor, value in zip(sensors, truth[channel.topic].tolist(), strict=True):
                    analog_input = binding.board.inputs[sensor.name.partition("/")[2]]
                    counts = self._convert_to_counts(analog_input, value)
                    board.analog[sensor.pin] = self.forced_counts.get(sensor.name, counts)
            if binding.motor_command and (wheels := binding.board.wheels):
                twist: Any = (0.0, 0.0)
                if self._is_moving:
                    commanded = self._commands[binding.motor_command.topic]
                    twist = truth[binding.odometry.topic] if binding.odometry else commanded
                counts_per_metre = wheels.counts_per_turn / (math.tau * wheels.radius)
                speeds = np.multiply(compute_wheel_speeds(wheels, *twist), wheels.encoder_signs)
                board.encoder_rates = (speeds * counts_per_metre).tolist()

    def _convert_to_counts(self, sensor: AnalogInput, value: float) -> int:
        if sensor.kind == "force" and self._has_load_cells:
            counts = ADC_MAX * (0.05 + 0.85 * max(value, 0) / self._full_scale_force)
        elif sensor.kind == "force":
            conductance = _BLEED_CONDUCTANCE + 4 * max(value, 0) / self._full_scale_force
            counts = ADC_MAX * conductance / (1 + conductance)
        elif sensor.kind == "angle":
            counts = _ADC_MIDPOINT + ADC_MAX * value / sensor.travel
        else:
            inverse_table = np.array(sorted(point[::-1] for point in sensor.points))
            counts = float(np.interp(value, *inverse_table.T))
        return min(max(round(self._rng.gauss(counts, self.adc_noise_counts)), 0), ADC_MAX)

    def _create_calibration(self, rig: Rig) -> Calibration:
        forces, sensors = np.linspace(0, self._full_scale_force, 6).tolist(), {}
        for robot, board in rig.boards.items():
            for key, sensor in board.inputs.items():
                if sensor.kind == "force":
                    counts = [self._convert_to_counts(sensor, force) for force in forces]
                    curve = fit_force_curve(counts, forces)
                    sensors[f"{robot}/{key}"] = SensorCalibration(curve=curve)
                elif sensor.kind == "angle":
                    sensors[f"{robot}/{key}"] = SensorCalibration(zero=_ADC_MIDPOINT)
        return Calibration(sensors=sensors)

    def _render_frame(self) -> Any:
        if self.is_camera_frozen:
            return self._frame
        history, now = self._pose_history, time.monotonic()
        history.append((now, self.get_true_poses()))
        past = (poses for when, poses in reversed(history) if when <= now - self.camera_delay_s)
        truth = next(past, history[0][1])
        poses: dict[str, Any] = {
            name: tuple(truth[self.tag_carriers.get(name, name)] + self.pose_offsets.get(name, 0.0))
            for name in truth
        }
        poses |= self.pose_overrides
        self._frame = self._renderer.render({name: pose for name, pose in poses.items() if pose})
        return self._frame


def _create_overhead_setup(rig: Rig, graph: Graph) -> TrackerSetup:
    """Place a camera above the arena's centre, with just enough pixels for the smallest tag."""
    bodies, arena = select_tracked_bodies(rig, graph), np.array(get_arena(rig, graph))
    low, high = arena[:, ::2].min(axis=0), arena[:, 1::2].max(axis=0)
    margin = max(2 * body.size + math.hypot(*body.offset[:2]) for body in bodies)
    pixels_per_metre = _MIN_TAG_PIXELS / min(body.size for body in bodies)
    width, height = (16 * np.ceil((high - low + 2 * margin) * pixels_per_metre / 16)).astype(int)
    field_of_view = 2 * math.atan(width / pixels_per_metre / 2 / _CAMERA_HEIGHT_M)
    x, y = ((low + high) / 2).tolist()
    camera = Camera.from_field_of_view(int(width), int(height), field_of_view)
    corners = itertools.product(*np.transpose([low - margin / 2, high + margin / 2]).tolist())
    free_ids = sorted(set(range(TAG_COUNT)) - {body.id for body in bodies}, reverse=True)
    references = tuple((tag_id, u, v) for tag_id, (u, v) in zip(free_ids, corners, strict=False))
    pose = CameraPose(position=(x, y, _CAMERA_HEIGHT_M), references=references)
    return TrackerSetup(camera, pose, bodies)


if __name__ == "__main__":
    from ethobot.cli.emulate_rig import main

    sys.exit(main())
