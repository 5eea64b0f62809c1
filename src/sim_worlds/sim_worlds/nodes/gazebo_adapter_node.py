"""The node that converts between Gazebo's topics and the experiment's, in lockstep."""

import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rclpy.context import Context
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image

from ethobot_core.bags import read_stamp_ns
from ethobot_core.errors import RunError
from ethobot_core.graph import Channel, Graph
from ethobot_core.messages import get_stamp_ns
from ethobot_core.ros.channel_node import (
    HEARTBEAT,
    RELIABLE_QOS,
    ChannelNode,
    set_stamp,
)
from ethobot_core.ros.clock import CLOCK_TOPIC, ManualClock
from ethobot_core.ros.deserialization import get_message_class
from sim_worlds.bridge_config import BRIDGE_NAMESPACE
from sim_worlds.camera import IMAGE_CHANNEL, make_ground_truth_channel
from sim_worlds.nodes.step_client import ServiceStepClient, TopicStepClient
from sim_worlds.template import TopicValues
from sim_worlds.world import GazeboWorld

_POLL_PERIOD_S = 0.005
_WARM_UP_PERIOD_S = 0.25
_RESPONSE_TIMEOUT_S = 3.0
"""After this wait for a required response the world advances, and the guard detects the fault."""


class GazeboAdapterNode(ChannelNode):
    """Publishes a tick's readings, waits for the commands, and then steps Gazebo by one tick.

    CPU load therefore slows a trial without changing its result. Before and after the trial, the
    world is paused, `/clock` keeps advancing, and the last readings are republished.

    If `is_autonomous`, it needs no guard: the world runs at once, and waits for no command.
    """

    def __init__(
        self,
        world: GazeboWorld,
        graph: Graph,
        has_ros_gz: bool,
        context: Context,
        *,
        is_autonomous: bool = False,
    ) -> None:
        self._tick_clock = ManualClock()
        super().__init__("/gazebo", {"step": world.step_size_s}, context, self._tick_clock)
        self._world, self._graph = world, graph
        self._period_s = 1 / graph.rate_hz
        self._response_timeout_s = min(_RESPONSE_TIMEOUT_S, world.config.timeout / 2)
        self._step_client = ServiceStepClient(self) if has_ros_gz else TopicStepClient(self)
        self._world_time_ns = 0
        self._is_autonomous = self._is_running = is_autonomous
        self._is_warmed_up = self._is_response_required = False
        self._wake_time, self._real_time_deadline = math.inf, -math.inf
        self._unseen_sensors = {channel.topic for channel in world.sensors}
        self._pending_sensors: set[str] = set()
        self._pending_responses: set[str] = set()
        self._timed_out_topics = {HEARTBEAT.topic}
        """These topics are not awaited until their next message arrives."""
        self._gazebo_readings: dict[str, Sequence[float]] = {}
        self._readings: TopicValues = {}
        self._image: Any = None
        self._commands = {
            command.channel.topic: [0.0] * len(command.low) for command in graph.commands
        }
        self._tracked_bodies = {body.topic: body for body in graph.bodies if world.config.camera}
        self._connect_to_gazebo()
        self._connect_to_graph()
        self.create_timer(_POLL_PERIOD_S, self._on_timer)

    def get_pending_connections(self) -> Iterator[str]:
        """Yield a description of each connection that the bridge has not made yet."""
        if not self._step_client.is_ready():
            yield "the bridge to start"
        for topic, (publisher, _, _) in self._motors.items():
            if not publisher.get_subscription_count():
                yield f"the bridge to subscribe to {topic}"

    def warm_up(self) -> str:
        """Start stepping until all sensors publish. Return what is missing, or "". Thread-safe."""
        if self._is_warmed_up:
            return ""
        if self._world_time_ns == 0:
            self._wake_time = 0.0
        missing_topics = sorted(self._unseen_sensors.copy() or self._pending_sensors.copy())
        return f"Gazebo to publish {', '.join(missing_topics)}"

    def _connect_to_gazebo(self) -> None:
        for channel in self._world.sensors:
            ros_type = get_message_class(channel.codec.ros_type)
            callback = functools.partial(self._on_sensor, channel, ros_type)
            self.create_subscription(
                ros_type, BRIDGE_NAMESPACE + channel.topic, callback, 1, raw=True
            )
        self._motors = {}
        for channel in self._world.template.motors:
            ros_type, topic = get_message_class(channel.codec.ros_type), channel.topic
            publisher = self.create_publisher(ros_type, BRIDGE_NAMESPACE + topic, RELIABLE_QOS)
            self._motors[topic] = publisher, ros_type(), channel.codec

    def _connect_to_graph(self) -> None:
        self._reading_publishers = {}
        for channel in self._graph.required_sensors:
            body = self._tracked_bodies.get(channel.topic)
            output = make_ground_truth_channel(body) if body else channel
            self._reading_publishers[channel.topic] = self.create_channel_publisher(output)
        self._clock_message = Clock()
        self._clock_publisher = self.create_publisher(Clock, CLOCK_TOPIC, RELIABLE_QOS)
        if self._tracked_bodies:
            self._image_publisher = self.create_publisher(Image, IMAGE_CHANNEL.topic, 5)
        for topic in (*self._commands, *self._tracked_bodies):
            self._subscribe_messages(self._graph.channels[topic], self._on_response)
        if not self._is_autonomous:
            self._subscribe_messages(HEARTBEAT, self._on_heartbeat)

    def _subscribe_messages(
        self, channel: Channel, callback: Callable[[Channel, Any], None]
    ) -> None:
        ros_type = get_message_class(channel.codec.ros_type)
        on_message = functools.partial(callback, channel)
        self.create_subscription(ros_type, channel.topic, on_message, RELIABLE_QOS)

    def _on_timer(self) -> None:
        if time.monotonic() < self._wake_time:
            return
        if self._is_warmed_up:
            if self._is_response_required:
                self._timed_out_topics |= self._pending_responses
            self._finish_tick()
        elif self._unseen_sensors:
            # Sensors publish only during a step, which a new subscriber can miss, so step again.
            self._step_world(self._world.camera.ticks_per_frame if self._tracked_bodies else 1)
            self._wake_time = time.monotonic() + _WARM_UP_PERIOD_S

    def _on_sensor(self, channel: Channel, ros_type: Any, data: bytes) -> None:
        stamp_ns = read_stamp_ns(data)
        if stamp_ns > self._world_time_ns:
            raise RunError(f"another client stepped or unpaused Gazebo: {channel.topic} is ahead")
        if stamp_ns % self._world.period_ns == 0:
            self._unseen_sensors.discard(channel.topic)
        if stamp_ns < self._world_time_ns or channel.topic not in self._pending_sensors:
            return
        message = deserialize_message(data, ros_type)
        if channel is IMAGE_CHANNEL:
            self._image = message
        else:
            self._gazebo_readings[channel.topic] = channel.codec.decode(message)
        self._pending_sensors.remove(channel.topic)
        if not self._pending_sensors:
            self._readings = self._world.template.sense(self._gazebo_readings)
            if missing := sorted(self._reading_publishers.keys() - self._readings.keys()):
                raise RunError(f"the template's `sense` does not return {', '.join(missing)}")
            self._is_warmed_up = True
            self._begin_tick()

    def _on_heartbeat(self, channel: Channel, message: Any) -> None:
        _, is_running, *_ = channel.codec.decode(message)
        was_running, self._is_running = self._is_running, bool(is_running)
        self._timed_out_topics.discard(channel.topic)
        if self._pending_sensors:
            return
        if not was_running:
            # Publish after the heartbeat, so that all nodes have started by the first reading.
            self._publish_readings()
        if not self._is_running:
            self._set_pending_responses(set(), is_required=False)

    def _on_response(self, channel: Channel, message: Any) -> None:
        self._timed_out_topics.discard(topic := channel.topic)
        if topic in self._commands:
            self._commands[topic] = list(channel.codec.decode(message))
        if topic in self._pending_responses and get_stamp_ns(message) >= self._tick_clock.time_ns:
            self._pending_responses.remove(topic)
            if not self._pending_responses:
                self._finish_tick()

    def _begin_tick(self) -> None:
        self._tick_clock.time_ns += self._world.period_ns
        set_stamp(self._clock_message.clock, self._tick_clock.time_ns)
        self._clock_publisher.publish(self._clock_message)
        if self._is_running:
            self._publish_readings()
        else:
            self._set_pending_responses({HEARTBEAT.topic}, is_required=True)

    def _finish_tick(self) -> None:
        self._pending_responses.clear()
        if not self._is_running:
            self._begin_tick()
            return
        if self._world.config.real_time:
            deadline, now = self._real_time_deadline + self._period_s, time.monotonic()
            self._real_time_deadline = max(deadline, now - self._period_s)
            time.sleep(max(self._real_time_deadline - now, 0.0))
        for topic, values in self._world.template.drive(self._commands).items():
            publisher, message, codec = self._motors[topic]
            codec.encode(message, [float(value) for value in values])
            publisher.publish(message)
        self._image, self._wake_time = None, math.inf
        self._step_world(1)

    def _step_world(self, tick_count: int) -> None:
        world = self._world
        self._world_time_ns += tick_count * world.period_ns
        self._pending_sensors = {channel.topic for channel in world.sensors}
        if self._world_time_ns % (world.camera.ticks_per_frame * world.period_ns):
            self._pending_sensors.discard(IMAGE_CHANNEL.topic)
        self._step_client.request_steps(tick_count * world.steps_per_tick)

    def _publish_readings(self) -> None:
        for topic, publish in self._reading_publishers.items():
            publish(self._readings[topic])
        response_topics = set(self._commands)
        if has_image := self._image is not None:
            self._image.header.frame_id = IMAGE_CHANNEL.frame
            set_stamp(self._image.header.stamp, self._tick_clock.time_ns)
            self._image_publisher.publish(self._image)
            response_topics.update(self._tracked_bodies)
        # External nodes run at their own rate, and controllers may skip ticks without an image.
        are_all_managed = len(self._graph.managed_controllers) == len(self._graph.controllers)
        is_required = are_all_managed and (has_image or not self._tracked_bodies)
        self._set_pending_responses(
            response_topics, is_required=is_required and not self._is_autonomous
        )

    def _set_pending_responses(self, topics: set[str], *, is_required: bool) -> None:
        """Finish the tick when all `topics` respond. Unless required, wait at most one period."""
        self._pending_responses = topics - self._timed_out_topics
        self._is_response_required = is_required and bool(self._pending_responses)
        timeout_s = self._response_timeout_s if self._is_response_required else self._period_s
        self._wake_time = time.monotonic() + timeout_s
