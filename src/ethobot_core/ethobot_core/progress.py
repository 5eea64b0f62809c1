"""Progress reporting on a terminal."""

from typing import Any

from tqdm import tqdm


def make_progress_bar(total: int, label: str, unit: str) -> "tqdm[Any]":
    """Create a bar on standard error. It is hidden without a terminal, and cleared when closed."""
    return tqdm(total=total, desc=label, unit=unit, disable=None, leave=False, delay=0.5)
