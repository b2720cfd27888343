"""Which kind a column is taken for, when the user has not said."""

import re

import numpy as np

from franchise._formats.kinds import FEW
from franchise._formats.measurements import unit_in
from franchise._formats.tables import Table
from franchise._formats.tables.cells import key
from franchise.pipeline.errors import InputError

MOST_INFERRED = 100  # categories of a column that was not named
MOST_CATEGORIES = 1_000
REPEATS = 5  # rows for each distinct value, from which those are few
LARGEST_INFERRED, LARGEST_MEDIAN = 10_000, 30  # of counts
MOST_CODES = 2  # negative values in a column of counts, that may stand for no answer
RARE = 0.05  # of the rows


def unfit_text(sample: Table, name: str) -> str | None:
    """Why a column of text is no column of categories, if some of its rows show that."""
    try:
        distinct = len(sample.labels(name).categories.difference([""]))
    except InputError:
        return "holds binary data"
    if unit := unit_in(sample, name):
        return f"has units, as in {unit!r}"
    return _too_many(MOST_INFERRED) if distinct > 2 * MOST_INFERRED else None


def unfit_categories(rows: np.ndarray, named: bool) -> str | None:
    """Likewise, from the rows in each category. A column that was `named` has more leeway."""
    if len(rows) > (most := MOST_CATEGORIES if named else MOST_INFERRED):
        return _too_many(most)
    if len(rows) > max(rows.sum() / 2, FEW * named):
        return "has a different value in most rows, as identifiers and free text do"
    return "is constant" if len(rows) == 1 and not named else None


def _too_many(most: int) -> str:
    return f"has over {most:,} different values, as identifiers and free text do"


def is_identifier(name: str, some: np.ndarray, span: np.ndarray, rows: int) -> bool:
    """For whole numbers: from the filled cells of some rows, and the range of all."""
    if len(some) < FEW or len(np.unique(some)) <= FEW - 1:
        return False
    called_so = re.search(r"(^|[\W_])id$", key(name)) or re.search(r"[a-z]I[dD]$", name)
    return bool(called_so) or (len(np.unique(some)) == len(some) and np.ptp(span) < 1.05 * rows)


def is_count(some: np.ndarray, span: np.ndarray) -> bool:
    """For whole numbers. Counts start near 0 and tail off, and vary about as a Poisson or more.

    Those that are neither tied nor widely spread, such as ages, do better as numbers. So do those
    that are mostly large, such as an instrument's readings, whose correlations numbers keep.
    """
    times = np.unique(some, return_counts=True)[1]
    if len(times) < 3 or len(some) < 1 / RARE or not 0 <= span[0] <= 3:
        return False
    if span[1] > LARGEST_INFERRED or np.median(some) > LARGEST_MEDIAN:
        return False
    tied, wide = times.max() >= RARE * len(some), some.std() > 0.7 * some.mean()
    tails_off = times[-1] <= RARE * len(some) and np.mean((some - some.mean()) ** 3) > 0
    return bool((tied or wide) and tails_off and some.var() > 0.7 * some.mean())


def is_count_but_for_negatives(some: np.ndarray, span: np.ndarray) -> bool:
    """As when -1 or -99 stands for no answer."""
    rest, codes = some[some >= 0], np.unique(some[some < 0])
    if span[0] >= 0 or len(codes) > MOST_CODES or len(rest) <= (1 - 2 * RARE) * len(some):
        return False
    return is_count(rest, np.array([rest.min(), span[1]]))


def are_few(distinct: int, rows: float) -> bool:
    return 1 < distinct <= min(FEW, rows / REPEATS)
