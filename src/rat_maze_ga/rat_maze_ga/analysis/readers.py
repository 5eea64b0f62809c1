"""Reading an animal's trial from a tracking file and an arena file."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path

from ethobot_core.errors import InputError
from ethobot_core.experiment import AnalysisRequest
from ethobot_core.experiment.quality import Quality
from ethobot_core.experiment.tracks import CENTRE, Tracks
from ethobot_core.experiment.trial import Trial
from ethobot_core.io.files import cached_until_changed
from ethobot_core.tables import fold_case, normalize_heading, read_table
from ethobot_core.tracking_files import TrackingFile, read_tracking_file
from ethobot_core.tracking_files.identities import find_fixed_keypoints, identify_animals
from ethobot_core.types import Row
from rat_maze_ga.analysis.arena import Arena, read_arena
from rat_maze_ga.analysis.plausibility import screen_animal
from rat_maze_ga.channels import RAT
from rat_maze_ga.config import MazeConfig

_BODY_CENTRE_NAMES = (
    *("centre", "center", "bodycentre", "bodycenter", "centroid", "body", "midbody", "bodymid"),
    *("torso", "trunk", "spinemid", "spinem", "midback", "back", "thorax"),
)


@dataclass(frozen=True)
class AnimalTrial(Trial[MazeConfig]):
    """A real animal's trial. Its track and its `arena` are in the tracking file's coordinates."""

    arena: Arena = field(kw_only=True)


def read_animal(path: Path, request: AnalysisRequest[MazeConfig]) -> AnimalTrial:
    """Read the plausible track of one animal's body centre, cropped to the scored time window."""
    config = request.config
    file = read_tracking_file(path, config.fps, config.min_likelihood)
    if request.arena is None:
        raise InputError(
            f"{path}: --arena FILE is required: a YAML file with centre, arm_width, open_ends "
            "and closed_ends in the track's coordinates"
        )
    file, animal, quality = _select_animal(file, config.animal)
    keypoint, keypoint_quality = _select_keypoint(file, animal, config.keypoint)
    arena = read_arena(request.arena, {name: landmark for _, name, landmark in file.tracks})
    if not arena.metres_per_unit:
        arena = dataclasses.replace(arena, metres_per_unit=file.metres_per_unit)
    try:
        track, track_quality = screen_animal(
            file.tracks.of(animal, keypoint), arena, config, str(request.arena)
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    quality += keypoint_quality + track_quality
    quality += Quality(
        low_confidence_samples=file.low_likelihood_counts[animal, keypoint],
        notes=tuple(f"the duplicate sheet `{name}` was not read" for name in file.skipped_sheets),
    )
    labels: Row = {"group": _find_group(file, animal, config)}
    group_keys = {normalize_heading(key): key for key in request.group_by}
    for name, value in file.metadata[animal].items():
        if key := group_keys.get(normalize_heading(name)):
            labels[key] = value
    return AnimalTrial(
        config,
        Tracks({(RAT, CENTRE): track}),
        explicit_keys=request.explicit_keys,
        labels=labels,
        arena=arena,
        quality=quality,
    )


def _select_animal(file: TrackingFile, requested: str | None) -> tuple[TrackingFile, str, Quality]:
    """Return the file with its fragments joined, the animal's name, and what was joined."""
    if not (animals := file.animals):
        is_filtered = any(file.low_likelihood_counts.values())
        hint = "; all are below `min_likelihood`" if is_filtered else ""
        raise InputError(f"{file.path}: no row has a position{hint}")
    matches = [name for name in animals if requested and fold_case(name) == fold_case(requested)]
    joined, quality = identify_animals(file, 1)
    if len(joined.animals) == 1:
        # A name that the tracker generated stands for all fragments of its animal.
        is_fragment = file.has_generated_names and quality.joined_fragments
        if requested is None or (matches and is_fragment):
            return joined, joined.animals[0], quality
    if len(matches) != 1:
        problem = (
            "several animals are tracked, in turn or at repeated times"
            if requested is None
            else f"no animal is named `{requested}`"
        )
        raise InputError(
            f"{file.path}: {problem}; set `animal` to one of {', '.join(animals[:20])}"
        )
    return file, matches[0], Quality()


def _select_keypoint(file: TrackingFile, animal: str, requested: str | None) -> tuple[str, Quality]:
    """Return the requested keypoint or the body centre, and any fixed mark that was skipped."""
    keypoints = file.get_keypoints(animal)
    fixed = find_fixed_keypoints(file, animal) if requested is None else []
    by_name = {normalize_heading(name): name for name in keypoints if name not in fixed}
    names = _BODY_CENTRE_NAMES if requested is None else [normalize_heading(requested)]
    marks = [name for name in fixed if normalize_heading(name) in names]
    matches = [by_name[name] for name in names if name in by_name]
    if not matches and requested is None and len(by_name) == 1:
        matches = list(by_name.values())
    if not matches:
        problem = (
            f"`{marks[0]}` is a fixed mark" if marks else f"no keypoint `{requested or CENTRE}`"
        )
        raise InputError(
            f"{file.path}: {problem}; set `keypoint` to one of {', '.join(by_name.values())}"
        )
    notes = tuple(f"`{mark}` is a fixed mark, so `{matches[0]}` is scored" for mark in marks)
    return matches[0], Quality(notes=notes)


def _find_group(file: TrackingFile, animal: str, config: MazeConfig) -> str:
    path, directory_name = file.path, file.path.absolute().parent.name
    if config.groups is not None:
        groups = _read_groups(config.groups)
        for name in map(fold_case, (f"{directory_name}/{path.name}", path.name, path.stem)):
            if name in groups:
                return groups[name]
        raise InputError(f"{config.groups}: no row assigns a group to the file {path.name}")
    if config.group is None:
        return directory_name
    metadata = file.metadata[animal]
    for name, value in metadata.items():
        if normalize_heading(name) == normalize_heading(config.group):
            return value
    raise InputError(
        f"{path}: the header has no value for `{config.group}` (`group`); "
        f"it has {', '.join(metadata) or 'no fields, so list the files in a `groups` table'}"
    )


@cached_until_changed
def _read_groups(path: Path) -> dict[str, str]:
    columns = {"file": ("file", "filename", "source"), "group": ("group", "condition", "treatment")}
    try:
        table = read_table(path, columns)
    except InputError as error:
        # An UnsupportedFileError would make the directory scan skip the tracking file.
        raise InputError(str(error)) from None
    groups: dict[str, str] = {}
    for row, (name, group) in enumerate(zip(*map(table.get_labels, columns), strict=True)):
        if not group or groups.setdefault(fold_case(name).replace("\\", "/"), group) != group:
            raise table.make_cell_error(row, "file", "needs exactly one group")
    return groups
