"""The hidden states of sequences, however many there are.

INPUT is a table whose rows are steps, in order. With --sequence, it holds several sequences.

Example: franchise fit hmm seattle_weather.csv --columns temp_max,temp_min,wind -o states.nc
"""

import os
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import Alpha, Columns, FitOptions, Gamma
from franchise._core.report.sections import Section
from franchise._formats.settings import option

if TYPE_CHECKING:
    from distributed import Client

    from franchise.hmm._result import Fit


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    columns: Columns
    sequence: Annotated[str | None, option("A column whose values name the sequences.")]
    emission: Annotated[
        Literal["gaussian", "autoregressive", "state-space", "categorical"] | None,
        option("What a state emits. Default: gaussian, or categorical if no column is numeric."),
    ]
    stickiness: Annotated[
        float | None,
        option(
            "Fix the share of a state's prior that is for staying. Default: learned.", ge=0, lt=1
        ),
    ]
    alpha: Alpha
    gamma: Gamma


def fit(
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> "Fit":
    """Fit to a table: a path, a DataFrame, a list of them, or a (step, column) array.

    The result is also written to `output`, if given. With a `client`, its cluster does the work.
    """
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.hmm import _problem, _result, _schema

    return Code(_problem.Problem, _schema, _result.Fit, {"csv": _result.write_csv})


def _sections(fit: "Fit") -> list[Section]:
    from franchise.hmm._sections import sections

    return sections(fit)


JOB = Job("hmm", __doc__, Options, _code, _sections)
