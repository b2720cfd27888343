"""How much of a theme groups of documents have, with errors.

Documents are taken as independent samples from their groups. Each chain gives every document its
own shares, and their disagreement is added as Rubin's rules add that of several imputations.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from franchise.models.consensus import membership

LEVEL = 0.975  # the upper end of a 95% interval
BORROWED = 4  # documents' worth of the pooled variance that each group's own is mixed with


class Estimate(NamedTuple):
    by_chain: np.ndarray  # (chain, ..., theme)
    variance: np.ndarray  # (..., theme): that of sampling the documents
    freedom: np.ndarray | float  # its degrees

    @property
    def value(self) -> np.ndarray:
        return self.by_chain.mean(0)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        chains = len(self.by_chain)
        between = (1 + 1 / chains) * self.by_chain.var(0, ddof=int(chains > 1))
        within = special.stdtrit(self.freedom, LEVEL) ** 2 * self.variance
        reach = np.sqrt(within + special.ndtri(LEVEL) ** 2 * between)
        return self.value - reach, self.value + reach

    def less(self, reference: int) -> "Estimate":
        """Each group's difference from one of them, with Welch's degrees of freedom."""
        variance, parts = self.variance + self.variance[reference], self.variance**2 / self.freedom
        freedom = np.maximum(variance**2 / np.maximum(parts + parts[reference], 1e-300), 1)
        return Estimate(self.by_chain - self.by_chain[:, [reference]], variance, freedom)


def group_means(shares: np.ndarray, groups: np.ndarray) -> Estimate:
    """From (chain, document, theme) shares. Some group must have two documents."""
    members, sizes = membership(groups), np.bincount(groups)[:, None]
    means = np.array([members @ own / sizes for own in shares])
    squares = np.mean(
        [members @ (x - m[groups]) ** 2 for x, m in zip(shares, means, strict=True)], 0
    )
    spare = len(groups) - len(sizes)
    spread = (squares + BORROWED * squares.sum(0) / spare) / (sizes - 1 + BORROWED)
    return Estimate(means, spread / sizes, np.minimum(sizes - 1 + BORROWED, spare))


def line(shares: np.ndarray, times: np.ndarray, at: np.ndarray | None = None) -> Estimate:
    """The slope of the least-squares line, or its heights `at` some times.

    The variance is White's, since a theme's shares spread more where it is common.
    """
    design = np.column_stack([np.ones(len(times)), times - times.mean()])
    wanted = np.array([[0, 1]]) if at is None else np.column_stack([at**0, at - times.mean()])
    influence, spare = design / (design**2).sum(0), len(times) - 2
    fitted = np.einsum("di,cdt->cit", influence, shares)
    squares = np.mean([(x - design @ own) ** 2 for x, own in zip(shares, fitted, strict=True)], 0)
    covariance = np.einsum("di,dj,dt->ijt", influence, influence, squares) * len(times) / spare
    variance = np.einsum("ai,aj,ijt->at", wanted, wanted, covariance)
    return Estimate(wanted @ fitted, np.maximum(variance, 0), spare)
