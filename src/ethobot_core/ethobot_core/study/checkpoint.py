"""The checkpoint from which a simulated or hardware study resumes after an interruption."""

import base64
import collections
import contextlib
import functools
import hashlib
import itertools
import json
import operator
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ethobot_core import __version__
from ethobot_core.config import Config, flatten_config, read_overrides
from ethobot_core.config.file_references import get_file_settings, get_referenced_file
from ethobot_core.errors import InputError
from ethobot_core.experiment import Outcome
from ethobot_core.output_directory import CONFIG_FILE, STUDY_CHECKPOINT_FILE

FORMAT = 1
# Versions whose studies resume. The report warns if it pools the trials of two versions.
_COMPATIBLE_VERSIONS = ("0.1.0", __version__)
_make_record_type = functools.cache(collections.namedtuple)


class StudyCheckpoint:
    """An append-only JSON Lines file: a header, then one entry per finished trial.

    A simulated study stores outcomes, and a hardware study stores one row per attempt.
    """

    def __init__(self, directory: Path, header: Mapping[str, Any]) -> None:
        """Read the stored header, or keep `header` for the first call of `append`."""
        self.path = directory / STUDY_CHECKPOINT_FILE
        self._corrupt_count = 0
        self.header: Any = next(self._read_lines(), {"format": FORMAT, **header})
        fields = {"format", *header}
        is_valid = isinstance(self.header, dict) and fields <= self.header.keys()
        if not is_valid or self.header["format"] != FORMAT:
            raise InputError(
                f"{self.path}: corrupt header; expected a study checkpoint of format {FORMAT}, "
                f"with the fields {', '.join(sorted(fields))}. Repeat the study with `--config "
                f"{directory}` and another --out"
            )

    def read_entries(self) -> Iterator[Any]:
        """Yield the stored entries, except those that a kill or power loss truncated."""
        return itertools.islice(self._read_lines(), 1, None)

    def append(self, entries: Sequence[Any], *, sync: bool = False) -> None:
        """Append JSON-serializable `entries`. With `sync`, wait until they are on disk."""
        if next(self._read_lines(), None) is None:
            entries = [self.header, *entries]
        with self.path.open("a", encoding="ascii") as file:
            # The newline comes first, so that a truncated line cannot corrupt the next one.
            file.writelines(f"\n{json.dumps(entry, default=np.generic.item)}" for entry in entries)
            if sync:
                file.flush()
                os.fsync(file.fileno())

    def read_outcomes(self) -> dict[tuple[int, int], Outcome]:
        """Return the stored outcomes by condition index and seed. Corrupt entries are skipped."""
        outcomes = {}
        for entry in self.read_entries():
            try:
                key, outcomes[key] = _decode_outcome(entry)
            except (ValueError, TypeError, LookupError, AttributeError):
                self._corrupt_count += 1
        return outcomes

    def list_warnings(self) -> list[str]:
        """Describe what the last complete read skipped, and trials from another version."""
        warnings = []
        if self._corrupt_count:
            warnings.append(
                f"{self.path}: skipped {self._corrupt_count} truncated or corrupt lines; "
                "their trials count as not run."
            )
        if (version := self.header.get("ethobot", __version__)) != __version__:
            warnings.append(
                f"{self.path}: its trials were simulated by ethobot {version}, and may differ "
                f"from those of {__version__} on the same seeds."
            )
        return warnings

    def append_outcomes(self, condition_index: int, outcomes: Mapping[int, Outcome]) -> None:
        """Store outcomes by seed. A trial whose trace cannot be encoded runs again on resume."""
        entries = []
        for seed, (row, trace) in outcomes.items():
            with contextlib.suppress(TypeError):
                entry = [condition_index, seed, row, _encode_trace(trace)]
                entries.append([*entry, _compute_checksum(entry)])
        self.append(entries)

    def _read_lines(self) -> Iterator[Any]:
        self._corrupt_count = 0
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                try:
                    yield json.loads(line)
                except (ValueError, RecursionError):
                    self._corrupt_count += bool(line.strip())


def open_checkpoint(directory: Path, configs: Sequence[Config], note: str = "") -> StudyCheckpoint:
    """Open a simulated study's checkpoint, and check that it was written for `configs`."""
    digest = _hash_configs(configs, directory / CONFIG_FILE)
    checkpoint = StudyCheckpoint(directory, {"ethobot": __version__, "study": digest, "note": note})
    if (version := checkpoint.header["ethobot"]) not in _COMPATIBLE_VERSIONS:
        raise InputError(
            f"{checkpoint.path}: written by ethobot {version}, whose trials may differ from those "
            f"of {__version__}; finish the study with that version, or read its finished trials "
            f"with `ethobot analyze EXPERIMENT {directory}`"
        )
    if checkpoint.header["study"] != digest:
        raise InputError(
            f"{directory}: contains an unfinished study with other keys or files; "
            f"continue it with `--resume {directory}`, or choose another --out"
        )
    return checkpoint


def _hash_configs(configs: Sequence[Config], stored_config_file: Path) -> str:
    """Hash the config values, and the contents (not the paths) of the files that they name.

    A key that was added after `stored_config_file` was written is omitted if it has its default.
    """
    config_type = type(configs[0])
    stored_keys = read_overrides(config_type, stored_config_file, []).keys()
    new_defaults = {k: v for k, v in flatten_config(config_type()).items() if k not in stored_keys}
    digest = hashlib.sha256()
    for config in configs:
        values = flatten_config(config) | {"study.vary": None}
        for key, value in get_file_settings(config).items():
            if file := get_referenced_file(value):
                values[key] = str(value).removeprefix(str(file))
                digest.update(file.read_bytes())
        values = {
            key: value for key, value in values.items() if (key, value) not in new_defaults.items()
        }
        digest.update(json.dumps(values, sort_keys=True).encode())
    return digest.hexdigest()


def _compute_checksum(entry: list[Any]) -> int:
    return zlib.crc32(json.dumps(entry, default=np.generic.item).encode())


def _decode_outcome(entry: Any) -> tuple[tuple[int, int], Outcome]:
    condition_index, seed, row, trace, *checksum = entry  # Version 0.1.0 wrote no checksum.
    if checksum not in ([], [_compute_checksum(entry[:4])]):
        raise ValueError("wrong checksum")
    if not row["completed"] and not row["error"]:
        raise ValueError("a failed trial has no error")
    key = operator.index(condition_index), operator.index(seed)
    return key, Outcome(dict(row), _decode_trace(trace))


def _encode_trace(value: Any) -> Any:
    """Encode arrays bit for bit, and named tuples by their fields alone, without a class path."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcU":
        return {"array": [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return list(map(_encode_trace, value))
    if isinstance(value, dict):
        return {"dict": _encode_trace([list(item) for item in value.items()])}
    if not isinstance(value, tuple):
        raise TypeError(f"cannot encode a trace of type {type(value).__name__}")
    items = _encode_trace(list(value))
    names = getattr(value, "_fields", None)
    return {"record": [dict(zip(names, items, strict=True))]} if names else {"tuple": items}


def _decode_trace(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(_decode_trace, value)) if isinstance(value, list) else value
    ((tag, content),) = value.items()
    if tag == "array":
        dtype, shape, data = content
        return np.frombuffer(bytearray(base64.b64decode(data)), dtype).reshape(shape)[()]
    if tag == "record":
        *_, fields = content  # Version 0.1.0 wrote a module and a class name before the fields.
        return _make_record_type("Trace", tuple(fields))(*map(_decode_trace, fields.values()))
    return {"dict": dict, "tuple": tuple}[tag](_decode_trace(content))
