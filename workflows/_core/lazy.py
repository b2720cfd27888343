"""Starting quickly: public names are imported on first use, with few pauses to collect garbage."""

import atexit
import gc
import importlib
import sys
from collections.abc import Callable
from typing import Any


def collect_seldom() -> None:
    """Python would search the libraries' objects many times as they load, and again at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def lazy_names(package: str, **homes: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`.

    A name in its `__all__` comes from the submodule given in `homes`, or else is a subpackage.
    """

    def names() -> list[str]:
        return list(sys.modules[package].__all__)

    def find(name: str) -> Any:
        if name not in names():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package}.{homes.get(name, name)}")
        return getattr(module, name) if name in homes else module

    return find, names
