"""Binding of the user's own topics and TF frames to an experiment's channels."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ethobot_core.errors import InputError
from ethobot_core.graph import Channel, Graph
from ethobot_core.graph.scene import Limit
from ethobot_core.graph.standard_channels import remove_robot_number
from ethobot_core.messages import FORCE, POSE, JointStateCodec
from ethobot_drivers.rig.config import Rig, Source


@dataclass(frozen=True)
class SourceBinding:
    """The configuration of a node that republishes the user's topics as channels."""

    robot: str
    """The robot whose sensors these are, or "" for poses and other shared channels."""
    sources: dict[Channel, Source]
    arena_frame: str

    @property
    def outputs(self) -> tuple[Channel, ...]:
        return tuple(self.sources)

    @property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(
            make_tension_limit(channel.topic, channel.codec.names[0], source.limit)
            for channel, source in self.sources.items()
            if source.limit is not None
        )


def make_tension_limit(topic: str, value_name: str, max_force: float) -> Limit:
    """Create the guard's limit for a force sensor, with `max_force` in N."""
    return Limit(topic, value_name, high=max_force, description="a cable is over its tension limit")


def match_sources(rig: Rig, graph: Graph) -> dict[Channel, Source]:
    """Return the rig's `sources` by channel. Without a camera, every pose has one.

    Sources of robots that `graph` does not have are ignored.

    Raises:
        InputError: A key is not a sensor of the experiment, or a setting does not suit its channel.
    """
    computed = {channel for spec in graph.controllers for channel in spec.outputs}
    computed |= {command.channel for command in graph.commands}
    channels = {
        topic: channel for topic, channel in graph.channels.items() if channel not in computed
    }
    patterns = set(map(remove_robot_number, channels))
    poses = [channel for channel in graph.required_sensors if channel.codec == POSE]
    sources = {} if rig.camera else dict.fromkeys(poses, Source())
    for name, source in rig.sources.items():
        if channel := channels.get(f"/{name}"):
            sources[channel] = _validate_source(name, source, channel, graph)
        elif remove_robot_number(f"/{name}") not in patterns:
            names = [topic.lstrip("/") for topic in channels]
            hint = "".join(
                f" Did you mean `{n}`?" for n in difflib.get_close_matches(name, names, 1)
            )
            raise InputError(f"unknown key `sources.{name}`.{hint}\nValid keys: {', '.join(names)}")
    return sources


def is_direct(channel: Channel, source: Source) -> bool:
    """Return whether the user's node publishes the channel's own topic."""
    return source.frame is None and source.topic in (None, channel.topic)


def get_default_fields(channel: Channel, message: Any) -> Sequence[str]:
    """Return the fields of `message` that hold the channel's values, for a source without any."""
    codec = channel.codec
    if hasattr(message, "data"):
        is_array = hasattr(message.data, "__len__")
        return [f"data.{index}" for index in range(len(codec.names))] if is_array else ["data"]
    if isinstance(codec, JointStateCodec):
        return [f"{quantity}.{joint}" for quantity in codec.quantities for joint in codec.joints]
    return codec.names


def read_field(message: Any, field: str) -> float:
    """Read a number from a message.

    Args:
        message: A ROS message.
        field: A dotted path of attributes. In an array, a part is an index or, in a message with a
            `name` array such as JointState, one of those names.

    Raises:
        InputError: `field` is not a number in `message`.
    """
    value = message
    try:
        for part in field.split("."):
            if hasattr(value, "__len__"):
                value = value[int(part) if part.isdecimal() else list(message.name).index(part)]
            else:
                value = getattr(value, part)
        return float(value)
    except (AttributeError, IndexError, TypeError, ValueError):
        type_name = type(message).__name__
        raise InputError(f"the {type_name} has no number `{field}`; set `fields`") from None


def _validate_source(name: str, source: Source, channel: Channel, graph: Graph) -> Source:
    is_pose, names = channel.codec == POSE, channel.codec.names
    is_forwarded = not is_direct(channel, source)
    allowed_keys = {
        "frame": is_pose,
        "offset": is_pose and is_forwarded,
        "fields": is_forwarded and not is_pose,
        "scale": is_forwarded and not is_pose,
        "limit": channel.codec == FORCE,
    }
    for key, is_allowed in allowed_keys.items():
        if not is_allowed and getattr(source, key) != getattr(Source(), key):
            condition = "" if is_forwarded else " that your node publishes directly"
            raise InputError(f"sources.{name}: `{key}` does not apply to this channel{condition}")
    if source.fields and len(source.fields) != len(names):
        raise InputError(f"sources.{name}.fields: expected one for each of {', '.join(names)}")
    if is_forwarded and source.topic in graph.channels:
        raise InputError(f"sources.{name}: {source.topic} is another of ethobot's own topics")
    return source
