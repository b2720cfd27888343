"""The means of empty cells, given the other cells of their rows."""

import numpy as np

from franchise.models.gaussian.rows import Rows, factorize, new_factors
from franchise.models.jit import kernel

NEGLIGIBLE = 1e-7  # a row's share of a dish


def conditional_means(
    rows: Rows, shares: np.ndarray, mean: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """The values in the input's order, averaged over dishes by (row, dish) shares.

    A factor on a covariance changes nothing, so this serves Student-t dishes too.
    """
    arrays = (np.array(x, float, order="C") for x in (shares[rows.order], mean, covariance))
    found = np.empty(rows.values.shape)
    found[rows.order] = _conditional_means(rows, *arrays)
    return found


@kernel
def _conditional_means(
    rows: Rows, shares: np.ndarray, mean: np.ndarray, cov: np.ndarray
) -> np.ndarray:
    dishes, columns = mean.shape
    factors, white = new_factors(dishes, columns), np.zeros(columns)
    found = np.zeros(rows.values.shape)
    for run, known in enumerate(rows.known):
        for k in range(dishes * (known < columns)):
            factorize(rows, run, mean, cov, k, factors)
        for row in range(rows.edges[run], rows.edges[run + 1]):
            for i in range(known):
                found[row, rows.columns[run, i]] = rows.values[row, rows.columns[run, i]]
            for k in range(dishes * (known < columns)):
                for i in range(columns * (shares[row, k] > NEGLIGIBLE)):
                    column, expected = rows.columns[run, i], float(factors.mean[k, i])
                    for j in range(min(i, known)):
                        expected += factors.root[k, i, j] * white[j]
                    if i < known:
                        white[i] = (rows.values[row, column] - expected) * factors.root[k, i, i]
                    else:
                        found[row, column] += shares[row, k] * expected
    return found
