"""The latent features of a table's rows, however many there are. A row may have any of them.

INPUT is a table with numeric columns. With --group, each group has its own probabilities of
features that all share.

Example: franchise fit features digits.csv --group digit -o features.nc
"""

import os
from typing import TYPE_CHECKING, Any, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import Alpha, Columns, FitOptions, Group, Mass
from franchise._core.report.sections import Section

if TYPE_CHECKING:
    from distributed import Client

    from franchise.features._result import Fit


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
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.features import _problem, _result, _schema

    return Code(_problem.Problem, _schema, _result.Fit, {"csv": _result.write_csv})


def _sections(fit: "Fit") -> list[Section]:
    from franchise.features._sections import sections

    return sections(fit)


JOB = Job("features", __doc__, Options, _code, _sections)
