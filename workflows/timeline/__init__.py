"""Clusters that are born, drift and die.

INPUT is a table with numeric columns, or a corpus as for `topics`. --time names a column of numbers
or dates, in the table or in the corpus's --metadata. For documents that mix several topics, use
`fit topics --time`.

Example: franchise fit timeline seattle_weather.csv --time date --epoch month -o weather.nc
"""

from typing import TYPE_CHECKING, Annotated

from franchise._core.forecast_command import COMMANDS
from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Columns, Epoch, FitOptions, Gamma
from franchise._formats.corpus.options import CorpusOptions
from franchise._formats.settings import option

if TYPE_CHECKING:
    from franchise.timeline._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


class Options(CorpusOptions, FitOptions, total=False):
    """The keywords of `fit`."""

    time: Annotated[str, option("The column that holds each row's number or date.", "time")]
    epoch: Epoch
    columns: Columns
    window: Annotated[int, option("Epochs for which a cluster outlives its last row.", 3, ge=0)]
    decay: Annotated[
        float, option("Epochs in which a row's pull falls by a factor of e, or inf.", 1.0, gt=0)
    ]
    drift: Annotated[
        float | None,
        option("Fix the size of a step of the random walk. Default: learned.", ge=0, le=5),
    ]
    gamma: Gamma


def _code() -> "Code[Fit]":
    from franchise.timeline import _problem, _result, _schema, _sections

    exports = {"csv": _result.write_csv}
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("timeline", __doc__, Options, _code, COMMANDS)
fit = fit_function(
    JOB,
    Options,
    "a table, as `mixture` takes, or a corpus, as `topics` does",
    '"seattle_weather.csv", time="date", epoch="month"',
)
