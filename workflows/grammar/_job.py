"""A refined grammar from a treebank, and a parser for it.

INPUT is bracketed trees as in the Penn Treebank: files, or folders of them.

Example: franchise fit grammar trees.txt.gz -o grammar.nc
"""

import os
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import FitOptions, Gamma
from franchise._core.report.sections import Section
from franchise._formats.settings import option

if TYPE_CHECKING:
    from distributed import Client

    from franchise.grammar._result import Fit


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    head_words: Annotated[
        int,
        option("Frequent head words of each symbol that get rules of their own.", 0, ge=0, le=32),
    ]
    gamma: Gamma


def fit(
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> "Fit":
    """Fit to a treebank: paths, or a list of bracketed strings or NLTK trees.

    The result is also written to `output`, if given. With a `client`, its cluster does the work.
    """
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.grammar import _problem, _result, _schema

    return Code(_problem.Problem, _schema, _result.Fit, {"pcfg": _result.write_pcfg})


def _sections(fit: "Fit") -> list[Section]:
    from franchise.grammar._sections import sections

    return sections(fit)


JOB = Job("grammar", __doc__, Options, _code, _sections)
