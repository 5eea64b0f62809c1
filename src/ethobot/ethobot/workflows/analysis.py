"""Analysis of bags, output directories and tracking files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ethobot.workflows.request import Request
from ethobot.workflows.results import write_results
from ethobot_core.analysis.scoring import analyze_trials
from ethobot_core.analysis.trial_loader import TrialLoader
from ethobot_core.config import flatten_config
from ethobot_core.io.serialization import to_builtins
from ethobot_core.output_directory import check_output_unused, create_output_directory


def analyze_files(
    request: Request,
    paths: Sequence[Path],
    group_by: Sequence[str],
    arena_file: Path | None,
    remap: Mapping[str, str],
) -> Path:
    """Score the trials under `paths` before anything is written. Return the output directory."""
    experiment = request.experiment
    arena_file = arena_file or request.find_earlier_inputs()[1]
    earlier_summary = request.read_earlier_summary()
    group_by = group_by or earlier_summary.get("group_by", ())
    remap = remap or earlier_summary.get("remap", {})
    overrides = _get_explicit_overrides(request, earlier_summary.get("explicit_keys"))
    loader = TrialLoader(experiment, overrides, arena_file, remap, group_by)
    check_output_unused(request.output_directory)
    rows, findings, warnings = analyze_trials(experiment, loader.load_trials(paths), group_by)
    if ignored := sorted(loader.ignored_keys):
        warnings.append(f"Recorded trials keep the {', '.join(ignored[:8])} that they ran with.")
    if skipped := [str(path) for path in loader.skipped_paths]:
        warnings.append(f"Unsupported paths: {len(skipped)}; see `skipped` in summary.json.")
    label = f"{experiment.name}_analyze"
    with create_output_directory(request.output_directory, label) as directory:
        directory.write_config(loader.config)
        arena = arena_file and str(directory.copy_input(arena_file))
        summary: dict[str, Any] = {"note": request.note, "arena": arena, "skipped": skipped}
        summary |= {"group_by": list(group_by), "explicit_keys": sorted(overrides)}
        # With these, the tracks can be read again from the `source` column.
        summary |= {"remap": dict(remap), "working_directory": str(Path.cwd())}
        write_results(directory, experiment, rows, findings, warnings, command="analyze", **summary)
    return directory.path


def _get_explicit_overrides(request: Request, earlier_keys: Sequence[str] | None) -> dict[str, Any]:
    """Omit the defaults in an earlier analysis's config, which do not describe the trials."""
    overrides = request.merge_overrides()
    if earlier_keys is None:
        return overrides
    experiment, explicit_keys = request.experiment, {*earlier_keys, *request.overrides}
    defaults = flatten_config(experiment.config_type())
    return {
        key: value
        for key, value in overrides.items()
        if key in explicit_keys or to_builtins(value) != defaults.get(key)
    }
