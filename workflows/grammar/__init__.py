"""A refined grammar from a treebank, and a parser for it.

INPUT is bracketed trees as in the Penn Treebank: files, or folders of them.

Example: franchise fit grammar trees.txt.gz -o grammar.nc
"""

from typing import TYPE_CHECKING, Annotated

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import FitOptions, Gamma
from franchise._formats.settings import option

if TYPE_CHECKING:
    from franchise.grammar._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    head_words: Annotated[
        int,
        option("Frequent head words of each symbol that get rules of their own.", 0, ge=0, le=32),
    ]
    word_context: Annotated[
        bool | None,
        option("Also train a network that scores phrases by the words around them. Default: yes."),
    ]
    gamma: Gamma


def _code() -> "Code[Fit]":
    from franchise.grammar import _problem, _result, _schema, _sections

    exports = {"pcfg": _result.write_pcfg}
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("grammar", __doc__, Options, _code)
fit = fit_function(
    JOB,
    Options,
    "a treebank: paths, or a list of bracketed strings or NLTK trees",
    '"trees.txt.gz"',
)
