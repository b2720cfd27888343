"""The topics of a corpus, however many it has.

INPUT is text files or folders of them, a table with --text-column, or an LDA-C, UCI or Matrix
Market file with --vocabulary.

Example: franchise fit topics speeches.csv.gz --text-column text -o topics.nc
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, Epoch, FitOptions, Gamma
from franchise._formats.corpus.options import CorpusOptions
from franchise._formats.settings import option
from franchise.topics._commands import COMMANDS, PLOT

if TYPE_CHECKING:
    from franchise.topics._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


class Options(CorpusOptions, FitOptions, total=False):
    """The keywords of `fit`."""

    themes: Annotated[
        int | None, option("The number of broad themes. Default: chosen, up to 40.", ge=1)
    ]
    phrases: Annotated[bool, option("Join common phrases, such as health care.", False)]
    group: Annotated[str | None, option("A column that names the documents' groups.")]
    group_weights: Annotated[
        bool | None,
        option(
            "Give each group weights of its own. Default: yes, for up to 2,000 groups.", rare=True
        ),
    ]
    time: Annotated[
        str | None, option("A column of numbers or dates. Topics are then born, drift and die.")
    ]
    epoch: Epoch
    decay: Annotated[
        float | None,
        option(
            "Epochs in which a word's pull falls by e, or inf. Default: 12% of them.",
            gt=0,
            rare=True,
        ),
    ]
    alpha: Alpha
    gamma: Gamma
    eta: Annotated[
        float | None,
        option(
            "Fix each word's pseudo-count in a topic. Default: learned.", ge=1e-6, le=1e3, rare=True
        ),
    ]


def _code() -> "Code[Fit]":
    from franchise.topics import _compare, _export, _problem, _result, _schema, _sections

    exports: dict[str, Callable[..., None]] = {"csv": _export.tables, "pyldavis": _export.pyldavis}
    return Code(
        _problem.Problem,
        _schema,
        _result.Fit,
        exports,
        _sections.sections,
        compare=_compare.compare,
    )


JOB = Job("topics", __doc__, Options, _code, COMMANDS, reads_in_parts=True, plot=PLOT)
fit = fit_function(
    JOB,
    Options,
    "paths, a DataFrame, texts, token lists, bags of words or a (document, word) matrix",
    '"speeches.csv.gz", themes=10',
)
