"""What a posterior says of new rows: categories by their means, and counts by a beta mixture."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betaln, gammaln

from franchise.models.counts import log_rising
from franchise.models.discrete.conjugate import Posterior, one_hot


class Outcomes(NamedTuple):
    """Rows by their categories and their distinct counts, each of which is weighed only once."""

    seen: sparse.csr_array  # (row, category and then distinct count)
    column: np.ndarray  # (distinct count,): among the count columns
    count: np.ndarray  # type: ignore[assignment]

    @classmethod
    def of(cls, codes: np.ndarray, like: Posterior) -> "Outcomes":
        numbers, columns, counts = codes.astype(np.int64), list[int](), list[int]()
        for i, own in enumerate(numbers.T[like.categories :]):
            distinct, place = np.unique(own[own >= 0], return_inverse=True)
            own[own >= 0] = like.first_count + len(counts) + place
            columns += [i] * len(distinct)
            counts += distinct.tolist()
        seen = one_hot(numbers, like.first_count + len(counts))
        return cls(seen, np.array(columns, np.int64), np.array(counts, float))

    def log_densities(self, found: Posterior) -> np.ndarray:
        """(row, dish)"""
        size, first = found.dispersion[self.column], found.first_count
        stops, goes = (found.mass[:, first + 2 * self.column + i] for i in (0, 1))
        counts = betaln(stops + size, goes + self.count) - betaln(stops, goes)
        counts += log_rising(size, self.count) - gammaln(self.count + 1)
        logs = np.hstack([found.expected_logs()[:, :first], counts])
        return self.seen @ np.array(logs.T, np.float32, order="C")


def count_means(found: Posterior) -> np.ndarray:
    """(dish, count column)"""
    stops, goes = (found.mass[:, found.first_count + i :: 2] for i in (0, 1))
    return found.dispersion * goes / (stops - 1)


def expected_statistics(found: Posterior) -> np.ndarray:
    """(dish, bin): of one new row."""
    expected, first = np.exp(found.expected_logs()), found.first_count
    expected[:, first::2], expected[:, first + 1 :: 2] = 1, count_means(found)
    return expected
