"""The errors and the warning that users are meant to read."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the file, place and cause."""


class ClusterError(RuntimeError):
    """The workers or their scheduler failed for good. A fit's checkpoint is kept."""


class NoClusterError(ClusterError):
    """Nothing more can run there, so other fits need not try."""


class InputWarning(UserWarning):
    """Part of the input was skipped or replaced. The message says how much, and why."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place before the message of any `InputError` within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}".removeprefix(": ")) from error


def warn(message: str) -> None:
    if (messages := _collected.get()) is None:
        warnings.warn(message, InputWarning, stacklevel=3)
    else:
        messages.append(message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Hold back this thread's warnings. `warnings.catch_warnings` would take every thread's."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around an import: name the extra that installs it, if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}, from franchise's '{name}' extra: in its source folder, "
            f'run pip install ".[{name}]"'
        ) from error


def first_true(flags: "np.ndarray") -> int | None:
    """The place of the first fault, for a message to name."""
    return int(flags.argmax()) if flags.any() else None
