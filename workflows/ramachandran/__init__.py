"""Backbone angle densities, given a residue and its neighbors.

INPUT is PDB or mmCIF files, or a table with the columns left, residue, right, phi and psi, in
degrees. With omega, cis-proline is a type of its own.

Example: franchise fit ramachandran angles.csv.gz -o rama.nc
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, FitOptions, Gamma, Group
from franchise._formats.settings import Source, option
from franchise._formats.structures.options import Filters
from franchise.ramachandran._commands import COMMANDS, PLOT
from franchise.ramachandran._sequence_commands import SEQUENCE_COMMANDS

if TYPE_CHECKING:
    from franchise.ramachandran._energy import Energy
    from franchise.ramachandran._result import Fit

__all__ = ["Energy", "Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Energy="_energy", Fit="_result")


class Options(Filters, FitOptions, total=False):
    """The keywords of `fit`."""

    neighbors: Annotated[
        Literal["both", "left", "right"], option("Which neighbors the density depends on.", "both")
    ]
    ss: Annotated[str | None, option("Use only these DSSP classes, such as CTS.")]
    from_: Annotated[Source, option("A result or a ready model, such as pdb30, as the prior.")]
    group: Group
    linked: Annotated[
        bool | None,
        option(
            "Let a residue's angles depend on those before it. Default: only if --from does.",
            rare=True,
        ),
    ]
    keep: Annotated[
        int, option("The most draws to store, over all chains.", 48, ge=1, le=1_000, rare=True)
    ]
    alpha: Alpha
    gamma: Gamma


def _code() -> "Code[Fit]":
    from franchise.ramachandran import _compare, _export, _problem, _result, _schema, _sections

    exports: dict[str, Callable[..., None]] = {
        "ndrd": _export.write_ndrd,
        "rosetta": _export.write_rosetta,
        "grid": _export.write_grid,
    }
    return Code(
        _problem.Problem,
        _schema,
        _result.Fit,
        exports,
        _sections.sections,
        _sections.sections_on,
        _compare.compare,
    )


READY = {
    name: Path(__file__).with_name("ready") / f"{name}.nc"
    for name in ("pdb30", "pdb30-loops", "pdb30-linked")
}

JOB = Job("ramachandran", __doc__, Options, _code, COMMANDS | SEQUENCE_COMMANDS, READY, plot=PLOT)
fit = fit_function(
    JOB,
    Options,
    "structures or a table of angles: a path, a DataFrame, or a list of them",
    '"angles.csv.gz", seed=1',
)
