"""Run one robot's driver and controllers on that robot's own computer."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from typing import Any

from rclpy.context import Context

from ethobot.hardware.rig_validation import STALE_AFTER_S, read_experiment_rig
from ethobot.runtime.realtime import compute_config_checksum, create_controller_nodes
from ethobot.runtime.signal_handlers import collect_signals
from ethobot.runtime.worker import Worker, stop_workers
from ethobot_core.config import Config
from ethobot_core.errors import EthobotError, InputError
from ethobot_core.experiment import Experiment
from ethobot_core.graph.simulation import warm_up_graph
from ethobot_core.ros.channel_node import HEARTBEAT
from ethobot_core.ros.clock import WallClock
from ethobot_core.ros.domain import get_environment_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.realtime.guard_node import TrialIdentity
from ethobot_drivers.calibration.curves import read_calibration
from ethobot_drivers.nodes.driver_node import DriverNode, Health
from ethobot_drivers.nodes.factory import create_driver_nodes
from ethobot_drivers.rig.bindings import bind_rig, get_robot_names
from ethobot_drivers.transport import use_udp_transport

_POLL_PERIOD_S = 0.05
_HEARTBEAT_TIMEOUT_S = 1.0
_logger = logging.getLogger(__name__)


@use_udp_transport()
def serve_robot(experiment: Experiment[Any], config: Config, robot_number: int) -> None:
    """Run the driver until Ctrl-C, and start new controllers with the seed of each trial."""
    rig, graph = read_experiment_rig(experiment, config), experiment.graph(config)
    robots = get_robot_names(graph)
    if not 1 <= robot_number <= len(robots):
        raise InputError(f"--robot: expected a whole number from 1 to {len(robots)}")
    robot = robots[robot_number - 1]
    if robot not in rig.remote:
        raise InputError(f"{config.rig}: add {robot} to `remote`, or the main run starts it too")
    bindings = bind_rig(rig, graph, read_calibration(rig.calibration), [robot])
    names = [spec.name for spec in graph.managed_controllers if spec.name.split("/")[1] == robot]
    warm_up_graph(graph)
    driver = Worker([f"/{robot}/driver"], create_driver_nodes, bindings)
    controllers: list[Worker] = []
    _logger.info("%s serves trials on ROS domain %d until Ctrl-C.", robot, get_environment_domain())
    with (
        collect_signals() as signals,
        BackgroundExecutor(lambda context: [_ComputerNode(robot, context)]) as executor,
    ):
        (node,) = executor.nodes.values()
        served_identity = None
        try:
            while not signals:
                time.sleep(_POLL_PERIOD_S)
                executor.raise_if_failed()
                driver.raise_if_failed()
                if (identity := node.get_current_trial()) != served_identity:
                    stop_workers(controllers)
                    served_identity, node.fault, controllers = identity, "", []
                    trial_config = dataclasses.replace(
                        config, seed=identity.seed if identity else 0
                    )
                    checksum = compute_config_checksum(trial_config)
                    if identity and identity.config_checksum != checksum:
                        node.report_fault(
                            f"config checksum {checksum} differs from the main run's "
                            f"{identity.config_checksum}; use the same --config, --set and model"
                        )
                    elif identity and names:
                        arguments = experiment.name, trial_config, STALE_AFTER_S, WallClock(), names
                        controllers = [Worker(names, create_controller_nodes, *arguments)]
                try:
                    for worker in controllers:
                        worker.raise_if_failed()
                except EthobotError as error:
                    node.report_fault(str(error))
        finally:
            stop_workers([driver, *controllers])


class _ComputerNode(DriverNode):
    """Follows the guard's heartbeat, and reports this computer's faults as diagnostics."""

    def __init__(self, robot: str, context: Context) -> None:
        super().__init__(f"/{robot}/computer", {}, context)
        self.fault = ""
        self._identity: TrialIdentity | None = None
        self._heartbeat_time = 0.0
        self.subscribe_channel(HEARTBEAT, self._on_heartbeat)

    def get_current_trial(self) -> TrialIdentity | None:
        is_recent = time.monotonic() - self._heartbeat_time < _HEARTBEAT_TIMEOUT_S
        return self._identity if is_recent else None

    def get_health(self) -> Health:
        return Health(self.fault)

    def report_fault(self, fault: str) -> None:
        if not self.fault:
            self.fault = fault
            _logger.warning(fault)

    def _on_heartbeat(self, values: Sequence[float]) -> None:
        trial_id, is_running, seed, config_checksum = map(int, values)
        identity = TrialIdentity(trial_id, seed, config_checksum)
        # Join a trial only before it starts, and only while no other trial is current.
        if identity == self._identity or not (is_running or self.get_current_trial()):
            self._identity, self._heartbeat_time = identity, time.monotonic()
