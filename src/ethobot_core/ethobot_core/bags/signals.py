"""Conversion of a bag's topics to time series for analysis."""

from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ethobot_core.bags.batch import Batch, Integers
from ethobot_core.bags.cdr_columns import Columns, get_stamps_ns, read_columns
from ethobot_core.bags.frames import Samples, resolve_poses
from ethobot_core.bags.message_definitions import Topic, deserialize_message
from ethobot_core.bags.reader import Bag
from ethobot_core.errors import InputError
from ethobot_core.experiment.quality import Quality
from ethobot_core.graph import Channel
from ethobot_core.graph.standard_channels import parse_pose_topic
from ethobot_core.messages import NANOSECONDS_PER_SECOND, POSE, TWIST, YAW, MessageCodec
from ethobot_core.plausibility.clock import correct_stamp_steps
from ethobot_core.plausibility.stage import MAX_REPEATED_FRACTION, describe_clock_steps
from ethobot_core.types import Floats, Signal

_MIN_UNIX_TIME_NS = 10**8 * NANOSECONDS_PER_SECOND
"""Larger stamps are Unix times, and smaller ones count from the start of a trial."""

_ADAPTERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    (POSE.ros_type, "nav_msgs/msg/Odometry"): lambda message: message.pose,
    (POSE.ros_type, "geometry_msgs/msg/PoseWithCovarianceStamped"): lambda message: message.pose,
    (POSE.ros_type, "geometry_msgs/msg/Pose"): lambda message: SimpleNamespace(pose=message),
    (POSE.ros_type, "geometry_msgs/msg/TransformStamped"): lambda message: SimpleNamespace(
        pose=SimpleNamespace(
            position=message.transform.translation, orientation=message.transform.rotation
        )
    ),
    (TWIST.ros_type, "geometry_msgs/msg/Twist"): lambda message: SimpleNamespace(twist=message),
}
"""Conversions for third-party trackers and bases, by (expected type, recorded type)."""


class _SampleBuffer:
    """Accumulates a topic's samples in byte arrays, which avoids a final concatenation."""

    def __init__(self) -> None:
        self.corrupt_count = 0
        self.frame_ids: set[bytes] = set()
        self._buffers = bytearray(), bytearray(), bytearray()

    def append_samples(self, samples: Samples) -> None:
        for buffer, array in zip(self._buffers, samples, strict=True):
            buffer.extend(array.tobytes())

    def replace_samples(self, samples: Samples) -> None:
        self._buffers = bytearray(), bytearray(), bytearray()
        self.append_samples(samples)

    def get_samples(self) -> Samples | None:
        stamps, log_times, values = (np.frombuffer(buffer, np.int64) for buffer in self._buffers)
        if not len(stamps):
            return None
        return Samples(stamps, log_times, values.view(np.float64).reshape(len(stamps), -1))


def read_signals(bag: Path | Bag, channels: Mapping[str, Channel]) -> dict[str, Signal]:
    """Read `channels` and all pose topics. Raise `InputError` if the bag has no pose."""
    bag = bag if isinstance(bag, Bag) else Bag(bag)
    signals = read_channels(bag, channels, include_all_poses=True)
    if not any(map(_is_pose_topic, signals)):
        required = list(filter(_is_pose_topic, channels)) or ["/NAME/pose"]
        raise bag.make_missing_topics_error(required)
    return signals


def read_channels(
    bag: Bag,
    channels: Mapping[str, Channel],
    *,
    include_all_poses: bool = False,
    include_message_index: bool = False,
) -> dict[str, Signal]:
    """Read the `channels` that are in `bag`, sorted by stamp.

    Time is in s: the trial clock in ethobot's bags, and since the first message in others.
    `include_all_poses` adds other bodies, also from /tf, and puts the poses in one frame.
    `include_message_index` appends a column with each message's index in the bag.
    """
    buffers: dict[str, _SampleBuffer] = {}
    message_count = 0
    for batch in bag.read_batches():
        for topic, rows in batch.group_by_topic():
            is_extra_pose = include_all_poses and _is_pose_topic(topic.name)
            codec = channels[topic.name].codec if topic.name in channels else is_extra_pose and POSE
            if not codec or not _can_decode(codec, topic):
                continue
            buffer = buffers.setdefault(topic.name, _SampleBuffer())
            parts = []
            try:
                for group in read_columns(batch, topic, rows):
                    if group.message is None:
                        buffer.corrupt_count += len(group.rows)
                        continue
                    values = _decode_values(batch, topic, group, codec)
                    if include_message_index:
                        values = np.c_[values, message_count + group.rows]
                    if codec == POSE and hasattr(group.message, "header"):
                        buffer.frame_ids.update(np.unique(group.message.header.frame_id).tolist())
                    log_times = batch.log_times[group.rows]
                    parts.append((group.rows, _get_stamps(group), log_times, values))
            except (ValueError, AttributeError) as error:
                raise InputError(f"{bag.path}: cannot read {topic.name}: {error}") from error
            if parts:
                # Groups differ in message layout. Clock steps are detected in write order.
                indices, *columns = map(np.concatenate, zip(*parts, strict=True))
                order = np.argsort(indices) if len(parts) > 1 else slice(None)
                buffer.append_samples(Samples(*(column[order] for column in columns)))
        message_count += len(batch.topic_ids)
    if bag.select_namespace([topic for topic in channels if not channels[topic].sporadic]):
        return read_channels(
            bag,
            channels,
            include_all_poses=include_all_poses,
            include_message_index=include_message_index,
        )
    if include_all_poses:
        frame_ids = {name: buffers[name].frame_ids for name in filter(_is_pose_topic, buffers)}
        expected = list(filter(_is_pose_topic, channels))
        for name, poses in resolve_poses(bag, expected, frame_ids).items():
            buffers.setdefault(name, _SampleBuffer()).replace_samples(poses)
    for name, buffer in buffers.items():
        if buffer.corrupt_count:
            bag.read_errors.append(f"{buffer.corrupt_count} messages on {name} are corrupt")
    # Figures list bodies in topic order, so it must not depend on the order of arrival.
    names = [name for name in dict.fromkeys([*channels, *sorted(buffers)]) if name in buffers]
    topics = {name: samples for name in names if (samples := buffers.pop(name).get_samples())}
    sporadic = {name for name, channel in channels.items() if channel.sporadic}
    bag.stamp_quality = {}
    for name in topics.keys() - sporadic:
        topics[name], bag.stamp_quality[name] = _correct_stamps(topics[name])
    signals, bag.origin_s = _align_clocks(topics, sporadic)
    return signals


def shift_to_bag_clock(bag: Bag, signals: Mapping[str, Signal]) -> dict[str, Signal]:
    """Subtract `bag.origin_s` from the times of `signals`, which are stamps in s."""
    return {name: Signal(time - bag.origin_s, values) for name, (time, values) in signals.items()}


def _is_pose_topic(name: str) -> bool:
    return parse_pose_topic(name) is not None


def _can_decode(codec: MessageCodec, topic: Topic) -> bool:
    return topic.ros_type == codec.ros_type or (codec.ros_type, topic.ros_type) in _ADAPTERS


def _get_stamps(group: Columns) -> Integers:
    if hasattr(group.message, "header"):
        return get_stamps_ns(group.message)
    return np.zeros(len(group.rows), np.int64)


def _decode_values(batch: Batch, topic: Topic, group: Columns, codec: MessageCodec) -> Floats:
    adapt = _ADAPTERS.get((codec.ros_type, topic.ros_type), lambda message: message)
    values = np.empty((len(group.rows), len(codec.names)))
    try:
        with np.errstate(all="ignore"):
            for index, column in enumerate(codec.decode(adapt(group.message))):
                values[:, index] = column
    except (TypeError, ValueError):  # The codec only works on scalars.
        for index, row in enumerate(group.rows):
            message = deserialize_message(topic, batch.get_message_bytes(row))
            values[index] = codec.decode(adapt(message))
    if codec == POSE:
        # Motion-capture drivers send a zero quaternion for a hidden body.
        q = adapt(group.message).pose.orientation
        values[(q.x == 0) & (q.y == 0) & (q.z == 0) & (q.w == 0), YAW] = np.nan
    return values


def _correct_stamps(samples: Samples) -> tuple[Samples, Quality]:
    """Remove clock steps, and count the messages that a later one with the same stamp replaces."""
    stamps, is_set = samples.stamps.copy(), samples.stamps != 0
    stamps[is_set], steps_s = correct_stamp_steps(stamps[is_set], samples.log_times[is_set])
    quality = describe_clock_steps(steps_s)
    if np.ptp(stamps) and (np.diff(stamps) <= 0).any():
        order = np.argsort(stamps, kind="stable")
        is_repeated = np.diff(stamps[order]) == 0
        count = int(is_repeated.sum())
        quality += Quality(sample_count=count, repeated_samples=count)
        values = np.nan_to_num(samples.values[order])
        conflict_count = np.sum(is_repeated & (values[1:] != values[:-1]).any(axis=1))
        if conflict_count > MAX_REPEATED_FRACTION * len(stamps):
            fault = f"{conflict_count:,} stamps are repeated with different poses"
            quality += Quality(faults=(f"{fault}; expected one publisher with a running clock",))
    return samples._replace(stamps=stamps), quality


def _align_clocks(
    topics: dict[str, Samples], sporadic: set[str]
) -> tuple[dict[str, Signal], float]:
    """Return the signals on a common clock, and its origin in s.

    A topic without usable stamps is timed by its log times minus the others' median latency.
    """
    stamped = [name for name in topics if name not in sporadic and np.ptp(topics[name].stamps)]
    latencies = [np.median(topics[name].log_times - topics[name].stamps) for name in stamped]
    latency = int(np.median(latencies)) if latencies else 0
    times = {
        name: samples.stamps if name in stamped else samples.log_times - latency
        for name, samples in topics.items()
    }
    unix_times = [time[time > _MIN_UNIX_TIME_NS] for time in times.values()]
    origin = min((int(time.min()) for time in unix_times if len(time)), default=0)
    signals = {}
    for name, time in times.items():
        if origin and time.max() < _MIN_UNIX_TIME_NS:
            time = topics[name].log_times - latency  # The device stamps with its uptime.
        order = _get_sample_order(time, topics[name].log_times, is_unix_time=bool(origin))
        time_s = (time[order] - origin) / NANOSECONDS_PER_SECOND
        signals[name] = Signal(time_s, topics[name].values[order])
    return signals, origin / NANOSECONDS_PER_SECOND


def _get_sample_order(time: Integers, log_times: Integers, *, is_unix_time: bool) -> Any:
    """Return an index that sorts `time`, keeps the last of equal stamps and drops unset stamps."""
    if (np.diff(time, prepend=0 if is_unix_time else -1) > 0).all():
        return slice(None)
    order = np.lexsort((log_times, time))
    order = order[np.append(np.diff(time[order]) > 0, True)]
    return order[time[order] > 0] if is_unix_time else order
