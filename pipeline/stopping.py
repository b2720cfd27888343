"""Ctrl-C, SIGTERM and SIGHUP, put off until the work in hand has been saved."""

import _thread
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

_received: list[int] = []  # for every thread to see
_deferring: list[bool] = []  # of each context that the main thread is in


def asked() -> bool:
    return bool(_received)


def check() -> None:
    """End as the signal would have, if one has come."""
    if _received:
        raise KeyboardInterrupt if _received[0] == signal.SIGINT else SystemExit(128 + _received[0])


def deferred() -> AbstractContextManager[None]:
    """Within, a signal is only noted, for `check`. A second Ctrl-C does not wait."""
    return _handled(deferring=True)


def unwinding() -> AbstractContextManager[None]:
    """Within, the others raise as Ctrl-C does, so that clusters are closed on the way out."""
    return _handled(deferring=False)


@contextmanager
def _handled(deferring: bool) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, _note) for number in numbers}
    _deferring.append(deferring)
    try:
        yield
        check()
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
        _deferring.pop()
        if not _deferring:
            _received.clear()


def _note(number: int, frame: FrameType | None) -> None:
    """SIGTERM counts once: a scheduler sends it to a job's shell too, which passes it on."""
    if not any(_deferring) and _importing(frame):
        (again := threading.Timer(0.02, _thread.interrupt_main, [number])).daemon = True
        return again.start()
    first = not _received
    _received.append(number)
    if not any(_deferring) if first else number == signal.SIGINT:
        check()


def _importing(frame: FrameType | None) -> bool:
    """An exception during an import is printed, swallowed or blamed on the installation."""
    return any("importlib._boot" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame))
