"""The commands that only proteins have."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from franchise._core.job import Command, Output
from franchise.pipeline.errors import InputError
from franchise.ramachandran import _angles

PICTURES = ".png", ".svg", ".pdf"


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
    triplet: Annotated[
        list[str] | None, typer.Option(help="Such as ALA-ASN-PRO, or any-ALA-PRO. May be repeated.")
    ] = None,
    difference: Annotated[
        bool, typer.Option("--difference", help="Draw what the neighbors change.")
    ] = False,
) -> None:
    """Draw triplets' densities, or with only INPUT its residues, with outliers named.

    Example: franchise plot pdb30 my.cif -o outliers.png
    """
    from franchise._core.result import load
    from franchise._formats.outputs import open_output
    from franchise.ramachandran._result import Fit

    if output.suffix.lower() not in PICTURES:
        raise InputError(f"{output}: a picture's name must end in {', '.join(PICTURES)}")
    if not isinstance(fit := load(result), Fit):
        raise InputError(f"{result}: is no ramachandran result; `report` draws its pictures")
    if difference and inputs:
        raise InputError("--difference takes no INPUT")
    triplets = [_parse(text) for text in triplet or []]
    with fit._reading(inputs), open_output(output) as draft:
        if difference:
            figure = fit.plot_difference(triplets)
        elif inputs and not triplets:
            figure = fit.plot_residues(inputs)
        else:
            figure = fit.plot(triplets, inputs or None)
        figure.savefig(draft, dpi=150)


def _parse(text: str) -> tuple[str, str, str]:
    names = re.split(r"\s*[-–,:]\s*|\s+", text.strip())
    if len(names) != 3:
        raise InputError(f"--triplet is {text!r}: it should be three names, such as any-ALA-PRO")
    return names[0], names[1], names[2]


COMMANDS = {"angles": Command(angles, _angles.AnglesOptions, _angles.angles), "plot": Command(plot)}
