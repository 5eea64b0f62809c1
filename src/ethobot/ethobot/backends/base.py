"""The back end interface: what publishes a graph's sensors and executes its commands."""

import contextlib
import dataclasses
import logging
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ethobot.runtime.trial_status import TrialOutcome
from ethobot_core.config import Config
from ethobot_core.config.backend_keys import check_backend_keys
from ethobot_core.experiment import Experiment
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Section
from ethobot_core.graph import GUARD, RECORDER, Graph
from ethobot_core.output_directory import OutputDirectory
from ethobot_core.ros.domain import format_attach_command, isolate_domain

if TYPE_CHECKING:
    from rclpy.context import Context

_BACKEND_CLASSES = {
    "fast": "ethobot.backends.fast:FastBackend",
    "gazebo": "ethobot.backends.gazebo:GazeboBackend",
    "hardware": "ethobot.backends.hardware:HardwareBackend",
}
_logger = logging.getLogger(__name__)


class Appendix(NamedTuple):
    """Additions to a trial's report and to its `summary.json`."""

    sections: Sequence[Section] = ()
    summary: Mapping[str, Any] = {}


class NodeExecutable(NamedTuple):
    """A node of a trial, and the executable through which a launch file starts it."""

    graph_name: str
    package: str
    executable: str


class Backend(ABC):
    """Runs the trials of one experiment, one at a time, inside `open_session`."""

    IS_SIMULATED: ClassVar[bool] = True
    """Whether time comes from `/clock`, and trials start without an operator."""

    def __init__(self, experiment: Experiment[Any], config: Config) -> None:
        """Raise `InputError` or `RunError` if `config` cannot run. Start nothing."""
        self.experiment = experiment
        self.config = config

    def open_session(self) -> contextlib.AbstractContextManager[None]:
        """Acquire the resources that trials share. By default, a private ROS domain."""
        return open_simulation_domain(self.config.domain)

    def adapt_graph(self, graph: Graph) -> Graph:
        """Return `graph` as this back end runs it."""
        return graph

    def list_nodes(self, graph: Graph) -> list[NodeExecutable]:
        """Return the nodes of a trial on this computer. Subclasses add the sensors' publishers."""
        package = self._get_experiment_package()
        names = (spec.name for spec in graph.managed_controllers if self.is_local_node(spec.name))
        return [
            NodeExecutable(RECORDER, "ethobot_core", "recorder_node"),
            NodeExecutable(GUARD, "ethobot_core", "guard_node"),
            *(NodeExecutable(name, package, "controller_node") for name in names),
        ]

    def is_local_node(self, node_name: str) -> bool:
        """Return whether this computer runs the controller node `node_name`."""
        return True

    @abstractmethod
    def run_trial(
        self, config: Config, graph: Graph, directory: OutputDirectory, process_count: int
    ) -> TrialOutcome:
        """Run an adapted `graph`, and record its bag in `directory`."""

    def build_appendix(self, trial: Trial[Any], directory: OutputDirectory) -> Appendix:
        """Return this back end's additions to the results of the latest trial."""
        return Appendix()

    def _get_experiment_package(self) -> str:
        return self.experiment.config_type.__module__.partition(".")[0]


class RealtimeBackend(Backend):
    """A back end that runs outside the lock-step graph. The supervisor calls the hooks below."""

    def adapt_graph(self, graph: Graph) -> Graph:
        return dataclasses.replace(graph, watched=graph.required_sensors)

    def run_trial(
        self, config: Config, graph: Graph, directory: OutputDirectory, process_count: int
    ) -> TrialOutcome:
        from ethobot.runtime.realtime import run_realtime_trial

        return run_realtime_trial(self, config, graph, directory, process_count)

    @abstractmethod
    def prepare_trial(self, config: Config, graph: Graph, directory: OutputDirectory) -> None:
        """Start the trial's processes without blocking. `stop_trial` follows even on failure."""

    @abstractmethod
    def create_nodes(self, context: "Context") -> Iterable[Any]:
        """Create the nodes to spin on the recorder's executor."""

    @abstractmethod
    def raise_if_failed(self) -> None:
        """Raise `RunError` if the simulator or a driver has failed."""

    @abstractmethod
    def get_wait_reason(self) -> str:
        """Describe what is not ready yet, or return ""."""

    def poll_start(self, blocker: str) -> bool:
        """Return whether to start now. `blocker` is what the guard waits for, or ""."""
        return not blocker

    @abstractmethod
    def stop_trial(self) -> None:
        """Release what `prepare_trial` acquired."""

    @abstractmethod
    def get_failure_details(self) -> list[str]:
        """Return log lines or diagnostics that help to explain a failure."""


def load_backend(experiment: Experiment[Any], config: Config) -> Backend:
    """Import and construct the back end that `config.backend` names."""
    check_backend_keys(config)
    backend_class: type[Backend] = pkgutil.resolve_name(_BACKEND_CLASSES[config.backend])
    return backend_class(experiment, config)


@contextlib.contextmanager
def open_simulation_domain(requested_domain: int | None) -> Iterator[None]:
    """Enter a private ROS domain on localhost, and log how to attach to it."""
    with isolate_domain(requested_domain) as domain:
        _logger.info("To watch from another terminal: %s", format_attach_command(domain))
        yield
