"""The command that only topics have, and their figures for `plot`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typing_extensions import TypedDict

from franchise._core.job import Command, Plot
from franchise._core.report.style import LayoutOptions, Numbers
from franchise._formats.settings import Source, option, validate
from franchise.pipeline.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["tree", "prevalence", "contrasts", "trends"]


class PlotOptions(LayoutOptions, total=False):
    kind: Annotated[
        Kind | None,
        option("The figure of themes. Default: tree, or with --by contrasts or trends."),
    ]
    by: Annotated[str | None, option("A column of the documents' metadata.")]
    reference: Annotated[
        str | None, option("The group that contrasts are with. Default: the first.")
    ]
    theme: Annotated[Numbers, option("The themes to draw, as 0,3,7. Default: all.")]


class ThemesOptions(TypedDict, total=False):
    themes: Annotated[int | None, option("The number of themes. Default: unchanged.", ge=1)]
    names: Annotated[Source, option("A table with the columns theme and name.")]


def themes(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A topics result.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A result that has these themes.")
    ] = None,
    **options: Any,
) -> None:
    """List or name themes, or change their number. Nothing is fitted again.

    Example: franchise themes topics.nc --themes 12 -o twelve.nc
    """
    typer.echo(_recut([], result=result, output=output, **options)._list_themes())


def _recut(
    inputs: list[Path], *, result: Path, output: Path | None, client: Any = None, **options: Any
) -> Any:
    from franchise._core.result import load

    given, fit = validate(ThemesOptions, options), load(result)
    if inputs or not hasattr(fit, "themes"):
        raise InputError("themes takes no input" if inputs else f"{result}: is no topics result")
    fit = fit.themes(given["themes"], names=given["names"])
    if output:
        fit.save(output)
    return fit


def _draw(fit: Any, inputs: list[Path], **options: Any) -> "Figure":
    if inputs:
        raise InputError("the plots of a topics result take no input")
    return fit.plot(**options)


COMMANDS = {"themes": Command(themes, ThemesOptions, _recut, of_result=True)}
PLOT = Plot(PlotOptions, _draw)
