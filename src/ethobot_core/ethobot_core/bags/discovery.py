"""Discovery of a bag's storage files and metadata."""

import re
from pathlib import Path
from typing import Any

import yaml

METADATA_FILE = "metadata.yaml"
METADATA_ROOT = "rosbag2_bagfile_information"

_STORAGE_SUFFIX = re.compile(r"(\.mcap|\.db3)(\.zstd)?$|(\.bag)$", re.IGNORECASE)
_SPLIT_FILE_NAME = re.compile(r"(.*)_([0-9]+)\.(mcap|db3)(\.zstd)?")


def get_storage_suffix(path: Path) -> str:
    """Return `.mcap`, `.db3` or `.bag`, ignoring `.zstd`, or an empty string for other files."""
    match = _STORAGE_SUFFIX.search(path.name)
    return (match[1] or match[3]).lower() if match else ""


def find_storage_files(directory: Path) -> list[Path]:
    """Return the storage files in `directory` in natural order."""
    files = [path for path in directory.iterdir() if get_storage_suffix(path) and path.is_file()]
    # A recorder that is killed during compression leaves the original and a partial `.zstd`.
    files = [path for path in files if path.with_suffix("") not in files]
    return sorted((path for path in files if not path.name.startswith(".")), key=natural_sort_key)


def is_bag(path: Path) -> bool:
    """Return whether `path` is a storage file or a rosbag2 directory, even an incomplete one."""
    if not path.is_dir():
        return bool(get_storage_suffix(path))
    if read_metadata(path):
        return True
    # Without metadata, only rosbag2's numbering distinguishes a split bag from separate bags.
    matches = [_SPLIT_FILE_NAME.fullmatch(file.name) for file in find_storage_files(path)]
    names = [(match[1], int(match[2])) for match in matches if match]
    return bool(names) and names == [(names[0][0], index) for index in range(len(matches))]


def read_metadata(directory: Path) -> dict[str, Any]:
    """Return the content of `metadata.yaml`, or an empty dict if it is missing or corrupt."""
    try:
        content = yaml.load((directory / METADATA_FILE).read_bytes(), yaml.CSafeLoader)
        return dict(content[METADATA_ROOT])
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return {}


def natural_sort_key(path: Path) -> list[tuple[int, str]]:
    """Return a key that sorts `trial2` before `trial10`."""
    parts = re.split(r"([0-9]+)", path.name)
    return [(int(part), "") if index % 2 else (0, part) for index, part in enumerate(parts)]
