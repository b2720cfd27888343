"""Libraries that only some jobs need."""

from collections.abc import Iterator
from contextlib import contextmanager

from franchise.pipeline.errors import InputError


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
