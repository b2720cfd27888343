"""Ctrl-C, SIGTERM and SIGHUP, put off for a few seconds so that the work in hand can be saved."""

import _thread
import os
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

SAVE_SECONDS = 6.5  # after which the work since the last checkpoint is given up
LEAVE_SECONDS = 0.75  # for other threads to notice that, and later for Python to exit

_received: list[int] = []  # for every thread to see
_deferring: list[bool] = []  # of each context that the main thread is in
_overdue: list[bool] = []  # no `Event`, whose lock a handler might wait for in vain
_ended = threading.Event()  # the context in which a signal was put off
_reminders: list[threading.Thread] = []


def asked() -> bool:
    return bool(_received)


def check() -> None:
    """End as the signal would have, if one has come."""
    if _received:
        raise KeyboardInterrupt if _received[0] == signal.SIGINT else SystemExit(128 + _received[0])


def check_overdue() -> None:
    """For a wait that may lead to a save: end only once the time for that is up."""
    if _overdue:
        check()


def exit_soon(status: int) -> None:
    """Python would wait for threads that are still in a kernel, or compiling one."""
    (timer := threading.Timer(LEAVE_SECONDS, os._exit, [status])).daemon = True
    timer.start()


def deferred() -> AbstractContextManager[None]:
    """Within, a signal is at first only noted, for `check`. A second Ctrl-C does not wait."""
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
        _deferring.pop()
        if not any(_deferring):
            _forget_reminders()
        for number, previous in before.items():
            signal.signal(number, previous)
        if not _deferring:
            _received.clear()
            _overdue.clear()


def _note(number: int, frame: FrameType | None) -> None:
    """SIGTERM counts once: a scheduler sends it to a job's shell too, which passes it on."""
    if not any(_deferring) and _cannot_raise(frame):
        (again := threading.Timer(0.02, _thread.interrupt_main, [number])).daemon = True
        return again.start()
    first = not _received
    _received.append(number)
    if not any(_deferring) if first else number == signal.SIGINT or _is_late():
        _overdue.append(True)
        check()
    if first:
        _reminders.append(threading.Thread(target=_remind, args=[number], daemon=True))
        _reminders[-1].start()


def _is_late() -> bool:
    return any(_deferring) and any(_overdue)


def _remind(number: int) -> None:
    """Send the signal again when its time is up, which breaks any wait of the main thread's."""
    if _ended.wait(SAVE_SECONDS):
        return
    _overdue.append(True)
    if _ended.wait(LEAVE_SECONDS):
        return
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        _thread.interrupt_main(signal.Signals(number))


def _forget_reminders() -> None:
    """None may come while clusters are being closed, or once the handlers are gone."""
    _ended.set()
    while _reminders:
        _reminders.pop().join()
    _ended.clear()


def _cannot_raise(frame: FrameType | None) -> bool:
    """An exception during an import is printed, swallowed or blamed on the installation.

    One in threadpoolctl's search for libraries is printed too, since C code calls that back.
    """
    files = [one.f_code.co_filename for one, _ in traceback.walk_stack(frame)]
    return any("importlib._boot" in file or file.endswith("threadpoolctl.py") for file in files)
