"""The commands that ask a result about a sequence or a structure."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typing_extensions import TypedDict

from franchise._core.job import Command, Output
from franchise._core.options import Placement
from franchise._formats.settings import option
from franchise.pipeline.errors import InputError
from franchise.ramachandran._backbone_options import BackboneOptions

Result = Annotated[
    Path, typer.Argument(metavar="RESULT", help="A ramachandran result, or a ready model.")
]
Fasta = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[FASTA...]", help="Sequences, in place of --sequence."),
]


class SequenceOptions(TypedDict, total=False):
    sequence: Annotated[str | None, option("One-letter codes, or a FASTA file.")]


class SampleOptions(SequenceOptions, BackboneOptions, total=False):
    """The flags of `sample`."""


def sample(result: Result, output: Output, inputs: Fasta = None, **options: Any) -> None:
    """Draw backbones for a sequence. It writes a table of angles, or a .pdb or .cif file.

    Example: franchise sample pdb30-linked --sequence GSPEELAKKL --size 100 -o chains.pdb
    """
    _sample(inputs or [], result=result, output=output, **options)


def basins(result: Result, output: Output, inputs: Fasta = None, **options: Any) -> None:
    """Give each position's chances of helix, sheet and so on. It writes a table or a picture.

    Example: franchise basins pdb30 --sequence GSPEELAKKL -o basins.csv
    """
    _basins(inputs or [], result=result, output=output, **options)


def scan(
    result: Result,
    structures: Annotated[
        list[Path], typer.Argument(metavar="STRUCTURE...", help="Structures, or tables of angles.")
    ],
    output: Output,
    **options: Any,
) -> None:
    """Give every substitution's change in backbone energy. It writes a table or a heat map.

    Example: franchise scan pdb30 1ORC.pdb.gz -o scan.png
    """
    _scan(structures, result=result, output=output, **options)


def _sample(inputs: list[Path], *, result: Path, client: Any = None, **options: Any) -> None:
    sequence = _sequence(inputs, options.pop("sequence", None))
    _open(result).sample_backbones(sequence, **options)


def _basins(inputs: list[Path], *, result: Path, client: Any = None, **options: Any) -> None:
    sequence = _sequence(inputs, options.pop("sequence", None))
    _open(result).basins(sequence, **options)


def _scan(inputs: list[Path], *, result: Path, **options: Any) -> None:
    if not inputs:
        raise InputError("scan needs the key 'input'")
    _open(result).scan(inputs, **options)


def _sequence(files: list[Path], given: str | None) -> Any:
    if files and given is not None:
        raise InputError("give a FASTA file or --sequence, not both")
    return files or given


def _open(result: Path) -> Any:
    from franchise.ramachandran._result import open_model

    return open_model(result)


SEQUENCE_COMMANDS = {
    "sample": Command(sample, SampleOptions, _sample, of_result=True),
    "basins": Command(basins, SequenceOptions, _basins, of_result=True),
    "scan": Command(scan, Placement, _scan, of_result=True),
}
