"""The command `forecast`, which the jobs that have one list among theirs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from franchise._core.job import Command, Output
from franchise._core.options import ForecastOptions
from franchise.pipeline.errors import InputError


def forecast(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="An hmm or timeline result.")],
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="The series so far.")],
    output: Output,
    **options: Any,
) -> None:
    """Write the next steps' states and values, with intervals.

    The output is a table, or a picture if its name ends in .png, .svg or .pdf.

    Example: franchise forecast states.nc seattle_weather.csv --steps 14 -o forecast.csv
    """
    _step(inputs, result=result, output=output, **options)


def _step(
    inputs: list[Path], *, result: Path, output: Path, client: Any = None, **options: Any
) -> None:
    from franchise._core.forecasting import Forecasting
    from franchise._core.result import load

    if not isinstance(fit := load(result), Forecasting):
        raise InputError(
            f"{result}: a {fit._job.name} result makes no forecast; hmm and timeline do"
        )
    if not inputs:
        raise InputError("forecast needs the key 'input'")
    fit.forecast(inputs, output=output, **options)


COMMANDS = {"forecast": Command(forecast, ForecastOptions, _step, of_result=True)}
