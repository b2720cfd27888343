"""`plot`, for any job whose record has a way to."""

import types
from pathlib import Path
from typing import Annotated, Any

import typer

from franchise._core.job import Command, Output
from franchise._core.jobs import JOBS, find_job
from franchise._formats.settings import declared, validate
from franchise.pipeline.errors import InputError

_PLOTS = {name: own for name in JOBS if (own := find_job(name).plot)}

# Those of all jobs, since a command's flags are read before its result is.
PlotOptions = types.new_class(
    "PlotOptions", tuple(own.options for own in _PLOTS.values()), {"total": False}
)


def plot(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT", help=f"A result of {' or '.join(_PLOTS)}.")
    ],
    output: Output,
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="[INPUT...]", help="Data to draw on top.")
    ] = None,
    **options: Any,
) -> None:
    """Draw a figure of a result, as PNG, PDF or SVG. Each job's page lists its figures.

    Example: franchise plot topics.nc -o figure.pdf
    """
    _draw(inputs or [], result=result, output=output, **options)


def _draw(
    inputs: list[Path], *, result: Path, output: Path, client: Any = None, **options: Any
) -> None:
    from franchise._core.report.figures import check_picture, save_figure
    from franchise._core.result import load

    fit, known = load(result), declared(PlotOptions)
    if not (own := _PLOTS.get(job := fit._job.name)):
        raise InputError(f"{result}: a {job} result has no plots; its report has its pictures")
    given = {name: value for name, value in options.items() if value != known[name].default}
    if unknown := given.keys() - declared(own.options):
        raise InputError(f"plotting a {job} result takes no option '{min(unknown)}'")
    with fit._reading(inputs):
        check_picture(output)
        save_figure(own.draw(fit, inputs, **validate(own.options, given)), output)


COMMANDS = {"plot": Command(plot, PlotOptions, _draw, of_result=True)}
