"""`compare`: the prevalence of themes by a column of the documents' metadata."""

from functools import partial

from franchise._core.job import Differences
from franchise.pipeline.errors import InputError
from franchise.topics._plot import comparison
from franchise.topics._prevalence import Prevalence
from franchise.topics._result import Fit


def compare(
    fit: Fit, other: Fit | None, by: str | None = None, reference: str | None = None
) -> Differences:
    if other is not None:
        raise InputError(
            "two topics results have themes of their own, which cannot be compared; fit the "
            "corpora together, and compare --by a column that tells them apart"
        )
    found = Prevalence(fit._themes, fit._column(by), reference)
    return Differences(found.table(), found.describe(), partial(comparison, found))
