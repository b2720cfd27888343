"""The clusters of a table's rows, however many there are.

INPUT is a table with numeric columns. With --group, each group has its own proportions of clusters
that all share.

Example: franchise fit mixture penguins.csv -o clusters.nc
"""

from typing import TYPE_CHECKING

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, Columns, FitOptions, Gamma, Group

if TYPE_CHECKING:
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


def _code() -> "Code[Fit]":
    from franchise.mixture import _problem, _result, _schema, _sections

    exports = {"csv": _result.write_csv}
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("mixture", __doc__, Options, _code, reads_in_parts=True)
fit = fit_function(
    JOB, Options, "a table: a path, a DataFrame, a list of them, or a (row, column) array"
)
