"""Detection of a second publisher on a request topic, whose commands would be interleaved."""

from collections.abc import Sequence

from ethobot_core.graph import Command
from ethobot_core.ros.channel_node import ChannelNode


class RequestPublisherMonitor:
    """Counts the publishers of the request topics to which a guard node has subscribed."""

    def __init__(self, node: ChannelNode, commands: Sequence[Command]) -> None:
        topics = {command.request.topic for command in commands}
        self._node = node
        self._subscriptions = {
            topic: subscription
            for subscription in node.subscriptions
            if (topic := node.to_graph_name(subscription.topic_name)) in topics
        }

    def find_conflict(self, topic: str | None = None) -> str:
        """Return a fault message if `topic`, or else any request topic, has several publishers."""
        for name in [topic] if topic else self._subscriptions:
            if (count := self._subscriptions[name].get_publisher_count()) > 1:
                node_names = sorted(
                    f"{info.node_namespace.rstrip('/')}/{info.node_name}"
                    for info in self._node.get_publishers_info_by_topic(name)
                    # A new publisher can match before its node's name is discovered.
                    if info.node_name != "_NODE_NAME_UNKNOWN_"
                )
                node_names += ["an unidentified node"] * (count - len(node_names))
                return (
                    f"{name} has {count} publishers ({', '.join(node_names)}); expected one. To "
                    "command a robot from your own node, set robot_controllers.N=external"
                )
        return ""
