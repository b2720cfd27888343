"""What a job is to the rest of the program. Each job's package has, in one shape:

__init__    its `Options`, its `fit`, and its record `JOB`
_problem    a `Problem`, which reads the input, sets up the sampler and collects what it returns
_schema     every variable that it stores
_result     its `Fit`, which predicts, scores and says what was found
_sections   the pictures of its report
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple, TypeVar

import typer

from franchise._core.report.sections import Section

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from franchise._core.problem import Problem
    from franchise.pipeline.results import Schemas

Result = TypeVar("Result")
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write.")]


class Differences(NamedTuple):
    """What `compare` finds."""

    table: "pd.DataFrame"
    summary: str
    picture: "Callable[[], Figure]"


class Code(NamedTuple, Generic[Result]):
    """The part of a job that needs the numerical libraries."""

    problem: "type[Problem]"
    schema: "Schemas"
    result: "Callable[[xr.DataTree], Result]"
    exports: Mapping[str, Callable[..., None]]  # by format; each takes a fit, a path and options
    sections: Callable[[Result], list[Section]]
    sections_on: Callable[[Result, Any], list[Section]] | None = None  # of a report's input
    compare: Callable[..., Differences] | None = None  # takes a fit, another or None, and options


class Command(NamedTuple):
    """One that only this job has. The command line shows its function's signature."""

    function: Callable[..., None]
    options: type | None = None  # declares its `**options`
    step: Callable[..., object] | None = None  # for job files: takes inputs, `output` and `client`
    of_result: bool = False  # its step also takes `result`, and may have no inputs


class Plot(NamedTuple):
    """A job's figures, for the command `plot`."""

    options: type
    draw: "Callable[..., Figure]"  # takes a fit, a list of inputs and those options


@dataclass(frozen=True)
class Job(Generic[Result]):
    """It imports nothing heavy until `code` is called, so that `--help` is quick."""

    name: str
    help: str
    options: type
    code: Callable[[], Code[Result]]
    commands: Mapping[str, Command] = field(default_factory=dict)
    ready: Mapping[str, Path] = field(default_factory=dict)  # fitted models, by name
    reads_in_parts: bool = False  # so that it takes a Dask collection as it is
    plot: Plot | None = None
