"""Catch termination signals, so that a command can shut down in order."""

import contextlib
import signal
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def handle_termination_signals(
    handler: Callable[[int], object], *extra_signals: signal.Signals
) -> Iterator[None]:
    """Call `handler` on SIGINT, SIGTERM, `extra_signals` and, unless under `nohup`, SIGHUP."""
    numbers = {signal.SIGINT, signal.SIGTERM, *extra_signals}
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.add(signal.SIGHUP)
    with contextlib.ExitStack() as stack:
        for number in numbers:
            previous_handler = signal.signal(number, lambda received, _: handler(received))
            stack.callback(signal.signal, number, previous_handler)
        yield


@contextlib.contextmanager
def collect_signals(*extra_signals: signal.Signals) -> Iterator[list[int]]:
    """Append termination signals to the yielded list, so that none interrupts closing the bag."""
    received: list[int] = []
    with handle_termination_signals(received.append, *extra_signals):
        yield received
