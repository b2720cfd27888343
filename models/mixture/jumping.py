"""Exact splits and merges of dishes of any size, whose rows stay on their shards.

A jump is a Metropolis-Hastings step on two slots' dishes and weights, given only which rows sit at
either of them (after Richardson and Green 1997). It keeps the sum of the two weights in each group.

    merge   the first slot gets the pair's mean and covariance; the second, a dish from the prior
            and next to no weight
    split   the reverse, with shares and a `Difference` drawn from one of two `Guide`s

The update proposes one. In the next round each shard adds up its rows' log likelihood ratio and
seats them both ways, and the update keeps one of the two tallies.
"""

import contextlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, expit, logsumexp, multigammaln

from franchise.models.draws import TINY, dirichlet
from franchise.models.gaussian.conjugate import Gaussians, Prior, inverse_wishart_root
from franchise.models.gaussian.rows import LOG_TURN, Rows, completed, log_densities
from franchise.models.hierarchy import Levels
from franchise.models.mixture.halving import Examples, halve
from franchise.models.mixture.matching import Difference, divide, log_jacobian, unite
from franchise.models.tags import stored

LIVE = 1.0  # expected rows, below which a slot is spare
WIDEST_GAP = 3.0  # of a guide: halves that are any thinner would miss their rows by its errors


@stored("mixture/jump", 1)
class Jump(NamedTuple):
    slots: np.ndarray  # (2,)
    dishes: Gaussians  # those two as they are, and then as proposed
    log_weights: np.ndarray  # (group, 4), likewise
    sticks: np.ndarray  # (2,), as proposed
    log_odds: float  # of accepting, but for the likelihood


def reseat(
    rng: Generator, jump: Jump, values: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The pair's rows as proposed: their sides and completed values, and the likelihood's gain."""
    rows, mean, covariance = Rows.of(values), jump.dishes.mean, jump.dishes.covariance
    fits = (log_densities(rows, mean, covariance) + jump.log_weights[groups]).T
    gain = np.logaddexp(fits[2], fits[3]) - np.logaddexp(fits[0], fits[1])
    sides = (rng.random(len(values)) < expit(fits[3] - fits[2])).astype(np.int64)
    return sides, completed(rng, rows, sides, mean[2:], covariance[2:]), gain.sum()


class Guide(NamedTuple):
    """A distribution of splits, about one that is worth so many rows."""

    counts: np.ndarray  # (group, side)
    center: Difference
    rows: float

    @classmethod
    def vague(cls, groups: int, columns: int) -> "Guide":
        """Two halves that are much alike, as are those of a dish that should be merged."""
        return cls(np.zeros((groups, 2)), Difference(np.zeros(columns), np.eye(columns)), columns)

    def draw_shares(self, rng: Generator, mass: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Of the stick weight, and of each group's. With groups, `mass` is the pair's α·β."""
        stick = dirichlet(rng, 1 + self._tables(mass))
        return stick, stick[None] if mass is None else dirichlet(rng, mass * stick + self.counts)

    def draw_difference(self, rng: Generator) -> Difference:
        (gap, ratio), (variance, degrees) = self.center, self._spread
        [root] = inverse_wishart_root(
            rng, np.linalg.cholesky(degrees * ratio)[None], np.array([degrees])
        )
        return Difference(rng.normal(gap, variance**0.5), root.T @ root)

    def log_density(
        self, mass: float | None, stick: np.ndarray, shares: np.ndarray, difference: Difference
    ) -> float:
        """That of the groups' shares is over their prior."""
        (gap, ratio), (variance, degrees) = self.center, self._spread
        found = _log_tilt(np.ones(2), self._tables(mass), stick)
        if mass is not None:
            found += _log_tilt(mass * stick, self.counts, shares)
        found -= (
            np.square(difference.gap - gap) / variance + np.log(variance) + LOG_TURN
        ).sum() / 2
        return found + _log_inverse_wishart(difference.ratio, degrees * ratio, degrees)

    @property
    def _spread(self) -> tuple[float, float]:
        gap = self.center.gap
        return (1 + gap @ gap / len(gap)) / self.rows, len(gap) + 4.0 + self.rows

    def _tables(self, mass: float | None) -> np.ndarray:
        if mass is None:
            return self.counts[0]
        return mass / (mass + self.counts.sum(1)) @ self.counts


@dataclass(frozen=True)
class Proposer:
    """What no jump changes."""

    prior: Prior
    grouped: bool
    totals: np.ndarray  # (group,): its rows
    examples: Examples

    def propose(self, rng: Generator, dishes: Gaussians, levels: Levels) -> Jump | None:
        """None if the move that was picked cannot be made, or could not be undone."""
        merges, sizes = rng.random() < 0.5, self.totals @ levels.weights
        first = rng.choice(len(sizes), p=sizes / sizes.sum())
        if (chances := self._partners(dishes, levels, first, merges)).any():
            slots = np.array([first, rng.choice(len(sizes), p=chances)])
            with contextlib.suppress(np.linalg.LinAlgError):  # a dish too thin for float64
                return (self._merge if merges else self._split)(rng, dishes, levels, slots)
        return None

    def _split(
        self, rng: Generator, dishes: Gaussians, levels: Levels, slots: np.ndarray
    ) -> Jump | None:
        guides = self._guides(rng, dishes, levels, slots)
        guide = guides[rng.integers(len(guides))]
        apart = _shared_out(levels, slots, *guide.draw_shares(rng, self._mass(levels, slots)))
        if (sizes := self.totals @ apart.weights[:, slots]).min() < LIVE:
            return None
        pair = divide(sizes / sizes.sum(), _take(dishes, slots[:1]), guide.draw_difference(rng))
        split = _put(dishes, slots, pair), apart
        odds = self._log_odds(slots, guides, split, (dishes, levels))
        return _jump(slots, (dishes, levels), split, odds)

    def _merge(
        self, rng: Generator, dishes: Gaussians, levels: Levels, slots: np.ndarray
    ) -> Jump | None:
        rest = max(rng.random() ** (len(levels.stick_weights) / levels.gamma), TINY)
        stick, mass = np.array([1 - rest, rest]), self._mass(levels, slots)
        groups = len(self.totals)
        shares = stick[None] if mass is None else dirichlet(rng, np.tile(mass * stick, (groups, 1)))
        joined, sizes = _shared_out(levels, slots, stick, shares), self.totals @ levels.weights
        if self.totals @ joined.weights[:, slots[1]] >= LIVE:
            return None
        union = unite(sizes[slots] / sizes[slots].sum(), _take(dishes, slots))[0]
        spare = self.prior.given(np.zeros((1, *[len(self.prior.scale) + 1] * 2))).draw(rng)
        merged = _put(_put(dishes, slots[:1], union), slots[1:], spare), joined
        odds = self._log_odds(slots, self._guides(rng, *merged, slots), (dishes, levels), merged)
        return _jump(slots, (dishes, levels), merged, -odds)

    def _log_odds(
        self,
        slots: np.ndarray,
        guides: list[Guide],
        split: tuple[Gaussians, Levels],
        merged: tuple[Gaussians, Levels],
    ) -> float:
        """Of the split, but for the likelihood. What a merge draws from the prior cancels."""
        pair, levels = _take(split[0], slots), split[1]
        shape, mass = levels.gamma / len(levels.stick_weights), self._mass(levels, slots)
        stick, shares = _shares(levels.stick_weights[slots]), _shares(levels.weights[:, slots])
        overall = _shares(self.totals @ levels.weights[:, slots])
        union, difference = unite(overall, pair)
        proposals = [guide.log_density(mass, stick, shares, difference) for guide in guides]
        kept = _shares(merged[1].stick_weights[slots])[0]
        return (
            _log_prior(self.prior, pair)
            - _log_prior(self.prior, union)
            + (shape - 1) * (np.log(stick).sum() - np.log(kept))
            + np.log(shape)
            + log_jacobian(overall, union, difference)
            - logsumexp(proposals, b=1 / len(guides))
            + self._log_choice(*split, slots, merges=True)
            - self._log_choice(*merged, slots, merges=False)
        )

    def _guides(
        self, rng: Generator, dishes: Gaussians, levels: Levels, slots: np.ndarray
    ) -> list[Guide]:
        """From the merged state alone, so that a split and its merge have the same ones."""
        groups, columns = len(self.totals), len(self.prior.scale)
        guides, live = [Guide.vague(groups, columns)], self.totals @ levels.weights >= LIVE
        members = self.examples.seats(dishes, levels.weights, np.flatnonzero(live)) == slots[0]
        if halves := halve(rng, self.prior, self.examples, members, groups):
            sizes = halves.moments[:, 0, 0]
            gap, ratio = unite(_shares(sizes), self.prior.given(halves.moments).expected())[1]
            center = Difference(gap * WIDEST_GAP / max(np.linalg.norm(gap), WIDEST_GAP), ratio)
            guides.append(Guide(halves.counts, center, columns + sizes.prod() / sizes.sum()))
        return guides

    def _partners(self, dishes: Gaussians, levels: Levels, first: int, merges: bool) -> np.ndarray:
        """Each slot's chance of being the second: any spare one, or to merge, a near live one."""
        live = self.totals @ levels.weights >= LIVE
        chances = 1.0 * (live == merges) * live[first]
        chances[first] = 0
        if merges and chances.any():
            gaps = (dishes.mean[live] - dishes.mean[first])[..., None]
            squares = gaps.mT @ np.linalg.solve(
                dishes.covariance[live] + dishes.covariance[first], gaps
            )
            chances[live] /= (1 + squares.ravel()) ** 2
        return chances / max(chances.sum(), TINY)

    def _log_choice(
        self, dishes: Gaussians, levels: Levels, slots: np.ndarray, merges: bool
    ) -> float:
        size = self.totals @ levels.weights[:, slots[0]]
        return np.log(max(size * self._partners(dishes, levels, slots[0], merges)[slots[1]], TINY))

    def _mass(self, levels: Levels, slots: np.ndarray) -> float | None:
        return levels.alpha * levels.stick_weights[slots].sum() if self.grouped else None


def _jump(
    slots: np.ndarray, now: tuple[Gaussians, Levels], then: tuple[Gaussians, Levels], odds: float
) -> Jump:
    dishes = map(np.concatenate, zip(_take(now[0], slots), _take(then[0], slots), strict=True))
    weights = np.hstack([now[1].weights[:, slots], then[1].weights[:, slots]])
    return Jump(slots, Gaussians(*dishes), np.log(weights), then[1].stick_weights[slots], odds)


def _take(dishes: Gaussians, slots: np.ndarray) -> Gaussians:
    return Gaussians(dishes.coefficients[slots], dishes.covariance[slots])


def _put(dishes: Gaussians, slots: np.ndarray, new: Gaussians) -> Gaussians:
    coefficients, covariance = dishes.coefficients.copy(), dishes.covariance.copy()
    coefficients[slots], covariance[slots] = new
    return Gaussians(coefficients, covariance)


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)


def _shared_out(levels: Levels, slots: np.ndarray, stick: np.ndarray, shares: np.ndarray) -> Levels:
    weights, sticks = levels.weights.copy(), levels.stick_weights.copy()
    weights[:, slots] = (weights[:, slots].sum(1, keepdims=True) * shares).clip(TINY)
    sticks[slots] = (sticks[slots].sum() * stick).clip(TINY)
    return levels._replace(weights=weights, stick_weights=sticks)


def _log_tilt(mass: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> float:
    """The density of shares under Beta(mass + counts), over that under Beta(mass)."""
    found = (counts * np.log(shares)).sum(-1) + betaln(*mass) - betaln(*(mass + counts).T)
    return found.sum()


def _log_prior(prior: Prior, dishes: Gaussians) -> float:
    found = 0.0
    for mean, covariance in zip(dishes.mean, dishes.covariance, strict=True):
        spread = covariance / prior.precision
        found -= mean @ np.linalg.solve(spread, mean) / 2
        found -= (np.linalg.slogdet(spread)[1] + len(mean) * LOG_TURN) / 2
        found += _log_inverse_wishart(covariance, np.diag(prior.scale), prior.degrees)
    return found


def _log_inverse_wishart(matrix: np.ndarray, scale: np.ndarray, degrees: float) -> float:
    """By Cholesky factors, which refuse a matrix that rounding has made indefinite."""
    root, scale_root = np.linalg.cholesky(matrix), np.linalg.cholesky(scale / 2)
    return (
        degrees * np.log(scale_root.diagonal()).sum()
        - (degrees + len(scale) + 1) * np.log(root.diagonal()).sum()
        - np.square(np.linalg.solve(root, scale_root)).sum()
        - multigammaln(degrees / 2, len(scale))
    )
