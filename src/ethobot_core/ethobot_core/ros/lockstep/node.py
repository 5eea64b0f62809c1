"""The lock-step protocol: tick-stamped messages, and a check that no connection is missing."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rclpy.context import Context

from ethobot_core.graph import GUARD, RECORDER, Channel, Graph
from ethobot_core.messages import numbers
from ethobot_core.ros.channel_node import RELIABLE_QOS, ChannelNode
from ethobot_core.ros.clock import CLOCK_TOPIC, ManualClock
from ethobot_core.ros.deserialization import create_decoder, get_message_class
from ethobot_core.ros.guard_status import GUARD_STATUS_TOPIC
from ethobot_core.types import Floats

TICK = Channel("/_lockstep/tick", numbers("is_last"))
GRANT = Channel("/_lockstep/grant", numbers("must_end"))
"""The recorder's flow control: the plant may run up to the stamp of this message."""


class LockstepNode(ChannelNode):
    """A node that publishes `outputs` once per tick, and must not lose any message."""

    run_clock: ManualClock

    def __init__(
        self, name: str, settings: Any, context: Context, graph: Graph, outputs: Sequence[Channel]
    ) -> None:
        super().__init__(name, settings, context, ManualClock())
        self.graph = graph
        self.is_stepping = False
        self._output_publishers = [self.create_channel_publisher(channel) for channel in outputs]
        self._required_subscriptions: list[Any] = []
        self._expected_subscribers = graph.subscribers | {
            CLOCK_TOPIC: {RECORDER},
            GUARD_STATUS_TOPIC: {RECORDER, graph.plant.name},
            TICK.topic: {GUARD},
            GRANT.topic: {graph.plant.name},
        }

    def publish_outputs(self, tick: int, outputs: Sequence[ArrayLike]) -> None:
        """Publish one message on each output channel, stamped with `tick`."""
        self.run_clock.time_ns = self.graph.get_stamp_ns(tick)
        for publish, values in zip(self._output_publishers, outputs, strict=True):
            publish(values)

    def subscribe_reliably(
        self,
        message_class: type,
        topic: str,
        callback: Callable[[Any], None],
        *,
        required: bool = True,
        raw: bool = False,
    ) -> None:
        """Subscribe to `topic`. If it is `required`, tick 0 waits for its publisher."""
        subscription = self.create_subscription(
            message_class, topic, callback, RELIABLE_QOS, raw=raw
        )
        if required:
            self._required_subscriptions.append(subscription)

    def subscribe_inputs(
        self, channels: Sequence[Channel], callback: Callable[[int, list[Floats]], None]
    ) -> None:
        """Call `callback(tick, inputs)` once all periodic `channels` have a message for a tick."""
        synchronizer = _TickSynchronizer(channels, callback)
        for index, channel in enumerate(channels):
            self.subscribe_stamped(channel, functools.partial(synchronizer.add_sample, index))

    def subscribe_stamped(self, channel: Channel, callback: Callable[[int, Floats], None]) -> None:
        """Call `callback(tick, values)` for each message on `channel`."""
        decode = create_decoder(channel.codec)

        def on_message(data: bytes) -> None:
            stamp_ns, _, values = decode(data)
            callback(self.graph.get_tick(stamp_ns), np.array(values))

        message_class = get_message_class(channel.codec.ros_type)
        self.subscribe_reliably(
            message_class, channel.topic, on_message, required=not channel.sporadic, raw=True
        )

    def get_pending_connections(self) -> Iterator[str]:
        """Describe each declared connection of this node that is not established yet."""
        for subscription in self._required_subscriptions:
            if subscription.get_publisher_count() == 0:
                topic = self.to_graph_name(subscription.topic_name)
                node_name = self.graph.publishers.get(topic, "a node")
                yield f"{node_name} to publish {topic} ({subscription.msg_type.__name__})"
        for publisher in self.publishers:
            topic = self.to_graph_name(publisher.topic_name)
            expected = self._expected_subscribers.get(topic, set())
            # Compare names too, because the count includes tools such as `ros2 topic echo`.
            missing = expected - {
                self.to_graph_name(f"{info.node_namespace.rstrip('/')}/{info.node_name}")
                for info in self.get_subscriptions_info_by_topic(topic)
            }
            if missing or publisher.get_subscription_count() < len(expected):
                yield f"{', '.join(sorted(missing or expected))} to subscribe to {topic}"


class _TickSynchronizer:
    """Groups samples by tick. A sporadic channel contributes its latest value, empty at first."""

    def __init__(
        self, channels: Sequence[Channel], callback: Callable[[int, list[Floats]], None]
    ) -> None:
        self._callback = callback
        self._channel_count = len(channels)
        self._sporadic: dict[int, Floats] = {
            index: np.empty(0) for index, channel in enumerate(channels) if channel.sporadic
        }
        self._pending: dict[int, dict[int, Floats]] = {}
        self._delivered_tick = -1

    def add_sample(self, channel_index: int, tick: int, values: Floats) -> None:
        if channel_index in self._sporadic:
            self._sporadic[channel_index] = values
        elif tick > self._delivered_tick:
            samples = self._pending.setdefault(tick, {})
            samples[channel_index] = values
            if len(samples) + len(self._sporadic) == self._channel_count:
                samples = self._pending.pop(tick) | self._sporadic
                self._delivered_tick = tick
                self._callback(tick, [samples[index] for index in range(self._channel_count)])
