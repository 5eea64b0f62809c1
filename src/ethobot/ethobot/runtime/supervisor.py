"""The supervision loop that lock-step and real-time trials share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from ethobot.runtime.launched_nodes import raise_if_launched_node_exited
from ethobot.runtime.trial_status import TrialOutcome, TrialStatus
from ethobot_core.errors import EthobotError, RunError
from ethobot_core.graph.faults import describe_guard_stop

if TYPE_CHECKING:
    from ethobot_core.ros.lockstep.recorder_node import LockstepRecorderNode
    from ethobot_core.ros.realtime.recorder_node import RealtimeRecorderNode

_POLL_PERIOD_S = 0.02
_SHUTDOWN_TIMEOUT_S = 3.0


class Component(Protocol):
    """A worker, executor or back end on which a trial depends."""

    def raise_if_failed(self) -> None:
        """Raise `EthobotError` if it has failed."""

    def get_wait_reason(self) -> str:
        """Describe what it is waiting for before the trial, or return "" if it is ready."""


@dataclass
class Supervisor(ABC):
    """Monitors one trial through its recorder, which subscribes to every topic."""

    recorder: "LockstepRecorderNode | RealtimeRecorderNode"
    components: Sequence[Component]
    timeout_s: float
    signals: Sequence[int]
    """The termination signals received so far."""

    def wait_for_connections(self) -> None:
        """Block until every component is ready."""

        def get_wait_reason() -> str:
            reasons = (component.get_wait_reason() for component in self.components)
            return next(filter(None, reasons), "")

        self._wait_while(get_wait_reason)

    def monitor_trial(self, show_progress: Callable[[], object]) -> TrialOutcome:
        """Block until a started trial completes, fails or is interrupted."""
        start_time = time.monotonic()
        try:
            status, reason = self._wait_for_end(show_progress)
        except EthobotError as error:
            status, reason = TrialStatus.FAILED, str(error)
        if status in (TrialStatus.FAILED, TrialStatus.INTERRUPTED) and self._request_end():
            deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_S
            while not self.recorder.is_complete and time.monotonic() < deadline:
                time.sleep(_POLL_PERIOD_S)
        return TrialOutcome(
            status,
            reason,
            tick_count=self.recorder.tick_count,
            clamped_tick_count=self.recorder.clamped_tick_count,
            simulated_s=self.recorder.elapsed_s,
            wall_s=time.monotonic() - start_time,
            dropped=self.recorder.bag.dropped,
        )

    @abstractmethod
    def _request_end(self) -> bool:
        """Ask the nodes to end the trial now, and return whether they still can."""

    @abstractmethod
    def _find_silent_node(self) -> str:
        """Name the node that is responsible when the recorder receives nothing new."""

    def _has_started(self) -> bool:
        return False

    def _check_components(self) -> None:
        for component in self.components:
            component.raise_if_failed()
        raise_if_launched_node_exited()

    def _wait_while(self, get_wait_reason: Callable[[], str], *, has_timeout: bool = True) -> None:
        deadline = time.monotonic() + 2 * self.timeout_s
        # After the start, leave errors to `monitor_trial`, which keeps the recording.
        while not self._has_started():
            if self.signals:
                raise KeyboardInterrupt
            self._check_components()
            if not (reason := get_wait_reason()):
                return
            if has_timeout and time.monotonic() > deadline:
                raise RunError(f"waited {2 * self.timeout_s:g} s (twice `timeout`) for {reason}")
            time.sleep(_POLL_PERIOD_S)

    def _wait_for_end(self, show_progress: Callable[[], object]) -> tuple[TrialStatus, str]:
        recorder = self.recorder
        tick_count, progress_time = recorder.tick_count, time.monotonic()
        while not recorder.is_complete:
            time.sleep(_POLL_PERIOD_S)
            if self.signals:
                return TrialStatus.INTERRUPTED, "interrupted"
            self._check_components()
            show_progress()
            if recorder.tick_count > tick_count:
                tick_count, progress_time = recorder.tick_count, time.monotonic()
            elif time.monotonic() - progress_time > self.timeout_s:
                node_name = self._find_silent_node()
                raise RunError(f"{node_name} was silent for {self.timeout_s:g} s (`timeout`)")
        recorder.close()
        recorder.bag.raise_if_failed()
        if recorder.fault:
            return TrialStatus.GUARD_STOP, describe_guard_stop(recorder.fault)
        return TrialStatus.COMPLETED, ""
