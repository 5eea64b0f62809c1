"""A one-line terminal display of a running real-time trial."""

import contextlib
import shutil
import sys
import time

from ethobot_core.graph import Graph
from ethobot_core.ros.realtime.recorder_node import RealtimeRecorderNode

_REFRESH_PERIOD_S = 0.2
_CLEAR_LINE = "\r\x1b[K"


class StatusLine:
    """Shows the elapsed time, any fault and each robot's command, if stderr is a terminal."""

    def __init__(self, graph: Graph, recorder: RealtimeRecorderNode) -> None:
        self._graph = graph
        self._recorder = recorder
        self._next_refresh_time = 0.0

    def refresh(self) -> None:
        """Redraw the line, at a limited rate unless there is a fault."""
        if self._recorder.fault or time.monotonic() >= self._next_refresh_time:
            self._next_refresh_time = time.monotonic() + _REFRESH_PERIOD_S
            _draw_line(self._format_line()[: shutil.get_terminal_size().columns - 1])

    def close(self) -> None:
        """Erase the line."""
        _draw_line("")

    def _format_line(self) -> str:
        progress = f"{self._recorder.elapsed_s:.1f}/{self._graph.duration:g} s"
        if self._recorder.fault:
            return f"{progress}  STOPPED: {self._recorder.fault}"
        states: dict[str, str] = {}
        for command in self._graph.commands:
            if not command.hold_on_stop:
                values = self._recorder.get_latest_values(command.channel)
                robot = command.channel.topic.split("/")[1]
                states[robot] = f"{values[0]:+.2f}" if any(values) else "still"
        return "  ".join([progress, *(f"{robot} {state}" for robot, state in states.items())])


def _draw_line(text: str) -> None:
    # A closed terminal must not lose the trial's result.
    with contextlib.suppress(OSError):
        if sys.stderr.isatty():
            print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
