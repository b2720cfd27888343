"""The clusters of a table's rows, however many there are.

INPUT is a table with numeric columns. With --group, each group has its own proportions of clusters
that all share.

Example: franchise fit mixture penguins.csv -o clusters.nc
"""

import os
from typing import TYPE_CHECKING, Any, Unpack

from franchise._core.jobs import fit_job
from franchise._core.lazy import lazy_names
from franchise._core.options import Alpha, Columns, FitOptions, Gamma, Group

if TYPE_CHECKING:
    from distributed import Client

    from franchise.mixture._estimator import DirichletProcessMixture
    from franchise.mixture._result import Fit

__all__ = ["DirichletProcessMixture", "Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, DirichletProcessMixture="_estimator", Fit="_result")


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    columns: Columns
    group: Group
    alpha: Alpha
    gamma: Gamma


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
    return fit_job("mixture", data, output, client, options)
