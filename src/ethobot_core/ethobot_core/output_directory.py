"""Creation and layout of a command's output directory."""

import contextlib
import fcntl
import filecmp
import glob
import hashlib
import itertools
import json
import logging
import platform
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from ethobot_core import __version__
from ethobot_core.config import Config, apply_overrides, to_yaml
from ethobot_core.config.base import get_controller_file
from ethobot_core.config.file_references import (
    get_file_settings,
    get_referenced_file,
    replace_referenced_file,
)
from ethobot_core.errors import InputError, RunError
from ethobot_core.io.files import (
    PARTIAL_PREFIX,
    check_file,
    find_existing_ancestor,
    replace_atomically,
    write_text_atomically,
)
from ethobot_core.io.import_scanner import read_imported_sources
from ethobot_core.io.serialization import to_json_data

FORMAT = 1
CONFIG_FILE = "config.yaml"
SUMMARY_FILE = "summary.json"
TRAINING_CHECKPOINT_FILE = "checkpoint.json"
STUDY_CHECKPOINT_FILE = "checkpoint.jsonl"
INPUTS_DIRECTORY = "inputs"
CONDITIONS_DIRECTORY = "conditions"
BAG_DIRECTORY = "bag"
WORLD_DIRECTORY = "gazebo"
"""Holds a trial's world, the bridge config and their logs."""

# A command writes these before it starts its work. A summary is a result only beside others.
_SETUP_NAMES = (CONFIG_FILE, SUMMARY_FILE, INPUTS_DIRECTORY, CONDITIONS_DIRECTORY, WORLD_DIRECTORY)
_MAX_ROW_BYTES = 65_536


@dataclass(frozen=True)
class OutputDirectory:
    """A directory that only the current command writes to."""

    path: Path

    def copy_input(self, source: Path, name: Path | None = None) -> Path:
        """Copy `source` into `inputs/` and return the copy's path relative to this directory.

        If `name` is None, the copy has the source's name and an identical copy is reused.
        """
        check_file(source)
        inputs = self.path / INPUTS_DIRECTORY
        if source.suffix == ".py" and (script := _copy_with_imports(source.absolute(), inputs)):
            return script.relative_to(self.path)
        for copy in () if name else sorted(inputs.rglob(glob.escape(source.name))):
            if filecmp.cmp(source, copy, shallow=False):
                return copy.relative_to(self.path)
        preferred = inputs / (name or source.name)
        numbered = (preferred.with_stem(f"{preferred.stem}_{n}") for n in itertools.count(2))
        for copy in itertools.chain([preferred], numbered):
            if not copy.exists() or filecmp.cmp(source, copy, shallow=False):
                break
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            with replace_atomically(copy) as temporary_path:
                shutil.copyfile(source, temporary_path)
        return copy.relative_to(self.path)

    def watch_controllers(self, configs: Iterable[Config]) -> Callable[[], None]:
        """Return a check that each controller file, which every trial reads, matches its copy."""
        names = {name for config in configs for name in config.controllers_by_key.values()}
        copies = {file: self.copy_input(file) for file in map(get_controller_file, names) if file}

        def check_controllers() -> None:
            for file, copy in copies.items():
                if self.copy_input(file) != copy:
                    raise RunError(
                        f"{file}, or a module that it imports, changed during the trials; "
                        f"--resume continues with the earlier version, {copy}"
                    )

        return check_controllers

    def write_config(self, config: Config, name: str = CONFIG_FILE) -> None:
        """Write `config` to the relative path `name`, referring to copies of its input files."""
        root = Path(*[".."] * name.count("/"))
        overrides = {
            key: replace_referenced_file(value, root / self.copy_input(file))
            for key, value in get_file_settings(config).items()
            if (file := get_referenced_file(value))
        }
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_text(to_yaml(apply_overrides(config, overrides)), encoding="utf-8")

    def write_summary(self, summary: Mapping[str, Any]) -> dict[str, Any]:
        """Write `summary.json` with the format, date and versions added, and return its content."""
        libraries = {name: metadata.version(name) for name in ("numpy", "numba", "scipy")}
        content = {
            "format": FORMAT,
            **summary,
            "created": datetime.now().astimezone().isoformat(timespec="seconds"),
            "versions": {"ethobot": __version__, "python": platform.python_version(), **libraries},
        }
        text = json.dumps(to_json_data(content), indent=2, allow_nan=False)
        write_text_atomically(self.path / SUMMARY_FILE, text + "\n")
        return content

    @contextlib.contextmanager
    def stage_files(self) -> Iterator[Path]:
        """Yield a temporary directory, whose files become the only content of this one on success.

        This is for files that are valid only once all of them are complete.
        """
        (staging_directory := self.path / PARTIAL_PREFIX).mkdir()
        yield staging_directory
        for entry in list(staging_directory.iterdir()):
            entry.rename(self.path / entry.name)
        staging_directory.rmdir()
        (self.path / CONFIG_FILE).unlink()


def find_output_directory(source: Path) -> Path | None:
    """Return the output directory if `source` is one, its bag, or a file of its bag."""
    bag = source.resolve()
    if (bag / BAG_DIRECTORY).is_dir():
        bag /= BAG_DIRECTORY
    elif not bag.is_dir():
        bag = bag.parent
    is_output = bag.name == BAG_DIRECTORY and (bag.parent / CONFIG_FILE).is_file()
    return bag.parent if is_output else None


def read_summary(directory: Path) -> dict[str, Any]:
    """Return the content of `summary.json`, or an empty dict if it is missing or corrupt."""
    try:
        summary = json.loads((directory / SUMMARY_FILE).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return summary if isinstance(summary, dict) and "format" in summary else {}


def check_output_unused(path: Path | None) -> None:
    """Raise `InputError` unless `path` is None, an empty directory or can become one."""
    if path is None:
        return
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"--out {path}: exists already; earlier results are never overwritten")
    if not (ancestor := find_existing_ancestor(path)).is_dir():
        raise InputError(f"--out {path}: {ancestor} is not a directory")


@contextlib.contextmanager
def create_output_directory(path: Path | None, label: str) -> Iterator[OutputDirectory]:
    """Create and lock `path`, or `runs/TIMESTAMP_LABEL` if `path` is None.

    If the block raises, all results are kept. The directory is deleted only if it has none yet.
    """
    check_output_unused(path)
    existed = path is not None and path.exists()
    try:
        path = path or _create_timestamped_directory(label)
        path.mkdir(parents=True, exist_ok=True)
        # Exclusive creation is atomic, so only one of two concurrent commands succeeds.
        (path / CONFIG_FILE).touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"cannot write results to {error.filename}: {error.strerror}") from error
    with lock_output_directory(path) as directory:
        try:
            yield directory
        except BaseException:
            _clean_up_after_failure(path, keep_directory=existed)
            raise


@contextlib.contextmanager
def lock_output_directory(path: Path) -> Iterator[OutputDirectory]:
    """Reserve an existing output directory. Raise `InputError` if another command writes to it."""
    with (path / CONFIG_FILE).open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{path}: the command that writes it is still running") from None
        except OSError:
            pass  # Some cluster file systems do not support locks.
        yield OutputDirectory(path)


def has_results(path: Path) -> bool:
    """Return whether an output directory contains more than a command's inputs and set-up."""
    entries = (entry for entry in path.iterdir() if entry.name not in _SETUP_NAMES)
    return any(map(_contains_data, entries))


def is_unstarted(path: Path) -> bool:
    """Return whether `path` is what a study or training leaves if it is killed before any result.

    A directory of the user's own with a `config.yaml` does not qualify, so it is never reused.
    """
    if not (path / CONFIG_FILE).is_file() or has_results(path):
        return False
    if summary := read_summary(path):
        return "result" not in summary
    return (path / CONDITIONS_DIRECTORY).is_dir() or not (path / CONFIG_FILE).stat().st_size


def _contains_data(path: Path) -> bool:
    if path.name.startswith(PARTIAL_PREFIX):
        return False
    if path.is_dir():
        return any(map(_contains_data, path.iterdir()))
    with path.open("rb") as file:
        if path.suffix == ".csv":
            file.readline()  # The header alone is no data.
        return bool(file.read(1))


def _clean_up_after_failure(path: Path, *, keep_directory: bool) -> None:
    is_kept = has_results(path)
    for entry in list(path.rglob(f"{PARTIAL_PREFIX}*") if is_kept else path.iterdir()):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink(missing_ok=True)
    if is_kept:
        for table in path.glob("*.csv"):
            _drop_incomplete_row(table)
        logging.getLogger("ethobot").warning("the files written so far are kept in %s", path)
    elif not keep_directory:
        path.rmdir()


def _drop_incomplete_row(path: Path) -> None:
    """A full disk can cut a streamed table within a number, which would then be misread."""
    with path.open("r+b") as file:
        start = file.seek(max(path.stat().st_size - _MAX_ROW_BYTES, 0))
        if (row_end := file.read().rfind(b"\n") + 1) and start + row_end < file.tell():
            file.truncate(start + row_end)


def _create_timestamped_directory(label: str) -> Path:
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{label}"
    Path("runs").mkdir(exist_ok=True)
    path = Path("runs", name)
    for number in itertools.count(2):
        try:
            path.mkdir()
            break
        except FileExistsError:
            path = Path("runs", f"{name}_{number}")
    return path


def _copy_with_imports(script: Path, inputs: Path) -> Path | None:
    """Copy `script` and its local imports to a content-addressed directory; None if it has none."""
    sources = read_imported_sources(script)
    if len(sources) == 1:
        return None
    digest = hashlib.sha256(b"\0".join(sources.values())).hexdigest()[:8]
    directory = inputs / f"{script.stem}_{digest}"
    for path, code in sources.items():
        copy = directory / path.relative_to(script.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(code)
    return directory / script.name
