"""How a workflow ends: with its results on disk, or with instructions to resume it."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ethobot_core.analysis.comparison import summarize_measures
from ethobot_core.errors import RunError
from ethobot_core.experiment import Experiment
from ethobot_core.findings import Findings
from ethobot_core.output_directory import OutputDirectory
from ethobot_core.report import results
from ethobot_core.types import Row

_logger = logging.getLogger(__name__)


def write_results(
    directory: OutputDirectory,
    experiment: Experiment[Any],
    rows: Sequence[Row],
    findings: Findings,
    warnings: Sequence[str] = (),
    *,
    command: str = "run",
    note: str = "",
    **extras: Any,
) -> None:
    """Write the results, with `extras` in `summary.json`, and log the warnings and headline."""
    summary = {
        "experiment": experiment.name,
        "command": f"{command} {experiment.name}",
        "note": note,
        "warnings": list(warnings),
        "measures": summarize_measures(rows, experiment.measures),
        **extras,
    }
    report = results.write_results(directory, experiment.title, rows, findings, summary)
    for warning in warnings:
        _logger.warning(warning)
    _logger.info("%s\nReport: %s", findings.headline, report.absolute())


@contextlib.contextmanager
def add_resume_hint(checkpoint: Path) -> Iterator[None]:
    """Append the `--resume` option to an interrupt or a failure, if `checkpoint` exists."""
    try:
        try:
            yield
        except OSError as error:
            raise RunError(f"{error.filename or checkpoint}: {error.strerror or error}") from error
    except (KeyboardInterrupt, RunError) as error:
        if checkpoint.exists():
            cause = str(error) or "interrupted"
            error.args = (f"{cause}; continue with --resume {checkpoint.parent}",)
        raise
