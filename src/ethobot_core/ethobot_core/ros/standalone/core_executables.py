"""The `guard_node` and `recorder_node` executables."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ethobot_core.errors import InputError, RunError
from ethobot_core.graph.simulation import warm_up_graph
from ethobot_core.graph.spec import STALE_AFTER_S
from ethobot_core.ros.realtime.supervisor_command import Action, SupervisorCommand
from ethobot_core.ros.standalone.executable import Executable
from ethobot_core.ros.standalone.request import ExperimentChoice, NodeRequest
from ethobot_core.settings import REQUIRED, setting


@dataclasses.dataclass(frozen=True)
class GuardParameters:
    """The guard's parameters besides the config keys."""

    stale_after: float = setting(
        STALE_AFTER_S, "The time without a reading or request that stops the robots", "s", 0.02, 10
    )


@dataclasses.dataclass(frozen=True)
class RecorderParameters:
    """The recorder's parameters besides the config keys."""

    bag: Path = setting(REQUIRED, "The bag's directory, which must not exist")


def _create_guard_nodes(request: NodeRequest) -> Iterator[Any]:
    """Create a guard that starts once its checks pass. Without a heartbeat, no driver obeys it."""
    from ethobot_core.ros.channel_node import HEARTBEAT
    from ethobot_core.ros.realtime.guard_node import RealtimeGuardNode

    stale_after = request.parse_section(GuardParameters).stale_after
    experiment = request.load_experiment()
    graph = experiment.graph(request.parse_config(experiment))
    warm_up_graph(graph)
    graph = dataclasses.replace(graph, stale_after=stale_after)
    guard = RealtimeGuardNode(graph, None, request.create_clock(), request.context)

    def on_heartbeat(_: object) -> None:
        guard.failure = RunError(f"a trial's own guard publishes in {request.namespace}")

    guard.subscribe_channel(HEARTBEAT, on_heartbeat)
    request.periodic_checks.append(lambda: guard.handle_command(SupervisorCommand(Action.START)))
    yield guard


def _create_recorder_nodes(request: NodeRequest) -> Iterator[Any]:
    from ethobot_core.ros.standalone.recorder_node import StandaloneRecorderNode

    bag_path = request.parse_section(RecorderParameters).bag
    experiment = request.load_experiment()
    channels = list(experiment.graph(request.parse_config(experiment)).channels.values())
    if bag_path.exists():
        raise InputError(f"bag: {bag_path} exists; expected a new directory")
    recorder = StandaloneRecorderNode(channels, bag_path, request.context, request.create_clock())
    request.periodic_checks.append(recorder.bag.raise_if_failed)
    yield recorder


GUARD_NODE = Executable(("guard",), (ExperimentChoice, GuardParameters), _create_guard_nodes)
RECORDER_NODE = Executable(
    ("recorder",), (ExperimentChoice, RecorderParameters), _create_recorder_nodes
)
