"""Reading of the gain changes that controller nodes published during a trial."""

from typing import NamedTuple

from ethobot_core.bags.reader import Bag
from ethobot_core.graph import Graph
from ethobot_core.graph.gains import get_gains_topic
from ethobot_core.messages import NANOSECONDS_PER_SECOND, get_stamp_ns


class GainChange(NamedTuple):
    """A gain's new value, and the time in s of the first step that used it."""

    time_s: float
    node: str
    key: str
    value: float


def read_gain_changes(bag: Bag, graph: Graph) -> list[GainChange]:
    """Return the changes in order, on the clock of the signals that were last read from `bag`."""
    nodes = {get_gains_topic(spec.name): spec.name for spec in graph.controllers}
    if nodes.keys().isdisjoint(bag.topics):
        return []
    changes, latest_values = [], dict[tuple[str, str], float]()
    for topic, _, message in bag.messages(nodes):
        time_s = get_stamp_ns(message) / NANOSECONDS_PER_SECOND - bag.origin_s
        # Each message repeats the earlier changes.
        for key, value in zip(message.name, message.position.tolist(), strict=False):
            if latest_values.get((topic, key)) != value:
                latest_values[topic, key] = value
                changes.append(GainChange(time_s, nodes[topic], key, value))
    return changes
