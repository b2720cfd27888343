"""Starting quickly: public names are imported on first use, with few pauses to collect garbage."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, Unpack, cast

if TYPE_CHECKING:
    from distributed import Client

    from franchise._core.job import Job

Keywords = ParamSpec("Keywords")
Result = TypeVar("Result", covariant=True)


def collect_seldom() -> None:
    """Python would search the libraries' objects many times as they load, and again at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


class FitFunction(Protocol[Keywords, Result]):
    def __call__(
        self,
        data: Any,
        output: str | os.PathLike[str] | None = None,
        client: "Client | None" = None,
        *none: Keywords.args,
        **options: Keywords.kwargs,
    ) -> Result: ...


def fit_function(
    job: "Job[Result]", options: Callable[Keywords, object], takes: str, example: str
) -> FitFunction[Keywords, Result]:
    """A job's `fit`. Type checkers see its keywords, since `options` takes the same.

    `takes` says what the data may be, and `example` is the arguments of a call.
    """

    def fit(
        data: Any,
        *,
        output: str | os.PathLike[str] | None = None,
        client: "Client | None" = None,
        **options: Any,
    ) -> Any:
        from franchise._core.fitting import run_fit

        return run_fit(cast(Any, job), data, output, client, options)

    fit.__module__, fit.__qualname__ = f"franchise.{job.name}", "fit"
    fit.__annotations__ |= {"options": cast(Any, Unpack)[options], "return": "Fit"}
    fit.__doc__ = _describe_fit(job, takes, example)
    return cast(Any, fit)


def _describe_fit(job: "Job[Any]", takes: str, example: str) -> str:
    return f"""{job.help.splitlines()[0]}

Args:
    data: Give {takes}.
    output: Where to write the result, as .nc or .zarr. The fit then keeps checkpoints, so the same
        call resumes it.
    client: A Dask client, whose cluster does the work.
    **options: The flags of `franchise fit {job.name}`, with underscores.

Returns:
    The job's `Fit`.

Example:
    >>> fit = franchise.{job.name}.fit({example})
"""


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
