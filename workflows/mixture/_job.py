"""The clusters of a table's rows, however many there are.

INPUT is a table with numeric columns. With --group, each group has its own proportions of clusters
that all share.

Example: franchise fit mixture penguins.csv -o clusters.nc
"""

import os
from typing import TYPE_CHECKING, Any, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import Alpha, Columns, FitOptions, Gamma, Group
from franchise._core.report.sections import Section

if TYPE_CHECKING:
    from distributed import Client

    from franchise.mixture._result import Fit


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
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.mixture import _problem, _result, _schema

    return Code(_problem.Problem, _schema, _result.Fit, {"csv": _result.write_csv})


def _sections(fit: "Fit") -> list[Section]:
    from franchise.mixture._sections import sections

    return sections(fit)


JOB = Job("mixture", __doc__, Options, _code, _sections)
