"""Saves plots and animations in a common style."""

import contextlib
import functools
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ethobot_core.findings import Animation, Item, Plot
from ethobot_core.io.csv_writer import write_columns
from ethobot_core.io.files import replace_atomically
from ethobot_core.report.parallel import run_in_parallel

# The Okabe-Ito palette, which is distinguishable with all common types of colour blindness.
_COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F", "#F0E442"]
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=_COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 8,
    "font.size": 7.5,
    "legend.fontsize": 6.5,
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "errorbar.capsize": 2,
    # Without hinting, text has the same width in the Agg layout pass as in the PDF and SVG.
    "text.hinting": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "ethobot",
    # Labels may contain users' file names, in which `$` must not start mathtext.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}
_CANVAS_DPI = 130


def save_figures(items: Sequence[Item], directory: Path) -> None:
    """Save each plot as PDF, SVG and CSV, and each animation as MP4 with a PNG poster frame."""
    animations = [item for item in items if isinstance(item, Animation)]
    plots = [item for item in items if isinstance(item, Plot)]
    # Start the longest jobs first, to balance the load across cores.
    plots.sort(key=lambda plot: -plot.width * plot.height)
    jobs = [functools.partial(_save_animation, animation, directory) for animation in animations]
    run_in_parallel(jobs + [functools.partial(_save_plot, plot, directory) for plot in plots])


def _save_plot(plot: Plot, directory: Path) -> None:
    with _create_figure(plot.width, plot.height) as figure:
        plot.draw(figure)
        # Compute the layout once; `savefig` would repeat it for each file.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        for suffix, date_key, dpi in (("pdf", "CreationDate", 300), ("svg", "Date", 200)):
            # On a full disk, Matplotlib's PDF writer would hide the cause behind a `zlib.error`.
            content = io.BytesIO()
            figure.savefig(content, format=suffix, metadata={date_key: None}, dpi=dpi)
            with replace_atomically(directory / f"{plot.name}.{suffix}") as path:
                path.write_bytes(content.getvalue())
    write_columns(directory / f"{plot.name}.csv", plot.data)


def _save_animation(animation: Animation, directory: Path) -> None:
    width, height = animation.resolution
    with (
        _create_figure(width / _CANVAS_DPI, height / _CANVAS_DPI) as figure,
        replace_atomically(directory / f"{animation.name}.mp4") as path,
        av.open(str(path.absolute()), "w", options={"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream("libx264", animation.fps, {"preset": "veryfast", "crf": "22"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        for index, pixels in enumerate(_render_frames(animation, figure)):
            container.mux(stream.encode(av.VideoFrame.from_numpy_buffer(pixels, "rgba")))
            if index == animation.frame_count // 2:
                with replace_atomically(directory / f"{animation.name}.png") as poster_path:
                    Image.fromarray(pixels).save(poster_path)
        container.mux(stream.encode())


@contextlib.contextmanager
def _create_figure(width: float, height: float) -> Iterator[Figure]:
    with mpl.rc_context(_STYLE):
        figure = Figure((width, height), dpi=_CANVAS_DPI, layout="constrained")
        FigureCanvasAgg(figure)
        yield figure


def _render_frames(animation: Animation, figure: Figure) -> Iterator[Any]:
    """Yield RGBA frames, blitting the moving artists onto a background that is drawn once."""
    canvas: Any = figure.canvas
    update_artists = animation.setup(figure)
    for artist in update_artists(0):
        artist.set_animated(True)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    for index in range(animation.frame_count):
        canvas.restore_region(background)
        for artist in update_artists(index):
            figure.draw_artist(artist)
        yield np.asarray(canvas.buffer_rgba())
