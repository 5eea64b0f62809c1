"""The `fast` back end."""

from ethobot.backends.base import Backend, NodeExecutable
from ethobot.runtime.lockstep import run_lockstep_trial
from ethobot.runtime.trial_status import TrialOutcome
from ethobot_core.config import Config
from ethobot_core.graph import Graph
from ethobot_core.output_directory import BAG_DIRECTORY, OutputDirectory


class FastBackend(Backend):
    """Runs the experiment's built-in plant as a node of a lock-step graph."""

    def list_nodes(self, graph: Graph) -> list[NodeExecutable]:
        plant = NodeExecutable(graph.plant.name, self._get_experiment_package(), "plant_node")
        return [*super().list_nodes(graph), plant]

    def run_trial(
        self, config: Config, graph: Graph, directory: OutputDirectory, process_count: int
    ) -> TrialOutcome:
        return run_lockstep_trial(config, graph, directory.path / BAG_DIRECTORY, process_count)
