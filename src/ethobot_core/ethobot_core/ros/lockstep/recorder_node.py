"""The lock-step recorder node, which writes every topic and throttles the plant."""

import functools
import threading
from collections import Counter
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from rclpy.serialization import deserialize_message

from ethobot_core.bags import read_stamp_ns
from ethobot_core.graph import GUARD, MAX_BACKLOG_TICKS, RECORDER, Graph
from ethobot_core.graph.gains import list_gains_topics
from ethobot_core.graph.standard_channels import list_external_poses
from ethobot_core.ros.bag_recorder import BagRecorder
from ethobot_core.ros.channel_node import LATCHED_QOS, MessageInfo
from ethobot_core.ros.clock import CLOCK_TOPIC
from ethobot_core.ros.deserialization import get_message_class
from ethobot_core.ros.guard_status import GUARD_STATUS_TOPIC, GuardState, GuardStatus
from ethobot_core.ros.lockstep.node import GRANT, LockstepNode
from ethobot_core.ros.tf_broadcaster import TfBroadcaster


class LockstepRecorderNode(LockstepNode):
    """Records serialized messages on simulated time, and tracks the last tick of each topic."""

    def __init__(self, graph: Graph, context: Context, bag_path: Path) -> None:
        super().__init__(RECORDER, {"bag": bag_path}, context, graph, [GRANT])
        self.bag = BagRecorder(self, bag_path)
        self._tf = TfBroadcaster(self, graph, self.bag)
        self.tick_count = 0
        """The number of ticks whose messages are all in the bag."""
        self.clamped_tick_count = 0
        self.fault = ""
        self._final_tick: int | None = None
        self._grant_lock = threading.Lock()
        self._publisher_names = {
            CLOCK_TOPIC: graph.plant.name,
            **graph.publishers,
            GUARD_STATUS_TOPIC: GUARD,
        }
        self._latest_ticks = dict.fromkeys(self._publisher_names, -1)
        self._counts_by_tick: Counter[int] = Counter()
        self._async_counts: Counter[str] = Counter()
        types = {topic: channel.codec.ros_type for topic, channel in graph.channels.items()}
        types[CLOCK_TOPIC] = "rosgraph_msgs/msg/Clock"
        types[GUARD_STATUS_TOPIC] = "diagnostic_msgs/msg/DiagnosticArray"
        for topic, ros_type in types.items():
            self.bag.add_topic(topic, ros_type)
            handler = self._on_tick_message if topic in self._latest_ticks else self._on_async
            callback = functools.partial(handler, topic)
            is_sporadic = topic in graph.channels and graph.channels[topic].sporadic
            is_required = not is_sporadic or topic in list_external_poses(graph)
            self.subscribe_reliably(
                get_message_class(ros_type), topic, callback, required=is_required, raw=True
            )
        for topic in list_gains_topics(graph):
            callback = functools.partial(self._on_stamped_message, topic)
            self.bag.subscribe(topic, "sensor_msgs/msg/JointState", LATCHED_QOS, callback)
        self.create_timer(1.0, self._subscribe_new_topics)

    @property
    def is_complete(self) -> bool:
        """Whether the trial has ended and all of it is recorded."""
        return self._final_tick is not None and self.tick_count > self._final_tick

    @property
    def elapsed_s(self) -> float:
        """The simulated time of the last recorded tick."""
        return max(self.tick_count - 1, 0) / self.graph.rate_hz

    def start(self) -> None:
        """Open the bag and let the plant start tick 0."""
        self.bag.open()
        self._tf.record_static_messages()
        self.publish_grant(must_end=False)

    def close(self) -> None:
        """Finish the bag."""
        self.bag.close()

    def publish_grant(self, *, must_end: bool) -> None:
        """Let the plant run ahead of the recording. With `must_end`, its next tick is the last."""
        with self._grant_lock:
            self.publish_outputs(self.tick_count - 1 + MAX_BACKLOG_TICKS, [[must_end]])

    def find_silent_node(self) -> str:
        """Return the first node in data-flow order that has not published the current tick."""
        topic = next(topic for topic, tick in self._latest_ticks.items() if tick < self.tick_count)
        return self._publisher_names[topic]

    def find_silent_external_topics(self) -> list[str]:
        """Return the request topics of external controllers with the fewest messages."""
        topics = [command.request.topic for command in self.graph.commands]
        counts = {
            topic: self._async_counts[topic] for topic in topics if topic not in self._latest_ticks
        }
        return [topic for topic, count in counts.items() if count == min(counts.values())]

    def _on_async(self, topic: str, data: bytes) -> None:
        """Record a message that is not part of the lock-step sequence at the current tick."""
        self._async_counts[topic] += 1
        tick = max(self._latest_ticks[CLOCK_TOPIC], 0)
        self.bag.write(topic, self.graph.get_stamp_ns(tick), data)
        self._tf.add_message(topic, self.graph.get_stamp_ns(tick), data)

    def _on_stamped_message(self, topic: str, data: bytes, _: MessageInfo) -> None:
        self.bag.write(topic, read_stamp_ns(data), data)

    def _on_tick_message(self, topic: str, data: bytes) -> None:
        time_ns = read_stamp_ns(data)
        tick = self.graph.get_tick(time_ns)
        if tick != self._latest_ticks[topic] + 1:
            self._on_async(topic, data)
            return
        self.bag.write(topic, time_ns, data)
        self._tf.add_message(topic, time_ns, data)
        self._latest_ticks[topic] = tick
        if topic == GUARD_STATUS_TOPIC:
            status = GuardStatus.decode(deserialize_message(data, DiagnosticArray))
            self.clamped_tick_count += status.state is GuardState.CLAMPING
            if status.is_terminal:
                self.fault, self._final_tick = status.reason, tick
        self._counts_by_tick[tick] += 1
        if self._counts_by_tick[tick] == len(self._latest_ticks):
            del self._counts_by_tick[tick]
            self._tf.send_transforms(0, until_ns=time_ns)
            self.tick_count = tick + 1
            if tick % (MAX_BACKLOG_TICKS // 4) == 0:
                self.publish_grant(must_end=self.bag.has_failed)

    def _subscribe_new_topics(self) -> None:
        self.bag.subscribe_new_topics(lambda topic, _: lambda data, _: self._on_async(topic, data))
        if self.tick_count:
            self._tf.subscribe_other_publishers(lambda: self.graph.get_stamp_ns(self.tick_count))
