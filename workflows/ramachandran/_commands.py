"""The commands that only proteins have."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from franchise._core.job import Command, Output
from franchise._formats import settings
from franchise.pipeline.errors import InputError
from franchise.ramachandran import _angles, _drawing, _validate


def angles(
    structures: Annotated[
        list[Path], typer.Argument(metavar="STRUCTURE...", help="PDB or mmCIF files, or folders.")
    ],
    output: Output,
    **options: Any,
) -> None:
    """Write a table of backbone angles.

    Example: franchise angles structures/ --max-resolution 2 -o angles.csv
    """
    _angles.angles(structures, output=output, **options)


def plot(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A ramachandran result.")],
    output: Output,
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="[INPUT...]", help="Residues to draw on top.")
    ] = None,
    **options: Any,
) -> None:
    """Draw triplets' densities, or with only INPUT its residues, with outliers named.

    Example: franchise plot pdb30 my.cif -o outliers.png
    """
    _draw(inputs or [], result=result, output=output, **options)


def validate(
    structures: Annotated[
        list[Path],
        typer.Argument(metavar="STRUCTURE...", help="Structures, folders, or tables of angles."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table, or a page that ends in .html.")
    ] = None,
    **options: Any,
) -> None:
    """Say whether structures' backbones are sound: marks, a z-score, and odd peptides.

    Example: franchise validate my.cif
    """
    from franchise.ramachandran._validation_page import describe

    if options["by_residue"] and output is None:
        raise InputError("--by-residue needs a table to write; give -o")
    found = _validate.run_validation(structures, output, None, options)
    if output is None:
        typer.echo(describe(found))


def _draw(
    inputs: list[Path], *, result: Path, output: Path, client: Any = None, **options: Any
) -> None:
    from franchise._core.report.figures import check_picture, save_figure
    from franchise.ramachandran._result import open_model

    given = settings.validate(_drawing.PlotOptions, options)
    triplets, difference = (
        [_parse(text) for text in given.pop("triplet") or []],
        given.pop("difference"),
    )
    if difference and (inputs or given.pop("levels")):
        raise InputError(f"--difference takes no {'INPUT' if inputs else '--levels'}")
    fit = open_model(result)
    with fit._reading(inputs):
        check_picture(output)
        if difference:
            figure = fit.plot_difference(triplets, **given)
        elif inputs and not triplets:
            figure = fit.plot_residues(inputs, **given)
        else:
            figure = fit.plot(triplets, inputs or None, **given)
        save_figure(figure, output)


def _parse(text: str) -> tuple[str, str, str]:
    names = re.split(r"\s*[-–,:]\s*|\s+", text.strip())
    if len(names) != 3:
        raise InputError(f"--triplet is {text!r}: it should be three names, such as any-ALA-PRO")
    return names[0], names[1], names[2]


COMMANDS = {
    "angles": Command(angles, _angles.AnglesOptions, _angles.angles),
    "validate": Command(validate, _validate.ValidateOptions, _validate.validate),
    "plot": Command(plot, _drawing.PlotOptions, _draw, of_result=True),
}
