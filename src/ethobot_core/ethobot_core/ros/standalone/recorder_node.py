"""A recorder that runs without a guard, from its own start until it is stopped."""

from pathlib import Path

from rclpy.context import Context

from ethobot_core.graph import RECORDER, Channel
from ethobot_core.ros.bag_recorder import BagRecorder, RawCallback
from ethobot_core.ros.channel_node import BEST_EFFORT_QOS, ChannelNode
from ethobot_core.ros.clock import WallClock
from ethobot_core.ros.realtime.recorder_node import EXCLUDED_TYPES

_DISCOVERY_PERIOD_S = 0.2


class StandaloneRecorderNode(ChannelNode):
    """Records `channels` and the other topics of its namespace unchanged, at `clock`'s time."""

    def __init__(
        self, channels: list[Channel], bag_path: Path, context: Context, clock: WallClock
    ) -> None:
        super().__init__(RECORDER, {"bag": bag_path}, context, clock)
        self.bag = BagRecorder(self, bag_path)
        for channel in channels:
            callback = self._create_callback(channel.topic)
            self.bag.subscribe(channel.topic, channel.codec.ros_type, BEST_EFFORT_QOS, callback)
        self.bag.open()
        self.create_timer(_DISCOVERY_PERIOD_S, self._subscribe_new_topics)
        if clock.is_simulated:
            # A simulated clock follows `/clock` only while it has a timer.
            clock.create_timer(self, _DISCOVERY_PERIOD_S, self._subscribe_new_topics)

    def close(self) -> None:
        """Finish the bag."""
        self.bag.close()

    def _create_callback(self, topic: str, _message_class: type | None = None) -> RawCallback:
        return lambda data, _: self.bag.write(topic, self.run_clock.get_stamp_ns(), data)

    def _subscribe_new_topics(self) -> None:
        self.bag.subscribe_new_topics(self._create_callback, EXCLUDED_TYPES)
