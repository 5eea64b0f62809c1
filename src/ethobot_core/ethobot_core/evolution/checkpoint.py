"""The state of a search and its checkpoint file."""

import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethobot_core.errors import InputError, RunError
from ethobot_core.io.files import read_text
from ethobot_core.io.serialization import to_builtins
from ethobot_core.types import Floats

CHECKPOINT_FORMAT = 1

_SAVE_INTERVAL_S = 1.0


class Identity:
    """A tag and named values that represent an object in a checkpoint's fingerprint.

    The tag and the names are part of the file format. They are written out, and never taken from
    Python names, so that renaming a class or a field does not invalidate stored checkpoints.
    """

    def __init__(self, tag: str, **values: object) -> None:
        self._text = f"{tag}({', '.join(f'{name}={value!r}' for name, value in values.items())})"

    def __repr__(self) -> str:
        return self._text


class GenerationStats(NamedTuple):
    """The costs of one generation. `validation` is the lowest among the validated genomes."""

    best: float
    median: float
    mean: float
    validation: float | None


@dataclass
class SearchState:
    """The state from which a search resumes. A cost is NaN until its genome is evaluated."""

    population: Floats
    costs: Floats
    best_genome: Floats
    best_cost: float = np.inf
    history: list[GenerationStats] = field(default_factory=list)


class Checkpoint:
    """A JSON file that is replaced atomically. With `path=None`, nothing is stored."""

    def __init__(self, path: Path | None, fingerprint: str) -> None:
        self._path = path
        self._fingerprint = fingerprint
        self._last_save_time = time.monotonic()

    def load(self, initial: SearchState) -> SearchState:
        """Return the saved state, or `initial` if there is no file."""
        if self._path is None or not self._path.exists():
            return initial
        try:
            saved = json.loads(read_text(self._path))
            if saved["format"] != CHECKPOINT_FORMAT:
                raise InputError(f"{self._path}: checkpoint format {saved['format']} is unknown")
            if saved["fingerprint"] != self._fingerprint:
                raise InputError(
                    f"{self._path}: saved by a run with another seed, settings or data; "
                    "resume with the original ones, or start a new training"
                )
            return SearchState(
                np.array(saved["population"], float).reshape(initial.population.shape),
                np.array(saved["costs"], float).reshape(initial.costs.shape),
                np.array(saved["champion"], float).reshape(initial.best_genome.shape),
                float(saved["champion_cost"]),
                [GenerationStats(*costs) for costs in saved["history"]],
            )
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{self._path}: corrupt checkpoint; start a new training") from None

    def save_if_due(self, state: SearchState) -> None:
        if time.monotonic() - self._last_save_time >= _SAVE_INTERVAL_S:
            self.save(state)

    def save(self, state: SearchState) -> None:
        if self._path is None:
            return
        content = {
            "format": CHECKPOINT_FORMAT,
            "fingerprint": self._fingerprint,
            "population": state.population,
            "costs": state.costs,
            "champion": state.best_genome,
            "champion_cost": state.best_cost,
            "history": state.history,
        }
        temporary_path = self._path.with_suffix(".part")
        try:
            with temporary_path.open("w", encoding="utf-8") as file:
                file.write(json.dumps(content, default=to_builtins))
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(self._path)
        except OSError as error:
            raise RunError(f"{self._path}: cannot save progress: {error.strerror}") from error
        self._last_save_time = time.monotonic()
