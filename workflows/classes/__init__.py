"""A classifier for binary features or words.

INPUT is a table of 0/1 columns, or a corpus as for `topics`. --label names the column of classes,
in the table or in the corpus's --metadata.

Example: franchise fit classes speeches.csv.gz --label president -o classes.nc
"""

from typing import TYPE_CHECKING, Annotated

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, Columns, FitOptions, Mass
from franchise._formats.corpus.options import CorpusOptions
from franchise._formats.settings import option

if TYPE_CHECKING:
    from franchise.classes._estimator import BetaProcessClassifier
    from franchise.classes._result import Fit

__all__ = ["BetaProcessClassifier", "Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, BetaProcessClassifier="_estimator", Fit="_result")


class Options(CorpusOptions, FitOptions, total=False):
    """The keywords of `fit`."""

    label: Annotated[str, option("The column that holds each row's class.", "label")]
    columns: Columns
    alpha: Alpha
    mass: Mass


def _code() -> "Code[Fit]":
    from franchise.classes import _problem, _result, _schema, _sections

    exports = {"csv": _result.write_csv}
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("classes", __doc__, Options, _code)
fit = fit_function(
    JOB,
    Options,
    "a binary table, or a corpus as for `topics`",
    '"speeches.csv.gz", label="president"',
)
