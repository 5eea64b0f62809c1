"""Write a printable PDF of tags and the calibration board."""

from collections.abc import Sequence
from pathlib import Path

from ethobot_core.errors import InputError
from ethobot_core.io.files import replace_atomically
from ethobot_core.output_directory import check_output_unused, create_output_directory
from tag_tracker.calibration.tag_pdf import PrintedTag, check_tag_sizes, write_pdf
from tag_tracker.config import read_config


def write_tag_pdf(
    config_path: Path | None, ids: Sequence[int], size: float, paper: str, output_path: Path | None
) -> tuple[Path, int]:
    """Write a config's tags, and other `ids` at `size` (m). Return the path and page count."""
    bodies = read_config(config_path).bodies
    if config_path and not bodies:
        raise InputError(f"{config_path}: no `bodies` to print")
    tags = [PrintedTag(body.id, body.size, body.name) for body in bodies]
    body_ids = {body.id for body in bodies}
    tags += [PrintedTag(tag_id, size) for tag_id in ids if tag_id not in body_ids]
    check_tag_sizes(tags, paper)
    if output_path and output_path.suffix.casefold() == ".pdf" and not output_path.is_dir():
        check_output_unused(output_path)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(output_path) as temporary_path:
            return output_path, write_pdf(temporary_path, tags, paper)
    with create_output_directory(output_path, "tags") as output, output.stage_files() as directory:
        page_count = write_pdf(directory / "tags.pdf", tags, paper)
    return output.path / "tags.pdf", page_count
