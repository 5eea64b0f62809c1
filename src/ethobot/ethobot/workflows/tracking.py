"""Run the tag tracker on a frame source, or as a ROS node."""

import contextlib
import dataclasses
import logging
import math
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from ethobot.runtime.signal_handlers import handle_termination_signals
from ethobot_core.errors import InputError
from ethobot_core.findings import Findings
from ethobot_core.output_directory import (
    CONFIG_FILE,
    OutputDirectory,
    check_output_unused,
    create_output_directory,
)
from ethobot_core.progress import make_progress_bar
from ethobot_core.report.results import write_results
from ethobot_core.types import Row
from tag_tracker.body_tracker import BodyTracker
from tag_tracker.config import TrackerConfig, write_config
from tag_tracker.io.frame_sources import open_source
from tag_tracker.io.writers import open_annotated_video, open_detections_csv
from tag_tracker.pipeline import TrackingPipeline
from tag_tracker.report import TrackingStatistics
from tag_tracker.transport import enable_large_image_transport

_POLL_PERIOD_S = 0.1
_logger = logging.getLogger(__name__)


def track_source(
    source_name: str, config: TrackerConfig, output_path: Path | None, note: str, with_video: bool
) -> None:
    """Track a source into a new output directory; a termination signal stops between frames."""
    setup, stop = config.load_setup(), threading.Event()
    check_output_unused(output_path)
    source = open_source(source_name, config.fps, config.topic, setup.camera)
    tracker = BodyTracker(setup, always_search=config.search == "always")
    pipeline = TrackingPipeline(source, tracker, config.duration or math.inf)
    statistics = TrackingStatistics(setup)
    if source.is_live:
        _logger.warning("Tracking %s; Ctrl-C stops and writes the report.", source.name)
    with (
        handle_termination_signals(lambda _: stop.set()),
        create_output_directory(output_path, "track") as output,
    ):
        camera, arena = (path and output.copy_input(path) for path in (config.camera, config.arena))
        stored_config = dataclasses.replace(config, camera=camera, arena=arena)
        write_config(stored_config, output.path / CONFIG_FILE)
        with contextlib.ExitStack() as stack:
            files = [open_detections_csv(output.path / "detections.csv", setup)]
            if with_video:
                files.append(open_annotated_video(output.path / "annotated.mp4", setup))
            writers = [statistics.add_frame, *map(stack.enter_context, files)]
            bar = stack.enter_context(make_progress_bar(source.frame_count, "Tracking", "frame"))
            for frame in pipeline:
                for write_frame in writers:
                    write_frame(frame)
                bar.update()
                if stop.is_set():
                    break
        is_interrupted = stop.is_set() and not source.is_live
        error = pipeline.source_error or (KeyboardInterrupt() if is_interrupted else None)
        warnings = pipeline.warnings
        if setup.pose is None and (setup.camera or setup.bodies):
            warnings.append("Positions are in pixels only: metres need both `camera` and `arena`.")
        if error:
            warnings.append(f"Tracking ended early, after {pipeline.frame_count} frames.")
        findings = statistics.build_findings(pipeline)
        write_report(output, "Tag tracking", "track", note, pipeline.rows, findings, warnings)
    if error:
        raise error


def run_tracker_node(topic: str, config: TrackerConfig) -> dict[str, int]:
    """Track an image topic until a termination signal, and return frame counts by outcome."""
    try:
        from ethobot_core.ros.executor import BackgroundExecutor
        from tag_tracker.nodes.tracker_node import TrackerNode
    except ImportError as error:
        message = f"--ros needs ROS 2 ({error}); source it, or install ethobot[ros]"
        raise InputError(message) from None
    setup, stop = config.load_setup(), threading.Event()
    options = topic, config.max_wait, config.search == "always"
    enable_large_image_transport()
    with (
        handle_termination_signals(lambda _: stop.set()),
        BackgroundExecutor(lambda context: [TrackerNode(setup, context, *options)], []) as executor,
    ):
        while not stop.is_set():
            time.sleep(_POLL_PERIOD_S)  # `stop.wait` could deadlock with the signal handler.
            executor.raise_if_failed()
    (node,) = executor.nodes.values()
    return dict(node.diagnostics.frame_counts)


def write_report(
    output: OutputDirectory,
    title: str,
    command: str,
    note: str,
    rows: Sequence[Row],
    findings: Findings,
    warnings: Sequence[str],
) -> None:
    """Write and log the results of a command that belongs to no experiment."""
    summary = {"command": command, "note": note, "warnings": list(warnings)}
    path = write_results(output, title, rows, findings, summary)
    for warning in warnings:
        _logger.warning(warning)
    _logger.info("%s\nReport: %s", findings.headline, path.absolute())
