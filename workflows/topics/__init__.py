"""The topics of a corpus, however many it has.

INPUT is text files or folders of them, a table with --text-column, or an LDA-C, UCI or Matrix
Market file with --vocabulary.

Example: franchise fit topics speeches.csv --text-column text -o topics.nc
"""

import os
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from franchise._core.jobs import fit_job
from franchise._core.lazy import lazy_names
from franchise._core.options import Alpha, FitOptions, Gamma
from franchise._formats.corpus.options import CorpusOptions
from franchise._formats.settings import option

if TYPE_CHECKING:
    from distributed import Client

    from franchise.topics._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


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
    return fit_job("topics", data, output, client, options)
