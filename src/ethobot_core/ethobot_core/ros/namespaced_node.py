"""A node that maps graph names to its namespace, and back."""

from typing import Any

from rclpy.context import Context
from rclpy.node import Node

from ethobot_core.ros.names import (
    SHARED_TOPICS,
    GlobalName,
    get_node_arguments,
    get_team_namespace,
)


class NamespacedNode(Node):  # type: ignore[misc]
    """A node whose methods take graph names, and apply its namespace and remappings to them.

    `/robot_1/controller` subscribes to `/robot_1/odom` as the relative name `odom`. In the
    namespace `/team_a/left`, that is `/team_a/left/odom`, and `/load/pose` is `/team_a/load/pose`.
    """

    def __init__(self, graph_name: str, context: Context) -> None:
        self._graph_namespace, _, base_name = graph_name.rpartition("/")
        self.graph_name = f"{self._graph_namespace}/{base_name}"
        self._graph_topics: dict[str, str] = {}
        super().__init__(
            base_name,
            namespace=get_team_namespace() + self._graph_namespace,
            context=context,
            cli_args=get_node_arguments(self.graph_name),
        )

    @property
    def team_namespace(self) -> str:
        """The node's namespace without the robot's part; "" for the root."""
        namespace: str = self.get_namespace().rstrip("/")
        return namespace.rsplit("/", self._graph_namespace.count("/"))[0]

    def to_graph_name(self, ros_name: str) -> str:
        """Convert the fully qualified name of a topic or node. Names outside the team stay."""
        if ros_name in self._graph_topics:
            return self._graph_topics[ros_name]
        if ros_name.startswith(f"{self.team_namespace}/"):
            return ros_name.removeprefix(self.team_namespace)
        return GlobalName(ros_name)

    def list_team_topics(self) -> list[tuple[str, list[str]]]:
        """Return the graph name and types of this team's topics, and of `SHARED_TOPICS`."""
        return [
            (str(name), types)
            for ros_name, types in self.get_topic_names_and_types()
            if not isinstance(name := self.to_graph_name(ros_name), GlobalName)
            or name in SHARED_TOPICS
        ]

    def create_publisher(self, msg_type: type, topic: str, *args: Any, **kwargs: Any) -> Any:
        publisher = super().create_publisher(msg_type, self._to_ros_name(topic), *args, **kwargs)
        self._graph_topics[publisher.topic_name] = topic
        return publisher

    def create_subscription(self, msg_type: type, topic: str, *args: Any, **kwargs: Any) -> Any:
        ros_name = self._to_ros_name(topic)
        subscription = super().create_subscription(msg_type, ros_name, *args, **kwargs)
        self._graph_topics[subscription.topic_name] = topic
        return subscription

    def create_service(self, srv_type: type, name: str, *args: Any, **kwargs: Any) -> Any:
        return super().create_service(srv_type, self._to_ros_name(name), *args, **kwargs)

    def create_client(self, srv_type: type, name: str, **kwargs: Any) -> Any:
        return super().create_client(srv_type, self._to_ros_name(name), **kwargs)

    def count_publishers(self, topic: str) -> int:
        # Unlike the other queries, this one does not apply remappings.
        return int(super().count_publishers(self.resolve_topic_name(self._to_ros_name(topic))))

    def get_publishers_info_by_topic(self, topic: str) -> Any:
        return super().get_publishers_info_by_topic(self._to_ros_name(topic))

    def get_subscriptions_info_by_topic(self, topic: str) -> Any:
        return super().get_subscriptions_info_by_topic(self._to_ros_name(topic))

    def _to_ros_name(self, name: str) -> str:
        if isinstance(name, GlobalName) or name in SHARED_TOPICS or not name.startswith("/"):
            return name
        if name.startswith(f"{self._graph_namespace}/"):
            return name.removeprefix(f"{self._graph_namespace}/")
        return self.team_namespace + name
