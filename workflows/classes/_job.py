"""A classifier for binary features or words, whose classes share what they know.

INPUT is a table of 0/1 columns, or a corpus as for `topics`. --label names the column of classes,
in the table or in the corpus's --metadata.

Example: franchise fit classes speeches.csv --label president -o classes.nc
"""

import os
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import Alpha, Columns, FitOptions, Mass
from franchise._core.report.sections import Section
from franchise._formats.corpus.options import CorpusOptions
from franchise._formats.settings import option

if TYPE_CHECKING:
    from distributed import Client

    from franchise.classes._result import Fit


class Options(CorpusOptions, FitOptions, total=False):
    """The keywords of `fit`."""

    label: Annotated[str, option("The column that holds each row's class.", "label")]
    columns: Columns
    alpha: Alpha
    mass: Mass


def fit(
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> "Fit":
    """Fit to a binary table, or to a corpus as `topics` does.

    The result is also written to `output`, if given. With a `client`, its cluster does the work.
    """
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.classes import _problem, _result, _schema

    return Code(_problem.Problem, _schema, _result.Fit, {"csv": _result.write_csv})


def _sections(fit: "Fit") -> list[Section]:
    from franchise.classes._sections import sections

    return sections(fit)


JOB = Job("classes", __doc__, Options, _code, _sections)
