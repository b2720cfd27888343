"""The clusters of a table's rows, however many there are.

INPUT is a table of numbers, categories and counts. Without --columns, each column's kind is
inferred. With --group, each group has its own proportions of clusters that all share.

Example: franchise fit mixture penguins.csv -o clusters.nc
"""

from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, Columns, Counts, FitOptions, Gamma, Group, as_list
from franchise._formats.settings import option

if TYPE_CHECKING:
    from franchise.mixture._estimator import DirichletProcessMixture
    from franchise.mixture._result import Fit

__all__ = ["DirichletProcessMixture", "Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, DirichletProcessMixture="_estimator", Fit="_result")


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    columns: Columns
    categorical: Annotated[
        str | None, BeforeValidator(as_list), option("Columns of categories to fit, as A,B.")
    ]
    counts: Counts
    infer_kinds: Annotated[
        bool | None,
        option(
            "Tell categories and counts from numbers. Default: unless --columns is given.",
            rare=True,
        ),
    ]
    group: Group
    alpha: Alpha
    gamma: Gamma


def _code() -> "Code[Fit]":
    from franchise.mixture import _problem, _result, _schema, _sections

    exports = {"csv": _result.write_csv}
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("mixture", __doc__, Options, _code, reads_in_parts=True)
fit = fit_function(
    JOB,
    Options,
    "a table: a path, a DataFrame, a list of them, or a (row, column) array",
    '"penguins.csv", group="island"',
)
