"""Densities of a residue's backbone angles, given its type and its neighbors'.

INPUT is PDB or mmCIF files, or a table with the columns left, residue, right, phi and psi, in
degrees. With omega, cis-proline is a type of its own.

Example: franchise fit ramachandran angles.csv -o rama.nc
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import Alpha, FitOptions, Gamma
from franchise._core.report.sections import Section
from franchise._formats.settings import option
from franchise._formats.structures.options import Filters
from franchise.ramachandran._commands import COMMANDS

if TYPE_CHECKING:
    from distributed import Client

    from franchise.ramachandran._result import Fit


class Options(Filters, FitOptions, total=False):
    """The keywords of `fit`."""

    neighbors: Annotated[
        Literal["both", "left", "right"], option("Which neighbors the density depends on.", "both")
    ]
    ss: Annotated[str | None, option("Use only rows of these DSSP classes, such as CTS.")]
    keep: Annotated[int, option("The most draws to store, over all chains.", 48, ge=1, le=1_000)]
    alpha: Alpha
    gamma: Gamma


def fit(
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> "Fit":
    """Fit to structures or a table of angles: a path, a DataFrame, or a list of them.

    The result is also written to `output`, if given. With a `client`, its cluster does the work.
    """
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.ramachandran import _export, _problem, _result, _schema

    exports: dict[str, Callable[..., None]] = {
        "ndrd": _export.write_ndrd,
        "rosetta": _export.write_rosetta,
        "grid": _export.write_grid,
    }
    return Code(_problem.Problem, _schema, _result.Fit, exports)


def _sections(fit: "Fit") -> list[Section]:
    from franchise.ramachandran._sections import sections

    return sections(fit)


def _sections_on(fit: "Fit", data: Any) -> list[Section]:
    from franchise.ramachandran._sections import sections_on

    return sections_on(fit, fit._read(data))


READY = {
    name: Path(__file__).with_name("ready") / f"{name}.nc" for name in ("pdb30", "pdb30-loops")
}

JOB = Job("ramachandran", __doc__, Options, _code, _sections, _sections_on, COMMANDS, READY)
