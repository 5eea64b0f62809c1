"""The `hardware` back end: a rig's drivers, its camera and the operator.

rclpy is imported only inside a session, because the DDS transport must be selected first.
"""

import contextlib
import dataclasses
import multiprocessing
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ethobot.backends.base import Appendix, NodeExecutable, RealtimeBackend
from ethobot.hardware.keyboard import StartPrompt, was_enter_pressed
from ethobot.hardware.rig_validation import ValidatedRig, validate_rig
from ethobot.runtime.worker import Worker, stop_workers
from ethobot_core.config import Config
from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError, RunError
from ethobot_core.experiment import Experiment
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Item, Section, Table
from ethobot_core.graph import Graph
from ethobot_core.output_directory import INPUTS_DIRECTORY, OutputDirectory
from ethobot_core.ros.domain import reserve_hardware_domain
from ethobot_core.ros.names import GlobalName
from ethobot_core.types import Row
from ethobot_drivers.rig.base_timeouts import TIMEOUTS_FILE
from ethobot_drivers.rig.bindings import BaseBinding, BoardBinding
from ethobot_drivers.rig.config import CameraSettings
from ethobot_drivers.safety.estop_latch import ESTOP_LATCHED_MESSAGE, EstopLatch
from ethobot_drivers.transport import use_udp_transport
from tag_tracker.config import TrackerSetup, write_setup
from tag_tracker.transport import enable_large_image_transport

if TYPE_CHECKING:
    from ethobot_drivers.nodes.operator_node import OperatorNode

_DRIVERS, _TRACKER = "/drivers", "/tag_tracker"


class HardwareBackend(RealtimeBackend):
    """Keeps the drivers running between trials. Only the operator can start a trial."""

    IS_SIMULATED = False

    def __init__(self, experiment: Experiment[Any], config: Config) -> None:
        super().__init__(experiment, config)
        if config.domain is not None:
            raise InputError(
                "domain: hardware runs on this shell's ROS_DOMAIN_ID; set that instead"
            )
        self.operator: OperatorNode
        self._validated_rig = validate_rig(experiment, config)
        assert config.rig is not None
        self._validated_rig.require_base_timeouts(config.rig)
        EstopLatch().check_writable()
        self._workers: dict[str, Worker] = {}
        self._image_pipe: Connection | None = None
        self._prompt = StartPrompt()
        self._driver_rows: list[Row] = []
        self._initial_counters: dict[str, dict[str, str]] = {}

    @contextlib.contextmanager
    def open_session(self) -> Iterator[None]:
        with reserve_hardware_domain(), contextlib.ExitStack() as stack:
            if (camera := self._validated_rig.rig.camera) and not camera.device:
                # Only shared memory carries a third-party driver's raw images without loss.
                enable_large_image_transport()
            else:
                stack.enter_context(use_udp_transport())
            from ethobot_core.ros.executor import BackgroundExecutor
            from ethobot_drivers.nodes.operator_node import OperatorNode

            self._executor = BackgroundExecutor(lambda context: [OperatorNode(context)])
            (self.operator,) = stack.enter_context(self._executor).nodes.values()
            stack.callback(self.operator.wait_for_stop_client)
            stack.callback(stop_workers, self._workers.values())
            self._start_missing_workers()
            yield

    def adapt_graph(self, graph: Graph) -> Graph:
        return self._validated_rig.adapt_graph(graph)

    def list_nodes(self, graph: Graph) -> list[NodeExecutable]:
        return [*super().list_nodes(graph), *self._list_drivers(), *self._list_vision_nodes()]

    def is_local_node(self, node_name: str) -> bool:
        return node_name.split("/")[1] not in self._validated_rig.rig.remote

    def prepare_trial(self, config: Config, graph: Graph, directory: OutputDirectory) -> None:
        assert config.rig is not None
        validated_rig = validate_rig(self.experiment, config)
        validated_rig.require_base_timeouts(config.rig)
        if validated_rig != self._validated_rig:
            # Restart the drivers, so that they use the calibration that the result records.
            stop_workers(self._workers.values())
            self._workers.clear()
            self._validated_rig, self._image_pipe = validated_rig, None
        self._start_missing_workers()
        _copy_rig_files(validated_rig, config.rig, directory)
        self._prompt, self._initial_counters = StartPrompt(), {}
        self.operator.reset_trial_state()

    def create_nodes(self, context: Any) -> Iterator[Any]:
        from ethobot_drivers.nodes.image_relay_node import ImageRelayNode

        if self._image_pipe and (camera := self._validated_rig.rig.camera):
            yield ImageRelayNode(self._image_pipe, camera.topic, context)

    def raise_if_failed(self) -> None:
        self._executor.raise_if_failed()
        for worker in self._workers.values():
            worker.raise_if_failed()
        if self.operator.is_trial_running and self.operator.latch.is_set:
            raise RunError(ESTOP_LATCHED_MESSAGE)

    def get_wait_reason(self) -> str:
        reasons = (worker.get_wait_reason() for worker in self._workers.values())
        return next(filter(None, reasons), "")

    def poll_start(self, blocker: str) -> bool:
        operator = self.operator
        if operator.is_trial_running:
            return False
        if operator_blocker := operator.get_start_blocker():
            blocker = operator_blocker
        elif blocker:
            faults = [fault for fault in self.get_failure_details() if fault != blocker]
            blocker = "; ".join([blocker, *faults[:1]])
        self._prompt.update(blocker)
        for name, record in operator.diagnostics.items():
            self._initial_counters[name] = record.values
        was_pending = operator.start_request.is_pending
        should_start = operator.poll_start_request(blocker)
        rejection = operator.start_request.rejection_reason if was_pending else ""
        if was_enter_pressed():
            # Enter counts only while the ready prompt is the last line printed.
            rejection = operator.request_start() if self._prompt.shows_ready else blocker
        if rejection:
            self._prompt.show_rejection(rejection)
        return should_start

    def stop_trial(self) -> None:
        rows = self.operator.get_clock_offsets()
        self._driver_rows = [row | self._get_counter_increments(row["driver"]) for row in rows]

    def get_failure_details(self) -> list[str]:
        records = self.operator.diagnostics.items()
        return [f"{name}: {record.fault}" for name, record in records if record.fault]

    def build_appendix(self, trial: Trial[Any], directory: OutputDirectory) -> Appendix:
        caption = "Each driver's clock offset from the recorder, and its counters in this trial."
        items: list[Item] = [Table(caption, self._driver_rows)] if self._driver_rows else []
        start_time = self.operator.trial_start_time
        faults: list[Row] = [
            {"time_s": round(receive_time - start_time, 2), "source": name, "problem": text}
            for receive_time, name, text in self.operator.faults
        ]
        if faults:
            items.append(Table("Faults reported by drivers and the tracker.", faults, "problems"))
        sections = [Section("Hardware", items)] if items else []
        return Appendix(sections, {"drivers": self._driver_rows})

    def _get_counter_increments(self, driver: str) -> dict[str, int]:
        from ethobot_drivers.nodes.driver_node import HOSTNAME_KEY

        record, initial = self.operator.diagnostics.get(driver), self._initial_counters.get(driver)
        if not record or not initial:
            return {}
        return {
            key: int(value) - int(initial.get(key, 0))
            for key, value in record.values.items()
            if key != HOSTNAME_KEY and value.isdecimal()
        }

    def _list_drivers(self) -> list[NodeExecutable]:
        """List the local boards and base relays. The drivers' process also holds other nodes."""
        nodes = []
        for binding in self._validated_rig.local_bindings:
            if isinstance(binding, BoardBinding):
                nodes.append((f"/{binding.robot}/driver", "board_node"))
            elif isinstance(binding, BaseBinding) and not binding.is_monitor:
                nodes.append((f"/{binding.robot}/base", "base_node"))
        return [NodeExecutable(name, "ethobot_drivers", executable) for name, executable in nodes]

    def _list_vision_nodes(self) -> list[NodeExecutable]:
        if (camera := self._validated_rig.rig.camera) is None:
            return []
        nodes = (
            [NodeExecutable("/camera", "ethobot_drivers", "camera_node")] if camera.device else []
        )
        return [*nodes, NodeExecutable(_TRACKER, "tag_tracker", "tracker_node")]

    def _start_missing_workers(self) -> None:
        from ethobot_drivers.nodes.factory import create_driver_nodes

        rig, _, tracker_setup = self._validated_rig
        running = {name for name, worker in self._workers.items() if not worker.has_exited}
        local_bindings = self._validated_rig.local_bindings
        if local_bindings and _DRIVERS not in running:
            names = [node.graph_name for node in self._list_drivers()]
            self._workers[_DRIVERS] = Worker(
                names, create_driver_nodes, local_bindings, label=_DRIVERS
            )
        if rig.camera and tracker_setup and _TRACKER not in running:
            names = [node.graph_name for node in self._list_vision_nodes()]
            receiver, sender = multiprocessing.Pipe()
            with sender:
                fd = sender.fileno()
                self._workers[_TRACKER] = Worker(
                    names, _create_vision_nodes, tracker_setup, rig.camera, fd, pass_fds=[fd]
                )
            self._image_pipe = receiver if rig.camera.device else None


def _create_vision_nodes(
    setup: TrackerSetup, camera: CameraSettings, image_pipe_fd: int, context: Any
) -> Iterator[Any]:
    """Create the tracker and the camera in one process, so that raw images need no transport."""
    from ethobot_drivers.nodes.camera_node import CameraNode
    from tag_tracker.nodes.tracker_node import TrackerNode

    intrinsics, _ = setup.require_calibration()
    # A third-party camera driver is outside the team's namespace.
    topic = camera.topic if camera.device else GlobalName(camera.topic)
    yield TrackerNode(setup, context, topic, publishes_tf=False)
    if camera.device:
        image_size = intrinsics.width, intrinsics.height
        yield CameraNode(camera, image_size, Connection(image_pipe_fd), context)


def _copy_rig_files(validated: ValidatedRig, rig_path: Path, directory: OutputDirectory) -> None:
    """Copy the rig file and its calibrations into `directory`, and update the references."""

    def copy_file(source: Path) -> Path:
        return directory.copy_input(source).relative_to(INPUTS_DIRECTORY)

    rig, rig_copy = validated.rig, directory.copy_input(rig_path)
    if validated.bases and (timeouts_path := rig_path.with_name(TIMEOUTS_FILE)).exists():
        copy_file(timeouts_path)
    if rig.calibration and rig.calibration.exists():
        rig = dataclasses.replace(rig, calibration=copy_file(rig.calibration))
    if (camera := rig.camera) and validated.tracker_setup:
        write_setup(validated.tracker_setup, directory.path / INPUTS_DIRECTORY / "tracker")
        camera = dataclasses.replace(
            camera, calibration=copy_file(camera.calibration), pose=copy_file(camera.pose)
        )
        rig = dataclasses.replace(rig, camera=camera)
    write_yaml(rig, directory.path / rig_copy)
