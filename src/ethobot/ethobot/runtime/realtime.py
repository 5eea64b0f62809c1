"""Run one real-time trial, on Gazebo or on hardware."""

import contextlib
import dataclasses
import json
import secrets
import signal
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rclpy.context import Context

from ethobot.backends.base import RealtimeBackend
from ethobot.registry import load_experiment
from ethobot.runtime.signal_handlers import collect_signals
from ethobot.runtime.status_line import StatusLine
from ethobot.runtime.supervisor import Supervisor
from ethobot.runtime.trial_status import TrialOutcome
from ethobot.runtime.worker import Worker, stop_workers
from ethobot_core.config import Config, flatten_config, get_declared_keys
from ethobot_core.config.base import get_controller_file
from ethobot_core.errors import RunError
from ethobot_core.graph import GUARD, RECORDER, Graph, group_by_robot
from ethobot_core.output_directory import BAG_DIRECTORY, OutputDirectory
from ethobot_core.ros.clock import SimulatedClock, WallClock
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.realtime.controller_node import RealtimeControllerNode
from ethobot_core.ros.realtime.guard_node import RealtimeGuardNode, TrialIdentity
from ethobot_core.ros.realtime.recorder_node import RealtimeRecorderNode
from ethobot_core.ros.realtime.supervisor_command import Action, SupervisorCommand

_MAX_CONTROLLER_PROCESSES = 8


def run_realtime_trial(
    backend: RealtimeBackend,
    config: Config,
    graph: Graph,
    directory: OutputDirectory,
    process_count: int,
) -> TrialOutcome:
    """Run `graph` on `backend`. The trial's processes all exit before this returns."""
    clock = SimulatedClock() if backend.IS_SIMULATED else WallClock()
    identity = TrialIdentity(secrets.randbits(48), config.seed, compute_config_checksum(config))
    specs = [spec for spec in graph.managed_controllers if backend.is_local_node(spec.name)]
    # On hardware, a hanging controller or a slow disk must not be able to block the guard.
    uses_workers = process_count > 1 or not backend.IS_SIMULATED or config.has_user_controller

    def create_local_nodes(context: Context) -> Iterator[Any]:
        yield RealtimeRecorderNode(graph, context, clock, directory.path / BAG_DIRECTORY)
        if not uses_workers:
            yield RealtimeGuardNode(graph, identity, clock, context)
            yield from (RealtimeControllerNode(spec, graph, context, clock) for spec in specs)
        yield from backend.create_nodes(context)

    workers: list[Worker] = []
    # After Ctrl-Z, or a hang-up under `nohup`, real robots would keep moving unsupervised.
    extra_signals = () if backend.IS_SIMULATED else (signal.SIGTSTP, signal.SIGHUP)
    with collect_signals(*extra_signals) as signals, contextlib.ExitStack() as stack:
        stack.callback(backend.stop_trial)
        stack.callback(stop_workers, workers)
        if uses_workers:
            stripped_graph = graph.strip_implementations()
            workers.append(Worker([GUARD], _create_guard_nodes, stripped_graph, identity, clock))
            arguments = backend.experiment.name, config, graph.stale_after, clock
            # The recorder and the guard take one process each.
            for names in group_by_robot(specs, min(process_count - 2, _MAX_CONTROLLER_PROCESSES)):
                workers.append(Worker(names, create_controller_nodes, *arguments, names))
        backend.prepare_trial(config, graph, directory)
        executor = stack.enter_context(BackgroundExecutor(create_local_nodes))
        recorder = executor.nodes[RECORDER]
        guard_host = workers[0] if workers else executor
        supervisor = _RealtimeSupervisor(
            recorder, [*workers, executor, backend], config.timeout, signals, backend, guard_host
        )
        try:
            supervisor.wait_for_start()
        except RunError as error:
            raise RunError(_append_failure_details(str(error), backend)) from error
        with contextlib.closing(StatusLine(graph, recorder)) as status_line:
            outcome = supervisor.monitor_trial(status_line.refresh)
        if not outcome.is_completed and not signals:
            reason = _append_failure_details(outcome.reason, backend)
            outcome = dataclasses.replace(outcome, reason=reason)
        started_unix_ns = None if backend.IS_SIMULATED else recorder.start_time_ns
        return dataclasses.replace(outcome, started_unix_ns=started_unix_ns)


def create_controller_nodes(
    experiment_name: str,
    config: Config,
    stale_after_s: float,
    clock: WallClock,
    names: Sequence[str],
    context: Context,
) -> list[RealtimeControllerNode]:
    """Create the controller nodes with these `names`, in a worker."""
    graph = load_experiment(experiment_name).graph(config)
    graph = dataclasses.replace(graph, stale_after=stale_after_s)
    specs = [spec for spec in graph.managed_controllers if spec.name in names]
    return [RealtimeControllerNode(spec, graph, context, clock) for spec in specs]


def compute_config_checksum(config: Config) -> int:
    """Hash the controller and the experiment's own keys. Files count by content, not by path."""
    common_keys, keys = get_declared_keys(Config), get_declared_keys(type(config))
    values = {key: value for key, value in flatten_config(config).items() if key not in common_keys}
    for key, value in values.items():
        if value is not None and key in keys and keys[key].annotation in (Path, Path | None):
            values[key] = zlib.crc32(Path(value).read_bytes()) if Path(value).is_file() else None
    for key, controller in config.controllers_by_key.items():
        file = get_controller_file(controller)
        values[key] = (
            Path(controller).name.rpartition(":")[2],
            file and zlib.crc32(file.read_bytes()),
        )
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())


def _create_guard_nodes(
    graph: Graph, identity: TrialIdentity, clock: WallClock, context: Context
) -> list[RealtimeGuardNode]:
    return [RealtimeGuardNode(graph, identity, clock, context)]


def _append_failure_details(reason: str, backend: RealtimeBackend) -> str:
    return "\n".join(filter(None, (reason, *backend.get_failure_details())))


@dataclasses.dataclass
class _RealtimeSupervisor(Supervisor):
    recorder: RealtimeRecorderNode
    backend: RealtimeBackend
    guard_host: Worker | BackgroundExecutor

    def wait_for_start(self) -> None:
        self.wait_for_connections()
        # Waiting for an operator has no timeout.
        self._wait_while(self._try_start, has_timeout=self.backend.IS_SIMULATED)

    def _send_action(self, action: Action) -> None:
        self.guard_host.send_command(SupervisorCommand(action))

    def _try_start(self) -> str:
        blocker = self.recorder.start_blocker
        self._send_action(Action.START if self.backend.poll_start(blocker) else Action.KEEP_ALIVE)
        return f"the pre-start checks to pass: {blocker or 'the guard did not start'}"

    def _has_started(self) -> bool:
        return self.recorder.start_time_ns is not None

    def _request_end(self) -> bool:
        self._send_action(Action.END)
        return not (isinstance(self.guard_host, Worker) and self.guard_host.has_exited)

    def _find_silent_node(self) -> str:
        return "/clock or the guard" if self.backend.IS_SIMULATED else GUARD

    def _check_components(self) -> None:
        super()._check_components()
        self.recorder.bag.raise_if_failed()
        if self._has_started():
            self._send_action(Action.KEEP_ALIVE)
