"""The hidden states of sequences, however many there are.

INPUT is a table whose rows are steps, in order. With --sequence, it holds several sequences.

Example: franchise fit hmm seattle_weather.csv --columns temp_max,temp_min,wind -o states.nc
"""

from typing import TYPE_CHECKING, Annotated, Literal

from franchise._core.forecast_command import COMMANDS
from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, Columns, Counts, FitOptions, Gamma
from franchise._formats.settings import option

if TYPE_CHECKING:
    from franchise.hmm._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    columns: Columns
    counts: Counts
    sequence: Annotated[str | None, option("A column whose values name the sequences.")]
    emission: Annotated[
        Literal["gaussian", "autoregressive", "state-space", "categorical"] | None,
        option("What a state emits. Default: gaussian, or categorical if no column is numeric."),
    ]
    stickiness: Annotated[
        float | None,
        option(
            "Fix the prior's extra chance of staying in a state. Default: learned.",
            ge=0,
            lt=1,
            rare=True,
        ),
    ]
    alpha: Alpha
    gamma: Gamma


def _code() -> "Code[Fit]":
    from franchise.hmm import _problem, _result, _schema, _sections

    exports = {"csv": _result.write_csv}
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("hmm", __doc__, Options, _code, COMMANDS, reads_in_parts=True)
fit = fit_function(
    JOB,
    Options,
    "a table: a path, a DataFrame, a list of them, or a (step, column) array",
    '"seattle_weather.csv", columns="temp_max,temp_min,wind"',
)
