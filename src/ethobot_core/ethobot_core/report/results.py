"""Writing of the table, summary and report that conclude a command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ethobot_core.findings import Findings
from ethobot_core.io.csv_writer import write_rows
from ethobot_core.output_directory import OutputDirectory
from ethobot_core.types import Row


def write_results(
    output_directory: OutputDirectory,
    title: str,
    rows: Sequence[Row],
    findings: Findings,
    summary: Mapping[str, Any],
) -> Path:
    """Write `trials.csv`, `summary.json`, the figures and the report. Return the report's path."""
    write_rows(output_directory.path / "trials.csv", rows)
    totals = {"result": findings.headline, "trials": len(rows)}
    content = output_directory.write_summary({**summary, **totals, **findings.summary})
    from ethobot_core.report.html import write_report  # Slow, and the data are saved first.

    return write_report(output_directory.path, title, findings, rows, content)
