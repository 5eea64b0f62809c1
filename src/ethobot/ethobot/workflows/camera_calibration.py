"""Calibrate the overhead camera's intrinsics and pose, and write the results."""

from collections.abc import Sequence
from pathlib import Path

from ethobot.workflows.tracking import write_report
from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError
from ethobot_core.output_directory import CONFIG_FILE, check_output_unused, create_output_directory
from tag_tracker.calibration import camera_model, extrinsics, intrinsics
from tag_tracker.calibration.camera_model import ARENA_FILE, CAMERA_FILE
from tag_tracker.io.frame_sources import open_source


def calibrate_intrinsics(
    source_names: Sequence[str], topic: str | None, output_path: Path | None, note: str
) -> Path:
    """Fit recorded views of a board, write a report, and return the path of camera.yaml."""
    check_output_unused(output_path)
    sources = [open_source(name, topic=topic, needs_times=False) for name in source_names]
    if any(source.is_live for source in sources):
        raise InputError("SOURCE is a live camera; record a video of the board, and pass that file")
    fit, warnings = intrinsics.calibrate_camera(sources)
    results = *intrinsics.describe_camera_fit(fit), warnings
    with create_output_directory(output_path, "calibrate_camera") as output:
        camera_model.write_camera(fit.camera, output.path / CAMERA_FILE)
        write_yaml({"camera": CAMERA_FILE}, output.path / CONFIG_FILE)
        write_report(output, "Camera calibration", "calibrate camera", note, *results)
    return output.path / CAMERA_FILE


def calibrate_extrinsics(
    source_name: str,
    camera_path: Path,
    references: extrinsics.References,
    topic: str | None,
    output_path: Path | None,
    note: str,
) -> Path:
    """Fit frames of the reference tags, write a report, and return the path of arena.yaml."""
    camera = camera_model.read_camera(camera_path)
    check_output_unused(output_path)
    source = open_source(source_name, topic=topic, camera=camera, needs_times=False)
    fit, warnings = extrinsics.calibrate_arena(source, camera, references)
    results = *extrinsics.describe_arena_fit(fit), warnings
    with create_output_directory(output_path, "calibrate_arena") as output:
        camera_model.write_camera_pose(fit.pose, output.path / ARENA_FILE)
        config = {"camera": str(output.copy_input(camera_path)), "arena": ARENA_FILE}
        write_yaml(config, output.path / CONFIG_FILE)
        write_report(output, "Arena calibration", "calibrate arena", note, *results)
    return output.path / ARENA_FILE
