"""The report of `ethobot track`."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ethobot_core.findings import Findings, Item, Plot, Section, Table
from ethobot_core.types import Floats, Row
from tag_tracker.body_tracker import Observation
from tag_tracker.config import TrackerSetup
from tag_tracker.decimation import StreamDecimator
from tag_tracker.detection.family import Pixels
from tag_tracker.io.annotation import annotate_frame
from tag_tracker.pipeline import TrackedFrame, TrackingPipeline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PLOTTED_FRAMES = 1000
_MAX_LABELS = 30
_PAGE_WIDTH_INCHES = 7.0
_COLUMNS = ("frame", "id", "u_px", "v_px", "x_m", "y_m")
_DOT_STYLE: dict[str, Any] = {"linestyle": "", "marker": ".", "markersize": 2, "rasterized": True}


class TrackingStatistics:
    """Accumulates counts over all frames, and a bounded sample of frames to plot."""

    def __init__(self, setup: TrackerSetup) -> None:
        self._setup = setup
        self._detection_counts: Counter[int] = Counter()
        self._frame_counts: Counter[int] = Counter()
        self._pose_counts: Counter[str] = Counter()
        self._sample = StreamDecimator[tuple[int, Observation]](_MAX_PLOTTED_FRAMES)
        self._best_frame: TrackedFrame | None = None

    def add_frame(self, frame: TrackedFrame) -> None:
        ids = frame.observation.tags.ids.tolist()
        self._detection_counts.update(ids)
        self._frame_counts.update(set(ids))
        self._pose_counts.update(frame.observation.poses.keys())
        self._sample.add_item((frame.number, frame.observation))
        if self._best_frame is None or len(ids) > len(self._best_frame.observation.tags.ids):
            self._best_frame = frame

    def build_findings(self, pipeline: TrackingPipeline) -> Findings:
        """Return the headline, an annotated frame, trajectory plots and a table of tag ids."""
        setup, counts = self._setup, self._detection_counts
        frames = _format_count(pipeline.frame_count, "frame")
        headline = f"Found no 36h11 tag in {frames}."
        if counts:
            detections = _format_count(counts.total(), "detection")
            headline = f"{detections} of {_format_count(len(counts), 'tag id')} in {frames}."
        if setup.bodies and setup.pose is not None:
            name = min((body.name for body in setup.bodies), key=self._pose_counts.__getitem__)
            headline += f" The least detected body, {name}, has {self._pose_counts[name]} poses."
        items: list[Item] = []
        if (frame := self._best_frame) is not None:
            image = annotate_frame(frame.pixels, frame.observation, setup.bodies)
            caption = f"Frame {frame.number}, the first with the most tags. Tag x axes are orange."
            columns = _to_columns([(frame.number, frame.observation)])
            items.append(plot_image("frame", caption, image, columns))
        if counts and pipeline.frame_count > 1:
            items += _plot_tracks(_to_columns(self._sample.items), setup.pose is not None)
        if rows := self._build_tag_rows(pipeline.frame_count):
            items.append(Table("Every detected or configured tag id.", rows, "tags"))
        summary = {
            "frames": pipeline.frame_count,
            "frames_measured": pipeline.tracked_count,
            "detections": counts.total(),
            "ids": sorted(counts),
            "tracking_ms": 1000 * pipeline.tracking_time_s / pipeline.tracked_count,
            **pipeline.time_fault_counts,
        }
        return Findings(headline, [Section("Detections", items)], summary)

    def _build_tag_rows(self, frame_count: int) -> list[Row]:
        names = {body.id: body.name for body in self._setup.bodies}
        rows: list[Row] = []
        for tag_id in sorted(self._frame_counts.keys() | names.keys()):
            row: Row = {"id": tag_id, "detections": self._detection_counts[tag_id]}
            row["frames_percent"] = 100 * self._frame_counts[tag_id] / frame_count
            if tag_id in names:
                row |= {"body": names[tag_id], "poses": self._pose_counts[names[tag_id]]}
            rows.append(row)
        return rows


def plot_image(name: str, caption: str, image: Pixels, columns: dict[str, Floats]) -> Plot:
    """Return a page-wide plot of `image`, with `columns` as its data table."""

    def draw_image(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.imshow(image)
        axes.set_axis_off()

    height = _PAGE_WIDTH_INCHES * min(max(image.shape[0] / image.shape[1], 0.2), 0.75)
    return Plot(name, caption, draw_image, columns, height, _PAGE_WIDTH_INCHES)


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _to_columns(observations: Sequence[tuple[int, Observation]]) -> dict[str, Floats]:
    rows = [
        (number, tag_id, *centre, *(pose or (math.nan, math.nan))[:2])
        for number, (tags, poses, *_) in observations
        for tag_id, centre, pose in zip(tags.ids, tags.centres.tolist(), poses, strict=True)
    ]
    table = np.reshape(rows, (-1, len(_COLUMNS))).astype(np.float64)
    return dict(zip(_COLUMNS, table.T, strict=True))


def _plot_tracks(columns: dict[str, Floats], is_metric: bool) -> list[Item]:
    ids, id_indices = np.unique(columns["id"].astype(int), return_inverse=True)
    x, y = (columns[name] for name in (("x_m", "y_m") if is_metric else ("u_px", "v_px")))

    def draw_paths(figure: "Figure") -> None:
        axes = figure.subplots()
        for index, tag_id in enumerate(ids):
            mask = (id_indices == index) & np.isfinite(x)
            axes.plot(x[mask], y[mask], **_DOT_STYLE)
            if mask.any() and len(ids) <= _MAX_LABELS:
                anchor = x[mask].max(), y[mask].mean()
                axes.annotate(str(tag_id), anchor, (3, -2), textcoords="offset points")
        x_label, y_label = ("x (m)", "y (m)") if is_metric else ("u (px)", "v (px)")
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_aspect("equal", "datalim")
        axes.yaxis.set_inverted(not is_metric)

    def draw_presence(figure: "Figure") -> None:
        axes = figure.subplots()
        for index in range(len(ids)):
            mask = id_indices == index
            axes.plot(columns["frame"][mask], id_indices[mask], **_DOT_STYLE)
        ticks = np.arange(0, len(ids), len(ids) // 20 + 1)
        axes.set_yticks(ticks, ids[ticks])
        axes.set(xlabel="Frame", ylabel="Tag id")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)

    caption = f"Tag positions in at most {_MAX_PLOTTED_FRAMES} evenly spaced frames."
    return [
        Plot("paths", caption, draw_paths, columns),
        Plot("presence", "The frames in which each id was detected.", draw_presence, columns),
    ]
