"""Greedy splits and merges, many at a time, for a large table. None of this samples."""

import numpy as np
from numpy.random import Generator
from scipy.cluster.hierarchy import linkage
from scipy.special import logsumexp

from franchise.models.discrete import conjugate as discrete
from franchise.models.gaussian.conjugate import Gaussians, Prior, log_root
from franchise.models.mixture.halving import Halves

DRAWS, FEWEST_DRAWS = 512, 32  # to compare some dishes with their union: in all, and from each


def worth_splitting(found: Halves, others: discrete.Prior) -> bool:
    """By BIC, on the example rows alone, if each half has enough of them to judge by."""
    sizes, entries = found.moments[:, 0, 0], found.moments.shape[1]
    return sizes.min() > 2 * entries and found.gain > _penalty(entries - 1, others, sizes.sum())


def _penalty(columns: int, others: discrete.Prior, rows: float) -> float:
    return ((columns + 1) * (columns + 2) / 4 + others.parameters / 2) * np.log(rows)


def choose_merges(
    rng: Generator, prior: Prior, moments: np.ndarray, others: discrete.Prior, totals: np.ndarray
) -> list[list[int]]:
    """Disjoint sets of slots that one dish fits as well, by BIC. The largest sets go first.

    Pairs would not do: when a Gaussian is in many pieces, no two of them make a Gaussian.
    """
    if len(slots := np.flatnonzero(moments[:, 0, 0])) < 2:
        return []
    near = _near_sets(prior.given(moments[slots]).expected(), others.given(totals[slots]))
    sets = [slots[list(one)].tolist() for one in near]
    ranked = sorted(
        (-len(one), _margin(rng, prior, moments[one], others, totals[one]), one) for one in sets
    )
    merges: list[list[int]] = []
    for _, margin, one in ranked:
        if margin < 1 and all(set(one).isdisjoint(other) for other in merges):
            merges.append(one)
    return merges


def _near_sets(dishes: Gaussians, others: discrete.Posterior) -> list[tuple[int, ...]]:
    """Each dish with either of its two nearest, and every branch of an average-linkage tree."""
    gaps = dishes.mean[None] - dishes.mean[:, None]
    squares, logs = (gaps @ np.linalg.inv(dishes.covariance) * gaps).sum(2), others.expected_logs()
    if logs.size:  # between Gaussians of one shape, this is the squared distance
        squares += [8 * others.distances(own, logs) for own in logs]
    distance = np.sqrt(squares.clip(0))
    sets = [{a, b} for a, own in enumerate(distance) for b in np.argsort(own)[:3]]
    branches = [{k} for k in range(len(distance))]
    between = np.minimum(distance, distance.T)[np.triu_indices(len(distance), 1)]
    for a, b in linkage(between, "average")[:, :2].astype(int):
        branches.append(branches[a] | branches[b])
    return sorted({tuple(sorted(one)) for one in sets + branches if len(one) > 1})


def _margin(
    rng: Generator, prior: Prior, moments: np.ndarray, others: discrete.Prior, totals: np.ndarray
) -> float:
    """What some dishes gain over their union, as a multiple of BIC's penalty.

    The gain is their rows times their divergence from the union. The evidence of the seats would
    not do: it favors merging any two dishes that overlap.
    """
    rows = moments[:, 0, 0].sum()
    shares = moments[:, 0, 0] / rows
    dishes = prior.given(np.concatenate([moments, moments.sum(0, keepdims=True)])).expected()
    roots = np.linalg.cholesky(dishes.covariance)
    allowed = (len(moments) - 1) * _penalty(len(prior.scale), others, rows) / rows
    # The divergence if no dishes overlapped is a lower bound, which settles most sets.
    least = log_root(roots[-1]) - shares @ (log_root(roots[:-1]) - np.log(shares))
    found = others.given(np.vstack([totals, totals.sum(0)]))
    logs = found.expected_logs()
    least += (totals * found.units * (logs[:-1] - logs[-1])).sum() / rows
    if least > allowed:
        return least / allowed
    return _divergence(rng, shares, dishes.mean, roots, found) / allowed


def _divergence(
    rng: Generator,
    shares: np.ndarray,
    mean: np.ndarray,
    roots: np.ndarray,
    others: discrete.Posterior,
) -> float:
    """Of a mixture of all but the last of these dishes from the last, by Monte Carlo."""
    noise = rng.standard_normal((max(DRAWS // len(shares), FEWEST_DRAWS), mean.shape[1]))
    points = mean[:-1, None] + noise @ roots[:-1].mT  # (dish, draw, column)
    fits = np.array(
        [
            log_root(whiten) - np.square((points - center) @ whiten.T).sum(2) / 2
            for center, whiten in zip(mean, np.linalg.inv(roots), strict=True)
        ]
    )
    if others.mass.size:
        logs = others.expected_logs()
        codes = others.simulate(rng, np.repeat(logs[:-1], len(noise), 0))
        fits += others.dishes(logs).log_likelihoods(codes, len(logs)).T.reshape(fits.shape)
    gain = logsumexp(fits[:-1], 0, shares[:, None, None]) - fits[-1]
    # Near 0 the second form has far less noise. Far from it, it would miss what the union adds.
    plain, steady = gain.mean(1), (np.expm1(-gain.clip(-3)) + gain).mean(1)
    return shares @ np.maximum(plain * (plain > 0.1), steady)


def halves(moments: np.ndarray) -> np.ndarray:
    """The moments of a dish's two halves, as if it were a Gaussian cut across its longest axis."""
    size, mean = moments[0, 0], moments[0, 1:] / moments[0, 0]
    variances, axes = np.linalg.eigh(moments[1:, 1:] / size - np.outer(mean, mean))
    step = np.append(0, axes[:, -1] * np.sqrt(2 / np.pi * max(variances[-1], 0)))
    shift = np.outer(moments[0], step)
    return np.array([moments + shift + shift.T, moments - shift - shift.T]) / 2
