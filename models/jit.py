"""The one way in which this package compiles code."""

import ast
import contextlib
import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import registry
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered so that they vectorize; infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

# Casts for kernels, typed as the plain numbers that they stand for there.
int64 = cast(Callable[[object], int], np.int64)
uint16 = cast(Callable[[object], int], np.uint16)
uint32 = cast(Callable[[object], int], np.uint32)
uint64 = cast(Callable[[object], int], np.uint64)  # as an index, it is not checked for wrapping
float32 = cast(Callable[[object], float], np.float32)


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable.

    Call a kernel with one set of argument types only: two processes that compile different
    signatures at once can corrupt numba's cache.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    usual = numba.config.CACHE_DIR
    root = Path(usual) if usual else platformdirs.user_cache_path("franchise")
    numba.config.CACHE_DIR = str(root / _digest(function.__module__))
    with contextlib.suppress(RuntimeError, OSError):  # raised when no folder is writable
        compiled._cache = _Cache(function)  # as `enable_caching` does
    numba.config.CACHE_DIR = usual
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into each kernel that calls it. It can neither make nor return an array.

    In exchange it counts no references, which would cost more than the work of an inner loop.
    """
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


class _Cache(FunctionCache):
    """One that is full or damaged only costs the time to compile."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except (OSError, EOFError, pickle.UnpicklingError):
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(*arguments)


@functools.cache
def _digest(module: str) -> str:
    """Name a module's cache after all that it imports, and after the processor.

    numba watches only a kernel's own file, and two kinds of processor would race on one index.
    """
    processor = registry.cpu_target.target_context.codegen().magic_tuple()
    return hashlib.sha256(repr((processor, sorted(_sources(module)))).encode()).hexdigest()[:16]


@functools.cache
def _sources(module: str) -> frozenset[tuple[str, str]]:
    """Its own name and text, and those of the modules of its package that it has imported."""
    text = inspect.getsource(sys.modules[module])
    imports = [node for node in ast.parse(text).body if isinstance(node, ast.ImportFrom)]
    names = {f"{node.module}.{alias.name}" for node in imports for alias in node.names}
    names = {name if name in sys.modules else name.rpartition(".")[0] for name in names}
    ours = (name for name in names if name.partition(".")[0] == module.partition(".")[0])
    return frozenset({(module, text)}).union(*map(_sources, ours))
