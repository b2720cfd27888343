"""The one way in which this package compiles code."""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba
import numpy as np
import platformdirs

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
    numba.config.CACHE_DIR = str(root / _digest(Path(inspect.getfile(function)).parent))
    with contextlib.suppress(RuntimeError):  # raised when no folder is writable
        compiled.enable_caching()
    numba.config.CACHE_DIR = usual
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into each kernel that calls it. It can neither make nor return an array.

    In exchange it counts no references, which would cost more than the work of an inner loop.
    """
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


@functools.cache
def _digest(folder: Path) -> str:
    """Name the cache after every file that a kernel may inline: numba watches only its own."""
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
