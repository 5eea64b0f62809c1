"""The arguments that all workflows share."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ethobot_core.config import parse_overrides, read_overrides, to_builtins
from ethobot_core.config.file_references import merge_overrides
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.output_directory import CONFIG_FILE, is_unstarted, read_summary
from ethobot_core.settings import Quoted


@dataclasses.dataclass(frozen=True)
class Request:
    """The experiment to run, the sources of its config, and where to write the results."""

    experiment: Experiment[Any]
    overrides: Mapping[str, Any]
    """Validated values by dotted key, which take precedence over `config_path`."""
    config_path: Path | None = None
    """A YAML file, or the output directory of an earlier result."""
    output_directory: Path | None = None
    note: str = ""

    @property
    def config_directory(self) -> Path | None:
        """The directory against which the config file's relative paths are resolved."""
        return self.config_path and _find_config_file(self.config_path).parent

    def merge_overrides(self) -> dict[str, Any]:
        """Return the keys of the config file, with `overrides` applied."""
        return merge_config_file(self.experiment.config_type, self.config_path, self.overrides)

    def read_earlier_summary(self) -> dict[str, Any]:
        """Return the summary of the result that `config_path` belongs to, or an empty one."""
        return _read_earlier_summary(self.config_path)

    def find_earlier_inputs(self) -> tuple[list[Path], Path | None]:
        """Return the data paths and arena file of the result that `config_path` belongs to."""
        summary = self.read_earlier_summary()
        arena = summary.get("arena") and Path(self.config_directory or "", summary["arena"])
        return [Path(path) for path in summary.get("data", ())], arena or None

    def resume_from(self, checkpoint: Path) -> "Request":
        """Return a request that takes its config from the directory of `checkpoint`."""
        directory = checkpoint.parent
        has_only_config = is_unstarted(directory) and (directory / CONFIG_FILE).stat().st_size
        if not checkpoint.is_file() and not has_only_config:
            is_finished = "result" in read_summary(directory)
            reason = "it is finished" if is_finished else f"it has no {checkpoint.name}"
            raise InputError(f"--resume {directory}: nothing to resume; {reason}")
        if self.config_path or self.output_directory or self.overrides.keys() - {"rig"}:
            raise InputError("--resume uses the stored config and directory; give no keys or --out")
        return dataclasses.replace(self, config_path=directory)


def merge_config_file(
    config_type: type, config_path: Path | None, overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Read a YAML file or an output directory's config, and apply `overrides` to its keys."""
    stored = read_overrides(config_type, config_path and _find_config_file(config_path), [])
    if _read_earlier_summary(config_path):
        return merge_overrides(stored, overrides)
    return stored | dict(overrides)


def parse_keys(config_type: type, keys: Mapping[str, Any] | None) -> dict[str, Any]:
    """Validate the `keys` argument of a public function, and return its values by dotted key."""
    values = _quote_strings(to_builtins(check_mapping("keys", keys)))
    return parse_overrides(config_type, values, Path())


def check_mapping(parameter: str, value: Any) -> dict[str, Any]:
    """Return a mapping argument as a dict, or raise an `InputError` that names `parameter`."""
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise InputError(f"{parameter}: expected a mapping with string keys, got {value!r:.80}")
    return dict(value)


def _quote_strings(value: Any) -> Any:
    """Mark strings as literal. The config parser would otherwise read `"007"` as a number."""
    if isinstance(value, dict):
        return {key: _quote_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_quote_strings, value))
    return Quoted(value) if isinstance(value, str) else value


def _find_config_file(path: Path) -> Path:
    return path / CONFIG_FILE if path.is_dir() else path


def _read_earlier_summary(config_path: Path | None) -> dict[str, Any]:
    file = config_path and _find_config_file(config_path)
    return read_summary(file.parent) if file and file.name == CONFIG_FILE else {}
