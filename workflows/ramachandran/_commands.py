"""The commands that only proteins have."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from franchise._core.job import Command, Output, Plot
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

    Example: franchise angles 1A8O.cif.gz 1ORC.pdb.gz --max-resolution 2 -o angles.csv
    """
    _angles.angles(structures, output=output, **options)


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
    """Say whether protein backbones are sound. It gives marks, a z-score, and odd peptides.

    Example: franchise validate 1ORC.pdb.gz
    """
    from franchise.ramachandran._validation_page import describe

    if options["by_residue"] and output is None:
        raise InputError("--by-residue needs a table to write; give -o")
    found = _validate.run_validation(structures, output, None, options)
    if output is None:
        typer.echo(describe(found))


def _draw(fit: Any, inputs: list[Path], **given: Any) -> Any:
    """Triplets' densities, or with only inputs their residues, with outliers named."""
    triplets, difference = (
        [_parse(text) for text in given.pop("triplet") or []],
        given.pop("difference"),
    )
    if difference and (inputs or given.pop("levels")):
        raise InputError(f"--difference takes no {'INPUT' if inputs else '--levels'}")
    if difference:
        return fit.plot_difference(triplets, **given)
    if inputs and not triplets:
        return fit.plot_residues(inputs, **given)
    return fit.plot(triplets, inputs or None, **given)


def _parse(text: str) -> tuple[str, str, str]:
    names = re.split(r"\s*[-–,:]\s*|\s+", text.strip())
    if len(names) != 3:
        raise InputError(f"--triplet is {text!r}: it should be three names, such as any-ALA-PRO")
    return names[0], names[1], names[2]


COMMANDS = {
    "angles": Command(angles, _angles.AnglesOptions, _angles.angles),
    "validate": Command(validate, _validate.ValidateOptions, _validate.validate),
}
PLOT = Plot(_drawing.PlotOptions, _draw)
