"""The one check that every output passes: it replaces no result, and no input."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from franchise._formats.inputs import is_input
from franchise.pipeline.errors import InputError
from franchise.pipeline.files import check_writable, make_folder, replacing, writing
from franchise.pipeline.stores import is_result


def check_output(path: Path, result: bool = False) -> None:
    """Fail now if this cannot or may not be written. Only a `result` may replace one."""
    check_writable(path)
    if not path.exists():
        return
    with writing(path):
        role = "is an input of this command or its fit" if path.is_file() and is_input(path) else ""
        if not result and is_result(path):
            role = "is a result"
        elif any(folder.suffix == ".checkpoint" for folder in path.resolve().parents):
            role = role or "is part of a checkpoint"
    if role:
        raise InputError(f"{path}: {role}, so it will not be replaced; choose another output")


def check_outputs(folder: Path, names: Iterable[str]) -> None:
    """Make the folder of an output of several files, and check all before any is written."""
    check_output(folder)
    make_folder(folder)
    for name in names:
        check_output(folder / name)


@contextmanager
def open_output(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to, as `replacing` does, once the check has passed."""
    check_output(path)
    with replacing(path) as draft:
        yield draft
        check_output(path)  # more inputs may have been listed meanwhile


def write_lines(lines: Iterable[str], path: Path) -> None:
    """As UTF-8, and gzipped if the name ends in .gz."""
    opener: Any = partial(gzip.open, compresslevel=1) if path.suffix.lower() == ".gz" else open
    with open_output(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        file.writelines(lines)
