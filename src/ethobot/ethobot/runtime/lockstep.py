"""Run one lock-step trial."""

import contextlib
import functools
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ethobot.runtime.signal_handlers import collect_signals
from ethobot.runtime.supervisor import Component, Supervisor
from ethobot.runtime.trial_status import TrialOutcome
from ethobot.runtime.worker import Worker, stop_workers
from ethobot_core.config import Config
from ethobot_core.graph import GUARD, RECORDER, Graph
from ethobot_core.processes import can_fork_safely
from ethobot_core.progress import make_progress_bar

if TYPE_CHECKING:
    from ethobot_core.ros.executor import BackgroundExecutor
    from ethobot_core.ros.lockstep.recorder_node import LockstepRecorderNode

_EXTERNAL_DISCOVERY_S = 1.5
"""An external node's subscriptions are unknown, so they get this long after its publisher."""
_logger = logging.getLogger(__name__)


def run_lockstep_trial(
    config: Config, graph: Graph, bag_path: Path, process_count: int = 1
) -> TrialOutcome:
    """Run `graph` in up to `process_count` processes, all of which exit before this returns."""
    can_fork = can_fork_safely()  # The imports below would make it false.
    from ethobot_core.ros.executor import BackgroundExecutor
    from ethobot_core.ros.lockstep.factory import create_nodes

    factory = functools.partial(create_nodes, graph, bag_path, config.real_time)
    # A user's controller may hang or exit, which the recorder and the supervisor must survive.
    local_names, *worker_groups = graph.assign_processes(
        process_count, isolate_controllers=config.has_user_controller
    )

    def create_local_nodes(context: Any) -> Iterator[Any]:
        with make_progress_bar(len(local_names), "start", "node") as bar:
            for node in factory(local_names, context):
                yield node
                bar.update()

    workers: list[Worker] = []
    with collect_signals() as signals, contextlib.ExitStack() as stack:
        stack.callback(stop_workers, workers)
        workers.extend(Worker(names, factory, names, fork=can_fork) for names in worker_groups)
        executor = stack.enter_context(BackgroundExecutor(create_local_nodes))
        recorder = executor.nodes[RECORDER]
        stack.callback(recorder.close)
        components: list[Component] = [*workers, executor]
        supervisor = _LockstepSupervisor(recorder, components, config.timeout, signals, executor)
        supervisor.wait_for_connections()
        recorder.start()
        with make_progress_bar(graph.last_tick + 1, "run", "tick") as bar:
            shown_count = 0

            def show_progress() -> None:
                nonlocal shown_count
                previous_count, shown_count = shown_count, recorder.tick_count
                bar.update(shown_count - previous_count)

            return supervisor.monitor_trial(show_progress)


@dataclass
class _LockstepSupervisor(Supervisor):
    recorder: "LockstepRecorderNode"
    executor: "BackgroundExecutor"

    def wait_for_connections(self) -> None:
        if topics := self.recorder.find_silent_external_topics():
            _logger.info("Waiting for your node to publish %s", ", ".join(topics))
        super().wait_for_connections()
        if topics:
            time.sleep(_EXTERNAL_DISCOVERY_S)

    def _request_end(self) -> bool:
        # A final tick needs every node, so it is possible after a signal but not after a failure.
        if self.signals:
            self.recorder.publish_grant(must_end=True)
        return bool(self.signals)

    def _find_silent_node(self) -> str:
        # A node that hangs in this process also blocks the recorder, which would name another.
        hanging = (name for name, node in self.executor.nodes.items() if node.is_stepping)
        node_name: str = next(hanging, "") or self.recorder.find_silent_node()
        if node_name == GUARD and (topics := self.recorder.find_silent_external_topics()):
            return f"the external node behind {', '.join(topics)}"
        return node_name
