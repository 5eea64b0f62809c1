"""Reading of a bag in any storage format."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ethobot_core.bags.batch import Batch
from ethobot_core.bags.discovery import find_storage_files, get_storage_suffix, read_metadata
from ethobot_core.bags.message_definitions import Topic, deserialize_message
from ethobot_core.bags.namespaces import find_foreign_topics, find_team_namespaces
from ethobot_core.bags.storage import StorageError, read_storage
from ethobot_core.errors import InputError
from ethobot_core.experiment.quality import Quality

FORMAT = 1
FORMAT_KEY = "ethobot_format"
DROPPED_KEY = "ethobot_dropped"

_MAX_LISTED_NAMES = 40


class Bag:
    """A recording, read sequentially with bounded memory.

    Args:
        path: A rosbag2 directory, an output directory, or an MCAP, SQLite or ROS 1 file.
        remap: New topic names by recorded name. The new name `/` selects a team's namespace.

    Raises:
        InputError: `path` is not a bag, or has an unknown format version.
    """

    def __init__(self, path: Path | str, remap: Mapping[str, str] | None = None) -> None:
        path = Path(path)
        self.path = path / "bag" if (path / "bag").is_dir() else path
        self._remap = {name: new for name, new in (remap or {}).items() if new != "/"}
        self._requested_namespaces = sorted((remap or {}).keys() - self._remap.keys())
        self._namespace = ""
        self._foreign_topics: set[str] = set()
        self._topics: dict[str, str] | None = None
        self.origin_s = 0.0
        """The stamp that is time 0 of the signals that were last read."""
        self.read_errors: list[str] = []
        """Descriptions of the data that the last read could not recover."""
        self.stamp_quality: dict[str, Quality] = {}
        """The clock steps and repeated stamps in the signals that were last read, by topic."""
        if not self.path.exists():
            raise InputError(f"{path}: no such file or directory")
        self._files = find_storage_files(self.path) if self.path.is_dir() else [self.path]
        if not self._files or not get_storage_suffix(self._files[0]):
            raise InputError(f"{path}: not a bag; expected .mcap, .db3 or .bag files")
        metadata = read_metadata(self.path)
        files, custom_data = metadata.get("relative_file_paths"), metadata.get("custom_data")
        self._expected_files = files if isinstance(files, list) else []
        self.custom_data: dict[str, Any] = custom_data if isinstance(custom_data, dict) else {}
        if (actual := str(self.custom_data.get(FORMAT_KEY, FORMAT))) != str(FORMAT):
            raise InputError(f"{path}: bag format {actual} is unknown; this ethobot reads {FORMAT}")

    @property
    def warnings(self) -> list[str]:
        """The errors of the last read, and the messages that the recorder dropped."""
        dropped = self.custom_data.get(DROPPED_KEY)
        recorder_errors = [f"the recorder dropped messages: {dropped}"] if dropped else []
        return [f"{self.path}: {error}." for error in (*self.read_errors, *recorder_errors)]

    @property
    def topics(self) -> dict[str, str]:
        """Message types by topic name. Reads the entire bag unless it has already been read."""
        if self._topics is None:
            for _ in self.read_batches():
                pass
        return self._topics or {}

    def format_topics(self) -> str:
        """Format the topics and their types for an error message."""
        topics = [f"{name} ({type_.rpartition('/')[2]})" for name, type_ in self.topics.items()]
        return _format_names(topics) or "none"

    def make_missing_topics_error(self, required: Collection[str]) -> InputError:
        """Return the error for a bag that has no messages on the `required` topics."""
        causes = "".join(f"{error}; " for error in self.read_errors)
        return InputError(
            f"{self.path}: {causes}no usable messages on {_format_names(list(required))}.\n"
            f"Its topics are {self.format_topics()}; --remap RECORDED:=EXPECTED renames one"
        )

    def read_batches(self) -> Iterator[Batch]:
        """Yield all messages in batches, and update `topics` and `read_errors`."""
        topics: dict[str, str] = {}
        self.read_errors = []
        # Counts are compared rather than names, since the user may have renamed the files.
        if len(self._files) < len(self._expected_files):
            expected = {Path(str(file)).name for file in self._expected_files}
            missing = sorted(expected - {file.name for file in self._files})
            self.read_errors.append(f"{_format_names(missing)} of this split bag is missing")
        for file in self._files:
            errors: list[str] = []
            try:
                for batch in read_storage(file, errors):
                    remapped = {
                        key: self._remap_topic(topic)
                        for key, topic in batch.topics.items()
                        if normalize_topic_name(topic.name) not in self._foreign_topics
                    }
                    topics |= {topic.name: topic.ros_type for topic in remapped.values()}
                    yield dataclasses.replace(batch, topics=remapped)
            except StorageError as error:
                if not topics and file == self._files[-1]:
                    raise InputError(f"{file}: {error}") from error
                errors.append(str(error))
            prefix = f"{file.name}: " if len(self._files) > 1 else ""
            self.read_errors += [prefix + error for error in errors]
        self._topics = topics

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Yield (topic, log time in ns, deserialized message) for `topics`, in write order."""
        for batch in self.read_batches():
            selected = {key: topic for key, topic in batch.topics.items() if topic.name in topics}
            for row, topic_id in enumerate(batch.topic_ids.tolist()):
                if topic := selected.get(topic_id):
                    try:
                        message = deserialize_message(topic, batch.get_message_bytes(row))
                    except Exception as error:
                        raise InputError(f"{self.path}: {topic.name}: {error}") from error
                    yield topic.name, int(batch.log_times[row]), message

    def remap_name(self, recorded_name: str) -> str:
        """Apply `remap` to the name of a topic or TF frame. The result has a leading slash."""
        name = normalize_topic_name(recorded_name)
        is_in_namespace = name.startswith(f"{self._namespace}/")
        return self._remap.get(
            name, name.removeprefix(self._namespace) if is_in_namespace else name
        )

    def select_namespace(self, expected_topics: Collection[str]) -> bool:
        """Read a namespaced team's topics under their plain names from now on.

        Returns:
            Whether the names have changed, which they do at most once.

        Raises:
            InputError: The bag has several teams, and `remap` does not select one of them.
        """
        if self._namespace:
            return False
        namespaces = find_team_namespaces(self.topics, expected_topics)
        candidates = self._requested_namespaces or namespaces
        if not candidates or "" in candidates:
            return False
        if len(candidates) > 1 or candidates[0] not in namespaces:
            raise InputError(
                f"{self.path}: the experiment's topics are in the namespaces "
                f"{_format_names([name or '/' for name in namespaces]) or 'none'}; "
                "select one with --remap NAMESPACE:=/"
            )
        (namespace,) = candidates
        topics = self.topics.keys() - self._remap.values()
        self._foreign_topics = find_foreign_topics(topics, namespace, expected_topics)
        self._namespace, self._topics = namespace, None
        return True

    def _remap_topic(self, topic: Topic) -> Topic:
        return topic._replace(name=self.remap_name(topic.name))


def parse_remaps(rules: Sequence[str]) -> dict[str, str]:
    """Parse `RECORDED:=EXPECTED` rules into the `remap` argument of `Bag`."""
    remap = {}
    for rule in rules:
        recorded, _, expected = rule.replace(":=", "=").partition("=")
        if not recorded.strip() or not expected.strip():
            raise InputError(f"--remap {rule}: expected RECORDED:=EXPECTED")
        remap[normalize_topic_name(recorded.strip().rstrip("/"))] = normalize_topic_name(expected)
    return remap


def normalize_topic_name(name: str) -> str:
    """Return `name` with exactly one leading slash."""
    return "/" + name.strip().lstrip("/")


def _format_names(names: Sequence[str]) -> str:
    omitted = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (f" and {omitted} more" if omitted > 0 else "")
