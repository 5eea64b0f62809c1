"""The executable that `ros2 run tag_tracker` starts."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ethobot_core.ros.names import GlobalName
from ethobot_core.ros.standalone.executable import Executable
from ethobot_core.ros.standalone.request import NodeRequest
from ethobot_core.settings import setting
from tag_tracker.config import TrackerConfig
from tag_tracker.transport import enable_large_image_transport


@dataclasses.dataclass(frozen=True)
class TrackerFile:
    """The tracker node's parameter besides the keys of `TrackerConfig`."""

    config: Path | None = setting(None, "A file of the other keys, which parameters override")


@contextlib.contextmanager
def _select_transport() -> Iterator[None]:
    enable_large_image_transport()
    yield


def _create_tracker_nodes(request: NodeRequest) -> Iterator[Any]:
    from tag_tracker.nodes.tracker_node import TrackerNode

    config = request.parse_remaining(TrackerConfig, request.parse_section(TrackerFile).config)
    topic = config.topic or "camera/image_raw"
    topic = GlobalName(topic) if topic.startswith("/") else topic
    always_search = config.search == "always"
    yield TrackerNode(config.load_setup(), request.context, topic, config.max_wait, always_search)


TRACKER_NODE = Executable(
    ("tag_tracker",), (TrackerFile, TrackerConfig), _create_tracker_nodes, _select_transport
)
