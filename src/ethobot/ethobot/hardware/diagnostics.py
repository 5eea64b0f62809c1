"""The checks of `ethobot doctor`."""

import functools
import importlib
import importlib.util
import os
import platform
import shutil
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from ethobot.hardware.base_check import check_base
from ethobot.hardware.rig_validation import validate_rig
from ethobot.registry import list_experiments, load_experiment
from ethobot.runtime.ros_check import require_ros
from ethobot_core import __version__
from ethobot_core.bags import check_disk_space
from ethobot_core.config import Config
from ethobot_core.errors import EthobotError, RunError
from ethobot_core.experiment import Experiment
from ethobot_core.graph import Channel, Graph
from ethobot_core.graph.guard import Guard
from ethobot_core.graph.pose_monitor import PoseMonitor
from ethobot_core.messages import POSE, numbers
from ethobot_core.ros.domain import get_environment_domain, isolate_domain
from ethobot_core.ros.latency import MAX_PLAUSIBLE_LATENCY_S, LatencyMeter
from ethobot_drivers.rig.config import CameraSettings, Rig
from ethobot_drivers.safety.estop_latch import ESTOP_LATCHED_MESSAGE, EstopLatch
from ethobot_drivers.serial.port import BOOT_TIMEOUT_S, BoardPort

_LIBRARIES = ("numpy", "numba", "scipy", "cv2", "pupil_apriltags", "serial", "rosbags", "mcap")
_DISCOVERY_TIMEOUT_S = 5.0
_RATE_WINDOW_S = 2.0
_MIN_RATE_HZ = 15.0
"""Below this rate, one or two lost messages would make the guard stop the robots."""
_CLOCK_TOLERANCE_S = 0.05
_TRANSIT_CAUSE = "a network delay or the sender's clock offset; synchronize clocks to tell which"


class Level(StrEnum):
    """The severity of a check's result. Only `FAIL` prevents a run."""

    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


class Check(NamedTuple):
    """The result of one check. The message of a failure includes its remedy."""

    level: Level
    subject: str
    message: str


def check_installation() -> Iterator[Check]:
    """Check the libraries, the experiments, ROS, the disk and Gazebo."""
    yield Check(Level.OK, "ethobot", f"{__version__} on Python {platform.python_version()}")
    yield _run_check("libraries", _import_libraries)
    yield _run_check("experiments", _import_experiments)
    yield _run_check("ROS 2", _check_loopback)
    yield _run_check("disk", _check_disk)
    if executable := shutil.which("gz"):
        yield Check(Level.OK, "Gazebo", executable)
    else:
        message = "not on the PATH; only --backend gazebo needs `make gazebo`"
        yield Check(Level.NOTE, "Gazebo", message)


def check_rig(
    rig: Rig, experiment: Experiment[Any], config: Config, *, measure_timeouts: bool = False
) -> Iterator[Check]:
    """Check the rig's files and devices and, if they all pass, its running drivers.

    Nothing moves, except a base whose timeout the operator agrees to measure, either at a prompt
    or with `measure_timeouts`.
    """
    has_failed = False
    for check in _check_devices(rig, experiment, config):
        has_failed |= check.level is Level.FAIL
        yield check
    for base in () if has_failed else validate_rig(experiment, config).bases:
        check = _run_check(f"base of {base.robot}", check_base, config.rig, base, measure_timeouts)
        has_failed |= check.level is Level.FAIL
        yield check
    if EstopLatch().is_set:
        yield Check(Level.FAIL, "emergency stop", ESTOP_LATCHED_MESSAGE)
    if has_failed or not importlib.util.find_spec("rclpy"):
        yield Check(Level.NOTE, "tags, topic rates and clocks", "not checked until the above pass")
    else:
        yield from _check_drivers(experiment, config)


def _run_check(subject: str, function: Callable[..., str], *arguments: Any) -> Check:
    try:
        return Check(Level.OK, subject, function(*arguments))
    except EthobotError as error:
        return Check(Level.FAIL, subject, str(error))
    except ImportError as error:
        return Check(Level.FAIL, subject, f"{error}; run `make install` in the checkout")


def _import_libraries() -> str:
    return ", ".join(importlib.import_module(name).__name__ for name in _LIBRARIES)


def _import_experiments() -> str:
    return ", ".join(load_experiment(name).name for name in list_experiments())


def _check_disk() -> str:
    if not os.access(".", os.W_OK):
        raise RunError(f"{Path.cwd()} is read-only; change directory, or give --out")
    check_disk_space(Path(), 0)
    return f"{shutil.disk_usage('.').free / 1e9:.1f} GB free"


def _check_loopback() -> str:
    require_ros()
    from ethobot_core.ros.channel_node import ChannelNode
    from ethobot_core.ros.executor import BackgroundExecutor

    channel, received = Channel("/doctor", numbers("value")), list[Sequence[float]]()

    def create_nodes(context: Any) -> list[ChannelNode]:
        node = ChannelNode("/doctor", {}, context)
        publish = node.create_channel_publisher(channel)
        node.subscribe_channel(channel, received.append)
        node.create_timer(0.02, lambda: publish([0.0]))
        return [node]

    try:
        with isolate_domain(None), BackgroundExecutor(create_nodes) as executor:
            _wait_until(lambda: bool(received))
            executor.raise_if_failed()
    except (AttributeError, RuntimeError, SystemError) as error:
        raise RunError(f"{error}; update ROS 2 Jazzy to rclpy 7.1.6 or later") from error
    if not received:
        raise RunError("a message on loopback did not arrive; check the firewall and /dev/shm")
    return f"messages pass; hardware would use ROS domain {get_environment_domain()}"


def _check_devices(rig: Rig, experiment: Experiment[Any], config: Config) -> Iterator[Check]:
    yield _run_check("rig and calibrations", _check_rig_files, experiment, config)
    yield _run_check("state directory", _check_latch_storage)
    for robot, board in rig.boards.items():
        if robot not in rig.remote:
            yield _run_check(f"board of {robot}", _check_board, board.port)
    if rig.camera and rig.camera.device:
        yield _run_check("camera", _check_camera, rig.camera)


def _check_rig_files(experiment: Experiment[Any], config: Config) -> str:
    robots = dict.fromkeys(binding.robot for binding in validate_rig(experiment, config).bindings)
    return f"valid for {experiment.name} with {', '.join(filter(None, robots))}"


def _check_latch_storage() -> str:
    EstopLatch().check_writable()
    return "an emergency stop can be latched"


def _check_board(port_path: Path) -> str:
    with BoardPort(port_path) as port:
        counts = port.read_samples(BOOT_TIMEOUT_S)[-1].analog
    return f"{port_path} responds; A0 to A7 read {' '.join(map(str, counts))}"


def _check_camera(settings: CameraSettings) -> str:
    from ethobot_core.io.video_capture import CameraControls, VideoCapture
    from tag_tracker.calibration.camera_model import read_camera

    assert settings.device is not None
    if not settings.calibration.exists():
        raise RunError(f"{settings.calibration} is missing; `ethobot calibrate camera` makes it")
    camera = read_camera(settings.calibration)
    size, controls = (
        (camera.width, camera.height),
        CameraControls(settings.focus, settings.exposure),
    )
    with VideoCapture(settings.device, size, settings.fps, controls) as capture:
        capture.read_frame()
    values = {"focus": controls.focus, "exposure": controls.exposure_s}
    held = "".join(f"; {key}: {value:g}" for key, value in values.items() if value is not None)
    return f"{settings.device} delivers {camera.width}×{camera.height} pixels, as calibrated{held}"


def _check_drivers(experiment: Experiment[Any], config: Config) -> Iterator[Check]:
    """Start the drivers, and check their diagnostics, topics and clocks."""
    from ethobot.backends.hardware import HardwareBackend
    from ethobot_core.ros.channel_node import ChannelNode
    from ethobot_core.ros.executor import BackgroundExecutor
    from ethobot_drivers.nodes.driver_node import TRANSIT_KEY

    backend = HardwareBackend(experiment, config)
    graph = backend.adapt_graph(experiment.graph(config))
    message_counts: Counter[str] = Counter()
    latest_values: dict[str, Sequence[float]] = {}

    meters = {body.topic: LatencyMeter() for body in graph.bodies}

    def on_sample(topic: str, values: Sequence[float]) -> None:
        message_counts[topic] += 1
        latest_values[topic] = values

    def create_nodes(context: Any) -> list[ChannelNode]:
        node = ChannelNode("/doctor", {}, context)
        for channel in graph.guarded_channels:
            callback = functools.partial(on_sample, channel.topic)
            node.subscribe_channel(channel, callback, meters.get(channel.topic))
        return [node]

    def is_backend_ready() -> bool:
        backend.raise_if_failed()
        return not backend.get_wait_reason()

    with backend.open_session(), BackgroundExecutor(create_nodes):
        _wait_until(is_backend_ready, 2 * config.timeout)
        _wait_until(lambda: len(latest_values) == len(graph.guarded_channels))
        message_counts.clear()
        time.sleep(_RATE_WINDOW_S)
        window_counts = message_counts.copy()
        backend.raise_if_failed()
        diagnostics, clocks = backend.operator.diagnostics, backend.operator.get_clock_offsets()
    for name, record in diagnostics.items():
        if record.fault:
            yield Check(Level.FAIL, name, record.fault)
        if (transit_s := float(record.values.get(TRANSIT_KEY, 0))) > _CLOCK_TOLERANCE_S:
            yield Check(Level.NOTE, name, f"{transit_s:.3f} s of {_TRANSIT_CAUSE}")
    for channel in graph.guarded_channels:
        meter = meters.get(channel.topic)
        if meter and meter.recent_latencies_s:
            yield (latency_check := _check_latency(graph, channel.topic, meter))
            if latency_check.level is Level.FAIL:
                continue
        rate_hz = window_counts[channel.topic] / _RATE_WINDOW_S
        yield _check_channel(graph, channel, rate_hz, latest_values.get(channel.topic, ()))
    for row in clocks:
        subject, offset_s = f"clock of {row['driver']}", row["clock_offset_s"]
        message = f"{offset_s:+.3f} s on {row['computer']}"
        if abs(offset_s) < _CLOCK_TOLERANCE_S:
            yield Check(Level.OK, subject, message)
        else:
            yield Check(Level.NOTE, subject, f"{message}; recordings correct for it")


def _check_latency(graph: Graph, topic: str, meter: LatencyMeter) -> Check:
    subject, limit_s = f"latency of {topic}", PoseMonitor(graph).max_latency_s
    latency_s = statistics.median(meter.recent_latencies_s)
    if latency_s > MAX_PLAUSIBLE_LATENCY_S:
        return Check(Level.FAIL, subject, "unknown; stamp each pose with its time of capture")
    message = f"{latency_s:.3f} s from the stamp, with a limit of {limit_s:.2g} s"
    if latency_s > limit_s:
        remedy = "shorten the camera's buffering and exposure, or lower its resolution"
        return Check(Level.FAIL, subject, f"{message}; {remedy}")
    if meter.min_transit_s > _CLOCK_TOLERANCE_S:
        message += f", and {meter.min_transit_s:.3f} s of {_TRANSIT_CAUSE}"
        return Check(Level.NOTE, subject, message)
    return Check(Level.OK, subject, message)


def _check_channel(
    graph: Graph, channel: Channel, rate_hz: float, values: Sequence[float]
) -> Check:
    topic = channel.topic
    if rate_hz < _MIN_RATE_HZ:
        remedy = (
            "put its tag in view, flat, well lit and 24 pixels wide or more, and check its size; "
            "or check the node that publishes it"
            if channel.codec == POSE
            else "check its publisher; start a remote robot with `ethobot run --robot N`"
        )
        message = f"{rate_hz:.0f} Hz, where {_MIN_RATE_HZ:.0f} are needed; {remedy}"
        return Check(Level.FAIL, topic, message)
    guard = Guard(graph)
    guard.receive_values(topic, values, 0.0)
    if guard.fault:
        message = f"{guard.get_start_blocker(0.0)}; reset the rig, or correct the rig file"
        return Check(Level.FAIL, topic, message)
    formatted_values = " ".join(f"{value:.4g}" for value in values)
    return Check(Level.OK, topic, f"{rate_hz:.0f} Hz, at {formatted_values}")


def _wait_until(condition: Callable[[], bool], timeout_s: float = _DISCOVERY_TIMEOUT_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
