"""BLAS's own threads would fight the workers for cores, and can change a sum's order."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users: set[object] = set()
_before: dict[str, tuple[Any, int]] = {}  # each library, and the threads that it had


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of several threads to leave lifts it."""
    user = object()
    try:
        limit_blas(user)
        yield
    finally:
        with _lock:
            _users.discard(user)
            while _before and not _users:
                library, threads = _before.popitem()[1]
                library.set_num_threads(threads)


def limit_blas(user: object) -> None:
    with _lock:
        _users.add(user)
        for library in ThreadpoolController().select(user_api="blas").lib_controllers:
            _before.setdefault(library.filepath, (library, library.num_threads))
            library.set_num_threads(1)


def _after_fork() -> None:
    """The child has none of the threads that held the lock or the limit."""
    global _lock
    _lock = threading.Lock()
    _users.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
