"""Writes `report.html`, a self-contained page with all figures embedded."""

import base64
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from ethobot_core.findings import COLUMN_WIDTH, Animation, Findings, Item, Plot, Table
from ethobot_core.io.csv_writer import get_column_names, write_rows
from ethobot_core.io.files import write_text_atomically
from ethobot_core.report.figures import save_figures
from ethobot_core.types import Cell, Row

_MAX_TABLE_ROWS = 200


def write_report(
    directory: Path, title: str, findings: Findings, rows: Sequence[Row], summary: Mapping[str, Any]
) -> Path:
    """Save the figures, tables and page of `findings` in `directory`; return the page's path."""
    (directory / "figures").mkdir(exist_ok=True)
    items = [item for section in findings.sections for item in section.items]
    save_figures(items, directory / "figures")
    sections = []
    for section in findings.sections:
        blocks = [_make_block(item, directory) for item in section.items]
        groups = itertools.groupby(blocks, key=lambda block: block["kind"])
        sections.append((section.title, [(kind, list(group)) for kind, group in groups]))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["inline_code"] = _format_inline_code
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title=title,
        headline=findings.headline,
        sections=sections,
        trials=_make_block(Table("", rows), directory),
        config=(directory / "config.yaml").read_text(encoding="utf-8"),
        summary=summary,
    )
    write_text_atomically(directory / "report.html", page)
    return directory / "report.html"


def _make_block(item: Item, directory: Path) -> dict[str, Any]:
    """Return the template variables of `item`. A named table is also written as CSV."""
    if isinstance(item, str):
        return {"kind": "text", "text": item}
    block: dict[str, Any] = {"caption": item.caption, "name": item.name}
    stem = directory / "figures" / item.name
    if isinstance(item, Plot):
        source = _to_data_url("image/svg+xml", f"{stem}.svg")
        return block | {"kind": "plot", "source": source, "wide": item.width > COLUMN_WIDTH}
    if isinstance(item, Animation):
        block["poster"] = _to_data_url("image/png", f"{stem}.png")
        return block | {"kind": "video", "source": _to_data_url("video/mp4", f"{stem}.mp4")}
    if item.name:
        write_rows(directory / f"{item.name}.csv", item.rows)
    names = get_column_names(item.rows)
    rows = [[_format_cell(row.get(name)) for name in names] for row in item.rows[:_MAX_TABLE_ROWS]]
    block["omitted_row_count"] = len(item.rows) - len(rows)
    return block | {"kind": "table", "headings": names, "rows": rows}


def _format_inline_code(text: str) -> Markup:
    """Escape `text` and convert its backtick spans to `<code>` elements."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _to_data_url(media_type: str, path: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(Path(path).read_bytes()).decode()}"


def _format_cell(value: Cell) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return "" if value is None else str(value)
