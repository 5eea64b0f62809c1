"""List the gain changes of a recorded trial."""

from ethobot.backends.base import Appendix
from ethobot_core.bags import Bag
from ethobot_core.bags.gain_changes import read_gain_changes
from ethobot_core.findings import Section, Table
from ethobot_core.graph import Graph
from ethobot_core.types import Row


def build_gain_appendix(bag: Bag, graph: Graph) -> Appendix:
    """Tabulate each change that `ros2 param set` made, which `config.yaml` does not show."""
    rows: list[Row] = [change._asdict() for change in read_gain_changes(bag, graph)]
    if not rows:
        return Appendix()
    caption = "Gains that were changed during the trial. config.yaml has their initial values."
    section = Section("Gain changes", [Table(caption, rows, "gain_changes")])
    return Appendix([section], {"gain_changes": rows})
