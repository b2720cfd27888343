"""Ctrl-C and SIGTERM, put off until the work in hand has been saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

_received: list[int] = []  # for every thread to see
_deferring: list[bool] = []  # of each context that the main thread is in


def asked() -> bool:
    return bool(_received)


def check() -> None:
    """End as the signal would have, if one has come."""
    for number in _received[:1]:
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def deferred() -> AbstractContextManager[None]:
    """Within, a signal is only noted, for `check`. A second Ctrl-C does not wait."""
    return _handled(deferring=True)


def unwinding() -> AbstractContextManager[None]:
    """Within, SIGTERM raises as Ctrl-C does, so that clusters are closed on the way out."""
    return _handled(deferring=False)


@contextmanager
def _handled(deferring: bool) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.signal(number, _note) for number in (signal.SIGINT, signal.SIGTERM)}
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


def _note(number: int, *_: object) -> None:
    """SIGTERM counts once: a scheduler sends it to a job's shell too, which passes it on."""
    again = bool(_received)
    _received.append(number)
    if number == signal.SIGINT if again else not any(_deferring):
        check()
