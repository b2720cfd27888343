"""The latent features of a table's rows. A row may have any number of them.

INPUT is a table with numeric columns. With --group, each group has its own probabilities of
features that all share.

Example: franchise fit features digits.csv --group digit -o features.nc
"""

from typing import TYPE_CHECKING

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, Columns, FitOptions, Group, Mass

if TYPE_CHECKING:
    from franchise.features._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    columns: Columns
    group: Group
    alpha: Alpha
    mass: Mass


def _code() -> "Code[Fit]":
    from franchise.features import _problem, _result, _schema, _sections

    exports = {"csv": _result.write_csv}
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("features", __doc__, Options, _code)
fit = fit_function(
    JOB,
    Options,
    "a table: a path, a DataFrame, a list of them, or a (row, column) array",
    '"digits.csv", group="digit"',
)
