"""The latent features of a table's rows, however many there are. A row may have any of them.

INPUT is a table with numeric columns. With --group, each group has its own probabilities of
features that all share.

Example: franchise fit features digits.csv --group digit -o features.nc
"""

import os
from typing import TYPE_CHECKING, Any, Unpack

from franchise._core.jobs import fit_job
from franchise._core.lazy import lazy_names
from franchise._core.options import Alpha, Columns, FitOptions, Group, Mass

if TYPE_CHECKING:
    from distributed import Client

    from franchise.features._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    columns: Columns
    group: Group
    alpha: Alpha
    mass: Mass


def fit(
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> "Fit":
    """Fit to a table: a path, a DataFrame, a list of them, or a (row, column) array.

    The result is also written to `output`, if given. With a `client`, its cluster does the work.
    """
    return fit_job("features", data, output, client, options)
