"""Streaming writers for the output files of `ethobot track`."""

import contextlib
import csv
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from PIL import Image, ImageOps

from ethobot_core.io.csv_writer import escape_formulas
from tag_tracker.config import TrackerSetup
from tag_tracker.io.annotation import annotate_frame
from tag_tracker.pipeline import TrackedFrame

FrameWriter = Callable[[TrackedFrame], None]

_TICKS_PER_SECOND = 1000
_PHOTOGRAPH_DURATION_S = 0.5


@contextlib.contextmanager
def open_detections_csv(path: Path, setup: TrackerSetup) -> Iterator[FrameWriter]:
    """Yield a function that writes one row per detection. Unmeasured values are empty."""
    names = {body.id: body.name for body in setup.bodies}
    header = ["frame", "source", "time_s", "id", "u_px", "v_px"]
    if setup.pose is not None:
        header += ["x_m", "y_m", "yaw_rad"]
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*header, "body"] if names else header)

        def write_rows(frame: TrackedFrame) -> None:
            (tags, poses, *_), source = frame.observation, frame.source
            # The `./` prefix keeps the path valid, and stops spreadsheets reading it as a formula.
            is_safe = source[0].isalnum() or source[0] in "/."
            source = escape_formulas(source if is_safe else f"./{source}")
            time = "" if frame.time is None else f"{frame.time:.6f}"
            detections = zip(tags.ids.tolist(), tags.centres.tolist(), poses, strict=True)
            for tag_id, (u, v), pose in sorted(detections, key=lambda detection: detection[:2]):
                row = [frame.number, source, time, tag_id, f"{u:.3f}", f"{v:.3f}"]
                if setup.pose is not None:
                    row += [f"{value:.6f}" for value in pose] if pose else [""] * 3
                writer.writerow([*row, names.get(tag_id, "")] if names else row)

        yield write_rows


@contextlib.contextmanager
def open_annotated_video(path: Path, setup: TrackerSetup) -> Iterator[FrameWriter]:
    """Yield a function that appends to an MP4, at each frame's time and the first frame's size."""
    with av.open(str(path.absolute()), "w") as container:
        stream: Any = container.add_stream("libx264", 30, {"preset": "veryfast", "crf": "22"})
        codec, time_base = stream.codec_context, Fraction(1, _TICKS_PER_SECOND)
        codec.pix_fmt, codec.time_base = "yuv420p", time_base
        pts: float | None = None
        previous_time: float | None = None

        def write_frame(frame: TrackedFrame) -> None:
            nonlocal pts, previous_time
            image = annotate_frame(frame.pixels, frame.observation, setup.bodies)
            height, width = image.shape[:2]
            if pts is None:
                pts, codec.width, codec.height = 0.0, width + width % 2, height + height % 2
            elif frame.time is None or previous_time is None:
                pts += _PHOTOGRAPH_DURATION_S * _TICKS_PER_SECOND
            else:
                pts += max((frame.time - previous_time) * _TICKS_PER_SECOND, 1)
            previous_time = frame.time
            if (width, height) == (codec.width, codec.height):
                video_frame = av.VideoFrame.from_ndarray(image, "rgb24")
            else:
                padded = ImageOps.pad(Image.fromarray(image), (codec.width, codec.height))
                video_frame = av.VideoFrame.from_image(padded)
            video_frame.pts, video_frame.time_base = int(pts), time_base
            container.mux(stream.encode(video_frame))

        yield write_frame
        container.mux(stream.encode())
