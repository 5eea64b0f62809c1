"""Exports a model as a MATLAB `.fis` file and as text."""

from pathlib import Path

from gfs_cable.fuzzy.fis import write_fis
from gfs_cable.model import load_rule_base


def export_model(model_path: Path, output_directory: Path) -> list[Path]:
    rule_base = load_rule_base(model_path)
    fis_path, rules_path = output_directory / "cable.fis", output_directory / "rules.txt"
    write_fis(rule_base, fis_path)
    rules_path.write_text("\n".join(rule_base.format_rules()) + "\n", encoding="utf-8")
    return [fis_path, rules_path]
