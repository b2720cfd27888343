"""Densities of a residue's backbone angles, given its type and its neighbors'.

INPUT is PDB or mmCIF files, or a table with the columns left, residue, right, phi and psi, in
degrees. With omega, cis-proline is a type of its own.

Example: franchise fit ramachandran angles.csv -o rama.nc
"""

import os
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from franchise._core.jobs import fit_job
from franchise._core.lazy import lazy_names
from franchise._core.options import Alpha, FitOptions, Gamma
from franchise._formats.settings import option
from franchise._formats.structures.options import Filters

if TYPE_CHECKING:
    from distributed import Client

    from franchise.ramachandran._energy import Energy
    from franchise.ramachandran._result import Fit

__all__ = ["Energy", "Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Energy="_energy", Fit="_result")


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
    return fit_job("ramachandran", data, output, client, options)
