"""The names under which checkpoints hold the samplers' states."""

from collections.abc import Callable
from typing import TypeVar

Kind = TypeVar("Kind", bound=type)


def stored(tag: str, version: int) -> Callable[[Kind], Kind]:
    """Give a named tuple a tag, which never changes, so that the class may move or be renamed.

    A change to its fields or their meaning needs a new version, and a step in `_core.migrations`.
    """

    def mark(kind: Kind) -> Kind:
        kind.stored_as = tag, version  # type: ignore[attr-defined]
        return kind

    return mark
