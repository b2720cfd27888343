"""States that emit counts (`discrete.conjugate`), beside a Gaussian row that may have no columns.

The counts are a step's last values. A state's statistics are its flattened moments and then its
bins. `Dishes.prior` is the Gaussians' with η and r, and `drawn` has the bins' logs beside them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from franchise.models.discrete.conjugate import Histogram, Prior
from franchise.models.discrete.predictive import count_means
from franchise.models.gaussian import conjugate as gaussian
from franchise.models.gaussian.starting import first_seats
from franchise.models.hmm.emissions import Dishes, Gaussian, Run, Steps, rounding_of
from franchise.models.hmm.families import Family

_GAUSSIAN = Gaussian()


@dataclass(frozen=True)
class Counts:
    first: Prior  # to start from
    histogram: Histogram  # of all the steps

    settling = Gaussian.settling

    def of_only(self, steps: Steps) -> "Counts":
        """The same emission, for a fit to these steps alone."""
        return replace(self, histogram=Histogram.of_counts(self._parted(steps)[1]))

    def start(self, rng: Generator, examples: Steps, capacity: int) -> Dishes:
        numbers, codes = self._parted(examples)
        filled = np.nan_to_num(numbers.values)
        points = np.hstack([filled, self.first.features(codes)])
        most = min(max(capacity * 7 // 8, 1), 1 + len(points) // (points.shape[1] + 8))
        seats, prior = first_seats(rng, points, most), gaussian.Prior.usual(filled.shape[1], 0.1)
        inner = Dishes(
            prior, prior.given(np.zeros((capacity, *[filled.shape[1] + 1] * 2))).expected()
        )
        moments = _GAUSSIAN.tally(inner, np.insert(filled, 0, 1, 1), seats)
        inner = Dishes(prior, prior.given(moments).draw(rng), rounding=rounding_of(numbers.values))
        return _joined(rng, inner, self.first, self.first.totals_of(codes, seats, capacity))

    def first_hidden(self, steps: Steps) -> np.ndarray:
        return steps.values[:, :0]

    def weigh(self, dishes: Dishes, steps: Steps, hidden: np.ndarray) -> np.ndarray:
        (numbers, codes), logs = self._parted(steps), dishes.drawn[1]
        counts = self._prior(dishes).given(logs).dishes(logs).log_likelihoods(codes, len(logs))
        return _GAUSSIAN.weigh(_inner(dishes), numbers, hidden) + counts

    def complete(self, rng: Generator, dishes: Dishes, run: Run) -> tuple[np.ndarray, Any]:
        numbers, codes = self._parted(run.steps)
        values, misses = _GAUSSIAN.complete(rng, _inner(dishes), run._replace(steps=numbers))
        return np.hstack([values, codes]), misses

    def tally(self, dishes: Dishes, values: np.ndarray, path: np.ndarray) -> np.ndarray:
        numbers, codes = np.hsplit(values, [-self.first.columns])
        moments = _GAUSSIAN.tally(_inner(dishes), numbers, path)
        bins = self.first.totals_of(codes, path, len(moments))
        return np.hstack([moments.reshape(len(moments), -1), bins])

    def family(self, dishes: Dishes) -> Family:
        prior = self._prior(dishes)
        return _GAUSSIAN.family(_inner(dishes))._replace(
            bins=prior.mass, dispersion=prior.dispersion
        )

    def with_prior(self, dishes: Dishes, family: Family) -> Dishes:
        moved = _GAUSSIAN.with_prior(_inner(dishes), family).prior
        return dishes._replace(prior=(moved, *dishes.prior[1:]))

    def update(self, rng: Generator, dishes: Dishes, totals: np.ndarray, misses: Any) -> Dishes:
        moments, bins = self._sums(totals)
        inner = _GAUSSIAN.update(rng, _inner(dishes), moments, misses)
        return _joined(rng, inner, self._prior(dishes).updated(rng, bins, self.histogram), bins)

    def log_evidence(self, dishes: Dishes, totals: np.ndarray) -> np.ndarray:
        """With the counts' bases shared out by steps, so that draws of any dispersion compare."""
        (moments, bins), prior = self._sums(totals), self._prior(dishes)
        filled = np.bincount(self.histogram.column, self.histogram.times, prior.columns).clip(1)
        bases = bins[:, ::2] @ (self.histogram.log_bases(prior.dispersion) / filled)
        return dishes.prior[0].log_evidence(moments) + prior.log_evidence(bins).sum(1) + bases

    def expected(self, dishes: Dishes, totals: np.ndarray) -> dict[str, np.ndarray]:
        (moments, bins), prior = self._sums(totals), self._prior(dishes)
        own = {"rate": count_means(prior.given(bins)), "dispersion": prior.dispersion}
        return _GAUSSIAN.expected(_inner(dishes), moments) | own

    def trace(self, dishes: Dishes) -> dict[str, float]:
        return {"dispersion": float(np.exp(np.log(dishes.prior[2]).mean()))}

    def _prior(self, dishes: Dishes) -> Prior:
        return self.first._replace(concentration=dishes.prior[1], dispersion=dishes.prior[2])

    def _parted(self, steps: Steps) -> tuple[Steps, np.ndarray]:
        numbers, counts = np.hsplit(steps.values, [-self.first.columns])
        return Steps(numbers, steps.begins), np.nan_to_num(counts, nan=-1)

    def _sums(self, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moments, bins = np.hsplit(totals, [-2 * self.first.columns])
        return moments.reshape(len(totals), *[round(moments.shape[1] ** 0.5)] * 2), bins


def _inner(dishes: Dishes) -> Dishes:
    return dishes._replace(prior=dishes.prior[0], drawn=dishes.drawn[0])


def _joined(rng: Generator, inner: Dishes, prior: Prior, bins: np.ndarray) -> Dishes:
    drawn = inner.drawn, prior.given(bins).draw_logs(rng)
    return inner._replace(prior=(inner.prior, prior.concentration, prior.dispersion), drawn=drawn)
