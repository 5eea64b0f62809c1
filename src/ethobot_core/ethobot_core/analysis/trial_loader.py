"""Loading of trials from output directories, bags and tracking files."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from ethobot_core.analysis.bag_trial import read_bag_trial
from ethobot_core.bags import Bag, is_bag
from ethobot_core.bags.discovery import find_storage_files, natural_sort_key
from ethobot_core.config import AnyConfig, UnknownKeyError, apply_overrides, read_overrides
from ethobot_core.errors import InputError, UnsupportedFileError
from ethobot_core.experiment import AnalysisRequest, Experiment
from ethobot_core.experiment.trial import Trial
from ethobot_core.output_directory import (
    BAG_DIRECTORY,
    CONFIG_FILE,
    INPUTS_DIRECTORY,
    find_output_directory,
    read_summary,
)
from ethobot_core.progress import make_progress_bar
from ethobot_core.study.executors import count_usable_cores, open_executor
from ethobot_core.study.reader import is_study, read_study_rows
from ethobot_core.types import Row

# Parsing a table takes eight times its file size in memory.
_MAX_CONCURRENT_FILES = 4


@dataclass(frozen=True)
class LoadedTrial(Generic[AnyConfig]):
    """The result of loading one trial from `source`."""

    source: Path
    trial: Trial[AnyConfig] | None
    error: str = ""
    """Why the source is unreadable or, if `trial` is set, why it is incomplete."""
    warnings: Sequence[str] = ()
    config: AnyConfig | None = None
    """The recorded config, which an unreadable trial may also have."""
    scores: Row | None = None
    """The row of a study's trial that has no bag. `trial` is then None."""


class TrialLoader(Generic[AnyConfig]):
    """Loads an experiment's trials. In a recorded config, only scoring keys can be overridden."""

    def __init__(
        self,
        experiment: Experiment[AnyConfig],
        overrides: Mapping[str, Any],
        arena: Path | None = None,
        remap: Mapping[str, str] | None = None,
        group_by: Sequence[str] = (),
    ) -> None:
        self.skipped_paths: list[Path] = []
        """Files of unsupported types, and results of other commands or experiments."""
        self.ignored_keys: set[str] = set()
        """Keys of `overrides` for which a trial kept its recorded value."""
        self.config = experiment.make_config(overrides)
        self._experiment = experiment
        self._overrides = overrides
        self._remap = remap
        self._prefetched: dict[Path, Future[Trial[AnyConfig]]] = {}
        self._request = AnalysisRequest(self.config, frozenset(overrides), arena, group_by)
        self._suffixes = experiment.lab_files.suffixes if experiment.lab_files else ()

    def load_complete_trials(self, paths: Sequence[Path]) -> dict[Path, Trial[AnyConfig]]:
        """Load the trials under `paths`. Raise `InputError` if any is unreadable or incomplete."""
        trials = {}
        for loaded in self.load_trials(paths):
            if loaded.trial is None or loaded.error:
                error = loaded.error or "a study stores no tracks of its `fast` trials"
                raise InputError(prefix_source(loaded.source, error))
            trials[loaded.source] = loaded.trial
        return trials

    def load_trials(self, paths: Sequence[Path]) -> list[LoadedTrial[AnyConfig]]:
        """Load the trials under `paths`, including unreadable ones that are found in a directory.

        A study's `fast` trials are included only if its directory is in `paths`, because they
        would outnumber the recorded trials.
        """
        sources = {path: list(self._find_sources(path)) for path in paths}
        loaded: dict[Path, list[LoadedTrial[AnyConfig]]] = {}
        with (
            make_progress_bar(sum(map(len, sources.values())), "read", "file") as bar,
            open_executor(threads=min(count_usable_cores(), _MAX_CONCURRENT_FILES)) as executor,
        ):
            # Parsing a table releases the GIL, so tracking files are read in parallel.
            if lab_files := self._experiment.lab_files:
                self._prefetched = {
                    source: executor.submit(lab_files.read, source, self._request)
                    for source in dict.fromkeys(itertools.chain(*sources.values()))
                    if source.is_file() and not is_bag(source)
                }
            for path in sources:
                for source in sources[path]:
                    if (resolved := _resolve_source(source)) not in loaded:
                        loaded[resolved] = self._load_source(source, paths)
                    bar.update()
                # A shell glob such as `runs/*` may match the output of other commands.
                may_be_empty = len(paths) > 1 and (path / CONFIG_FILE).exists()
                if not may_be_empty and not any(loaded[_resolve_source(s)] for s in sources[path]):
                    raise self._make_no_trials_error(path)
        if paths and not any(loaded.values()):
            raise self._make_no_trials_error(paths[0])
        return list(itertools.chain(*loaded.values()))

    def _make_no_trials_error(self, path: Path) -> InputError:
        files = f" or tracking files ({', '.join(self._suffixes)})" if self._suffixes else ""
        return InputError(f"{path}: no bags{files} of `{self._experiment.name}` found")

    def _find_sources(self, path: Path, *, is_output: bool = False) -> Iterator[Path]:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path}: not a regular file or directory")
        if path.is_file() or is_bag(path) or (path / BAG_DIRECTORY).is_dir():
            yield path
            return
        if is_study(path):
            yield path
        # The CSV files in an output directory are not tracking files, but it may contain bags.
        is_output |= bool(read_summary(path)) or any(path.glob("checkpoint.json*"))
        bags, ancestors = find_storage_files(path), [path.resolve(), *path.resolve().parents]
        for entry in sorted(path.iterdir(), key=natural_sort_key):
            is_hidden = entry.name.startswith((".", "~$"))
            is_cycle = entry.is_symlink() and entry.resolve() in ancestors
            if is_hidden or is_cycle or (is_output and entry.name == INPUTS_DIRECTORY):
                continue
            is_tracking_file = not is_output and entry.suffix.lower() in self._suffixes
            if entry.is_dir() or entry in bags or (is_tracking_file and entry.exists()):
                yield from self._find_sources(entry, is_output=is_output)

    def _load_source(self, source: Path, paths: Sequence[Path]) -> list[LoadedTrial[AnyConfig]]:
        try:
            if is_study(source):
                return self._load_study(source, is_explicit=source in paths)
            if source.is_dir() or is_bag(source):
                return [self._load_bag(source)]
            if self._experiment.lab_files is None:
                raise UnsupportedFileError(f"{source}: not a bag or an output directory")
            trial = self._prefetched.pop(source).result()
            return [LoadedTrial(source, trial, trial.quality_error)]
        except UnsupportedFileError:
            if source in paths and (source.is_file() or len(paths) == 1):
                raise
            self.skipped_paths.append(source)
            return []
        except InputError as error:
            if source in paths and source.is_file():
                raise
            return [LoadedTrial(source, None, str(error))]

    def _load_study(self, source: Path, *, is_explicit: bool) -> list[LoadedTrial[AnyConfig]]:
        if not is_explicit:
            raise UnsupportedFileError(f"{source}: a study is loaded only if it is named")
        self._read_config(source, read_summary(source))
        return [
            LoadedTrial(source, None, str(row.get("error") or ""), (), config, row)
            for config, row in read_study_rows(source, self._experiment)
        ]

    def _load_bag(self, source: Path) -> LoadedTrial[AnyConfig]:
        directory = find_output_directory(source)
        summary = read_summary(directory) if directory else {}
        recorded_config = self._read_config(directory, summary) if directory else None
        config = recorded_config or self.config
        explicit_keys = None if recorded_config else self._request.explicit_keys
        try:
            bag = Bag(source, self._remap)
            trial = read_bag_trial(bag, self._experiment, config, explicit_keys)
        except InputError as error:
            if source.is_file():
                raise
            return LoadedTrial(source, None, str(error), config=recorded_config)
        run = summary.get("run")
        failure = run.get("failure") if isinstance(run, dict) else ""
        reason = summary.get("excluded") or (failure and f"aborted: {failure}")
        reason = reason or "; ".join(bag.read_errors) or trial.quality_error
        return LoadedTrial(source, trial, reason, bag.warnings, recorded_config)

    def _read_config(self, directory: Path, summary: Mapping[str, Any]) -> AnyConfig:
        name = self._experiment.name
        if (recorded_name := summary.get("experiment", name)) != name:
            raise UnsupportedFileError(f"{directory}: a trial of `{recorded_name}`, not `{name}`")
        if str(summary.get("command")).startswith("replay"):
            raise UnsupportedFileError(f"{directory}: a replay has no motion; analyze its source")
        try:
            recorded = read_overrides(self._experiment.config_type, directory / CONFIG_FILE, [])
        except UnknownKeyError as error:
            # A killed run has no summary, so only its config keys identify the experiment.
            if not summary:
                raise UnsupportedFileError(f"{directory}: not a trial of `{name}`") from error
            raise
        for key, value in self._overrides.items():
            if key in self._experiment.scoring_keys and value is not None:
                recorded[key] = value
            elif value != recorded.get(key) and key != "model":
                self.ignored_keys.add(key)
        return apply_overrides(self._experiment.config_type(), recorded)


def prefix_source(source: Path, message: str) -> str:
    """Prefix `message` with `source`, unless it already starts with it."""
    return message if message.startswith(str(source)) else f"{source}: {message}"


def _resolve_source(source: Path) -> Path:
    """Return one path for an output directory and its bag, so that neither is loaded twice."""
    return (source / BAG_DIRECTORY if (source / BAG_DIRECTORY).is_dir() else source).resolve()
