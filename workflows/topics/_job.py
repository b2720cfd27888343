"""The topics of a corpus, however many it has.

INPUT is text files or folders of them, a table with --text-column, or an LDA-C, UCI or Matrix
Market file with --vocabulary.

Example: franchise fit topics speeches.csv --text-column text -o topics.nc
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import Alpha, FitOptions, Gamma
from franchise._core.report.sections import Section
from franchise._formats.corpus.options import CorpusOptions
from franchise._formats.settings import option

if TYPE_CHECKING:
    from distributed import Client

    from franchise.topics._result import Fit


class Options(CorpusOptions, FitOptions, total=False):
    """The keywords of `fit`."""

    group: Annotated[str | None, option("A column that names the groups, to average topics by.")]
    alpha: Alpha
    gamma: Gamma
    eta: Annotated[
        float | None,
        option("Fix each word's pseudo-count in a topic. Default: learned.", ge=1e-6, le=1e3),
    ]


def fit(
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> "Fit":
    """Fit to paths, a DataFrame, texts, token lists, bags of words or a (document, word) matrix.

    The result is also written to `output`, if given. With a `client`, its cluster does the work.
    """
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.topics import _export, _problem, _result, _schema

    exports: dict[str, Callable[..., None]] = {"csv": _export.tables, "pyldavis": _export.pyldavis}
    return Code(_problem.Problem, _schema, _result.Fit, exports)


def _sections(fit: "Fit") -> list[Section]:
    from franchise.topics._sections import sections

    return sections(fit)


JOB = Job("topics", __doc__, Options, _code, _sections)
