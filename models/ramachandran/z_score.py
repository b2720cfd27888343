"""One number for how usual a structure's angles are, in the spirit of Rama-Z (Sobolev et al. 2020).

A residue's score is the root of its density, standardized among residues of its type and state, so
that helices earn nothing over strands. `likelihood` is a structure's mean score, standardized among
reference chains of its length. Restraints raise it, so z is also held down by `tightness`: how much
less the angles scatter within a basin than in those chains.

    z = min(likelihood, STEEPNESS · (TOLERATED - tightness)), standardized once more
"""

from typing import NamedTuple

import numpy as np

STATES = ALPHA, BETA, LEFT, HELIX = range(4)
LENGTHS = 30, 1000  # between which the reference has chains enough to show a trend
TOLERATED, STEEPNESS = 2.0, 2.5
FEWEST = 5  # residues, of which a basin's scatter counts
PRIOR_ROWS = 20  # draw a rare type's moments toward its state's


class Sample(NamedTuple):
    """Residues, with each chain's together and in order."""

    density: np.ndarray
    kind: np.ndarray  # residues of one kind are compared
    angles: np.ndarray  # (residue, 2), in radians
    chain: np.ndarray
    structure: np.ndarray  # from 0 on


class Spread(NamedTuple):
    """A statistic of n residues has the mean level + trend · √n, and a variance a / n + b."""

    level: float
    trend: float
    a: float
    b: float

    @classmethod
    def of(cls, values: np.ndarray, sizes: np.ndarray) -> "Spread":
        values, sizes = values[known := np.isfinite(values)], sizes[known]
        line = np.polyfit(roots := np.sqrt(np.clip(sizes, *LENGTHS)), values, 1)
        squares, terms = (
            (values - np.polyval(line, roots)) ** 2,
            np.c_[1 / sizes, np.ones(len(sizes))],
        )
        variance = np.ones(len(sizes))
        for _ in range(5):  # least squares, weighted by the last round's variances
            parts = np.abs(np.linalg.lstsq(terms / variance[:, None], squares / variance)[0])
            variance = terms @ parts
        return cls(line[1], line[0], *parts)

    def standardize(self, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        mean = self.level + self.trend * np.sqrt(np.clip(sizes, *LENGTHS))
        return (values - mean) / np.sqrt(self.a / sizes + self.b)


class Reference(NamedTuple):
    moments: np.ndarray  # (2, kind, state): the mean and deviation of the root of the density
    spreads: list[Spread]  # of each of `_statistics`
    overall: Spread


def calibrate(sample: Sample, kinds: int) -> Reference:
    state, root = _states(sample), np.sqrt(sample.density)
    cell, cells = sample.kind * len(STATES) + state, kinds * len(STATES)
    sums = np.array([np.bincount(cell, root**k, cells) for k in range(3)]).reshape(3, kinds, -1)
    usual = sums.sum(1, keepdims=True)
    count, first, second = sums + PRIOR_ROWS * usual / usual[0]
    moments = np.array([mean := first / count, np.sqrt(second / count - mean**2)])
    statistics = _statistics(sample, moments)
    spreads = [Spread.of(*one) for one in statistics]
    return Reference(moments, spreads, Spread.of(_combine(statistics, spreads), statistics[0][1]))


def z_scores(sample: Sample, reference: Reference) -> np.ndarray:
    """(structure,), with NaN for one that has no residues."""
    statistics = _statistics(sample, reference.moments)
    return reference.overall.standardize(_combine(statistics, reference.spreads), statistics[0][1])


def _combine(statistics: list[tuple[np.ndarray, np.ndarray]], spreads: list[Spread]) -> np.ndarray:
    """Scatter among strands is the sharpest sign: good data narrows helices, but not them."""
    likelihood, alpha, beta = (s.standardize(*x) for s, x in zip(spreads, statistics, strict=True))
    tightness = np.fmax.reduce([-beta, -alpha - 0.5, likelihood - 0.75])
    return np.minimum(likelihood, STEEPNESS * (TOLERATED - tightness))


def _statistics(sample: Sample, moments: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each structure's mean score, and its scatter in two basins, each with the size behind it."""
    state = _states(sample)
    mean, deviation = moments[:, sample.kind, state]
    everywhere, scores = np.ones(len(state), bool), (np.sqrt(sample.density) - mean) / deviation
    found = [(_means(sample, everywhere, scores), _chain_sizes(sample, everywhere))]
    for rows, middle in (
        (np.isin(state, [ALPHA, HELIX]), (-70, -30)),
        (state == BETA, (-100, 150)),
    ):
        offsets = (np.degrees(sample.angles, dtype=float) - middle + 180) % 360 - 180
        variance = sum(
            _means(sample, rows, x * x) - _means(sample, rows, x) ** 2 for x in offsets.T
        )
        sizes = _chain_sizes(sample, rows)
        found.append((np.where(sizes >= FEWEST, np.sqrt(np.abs(variance)), np.nan), sizes))
    return found


def _means(sample: Sample, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    counts = np.bincount(sample.structure, rows)
    return np.bincount(sample.structure, rows * values) / np.where(counts, counts, np.nan)


def _chain_sizes(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Of a typical residue's chain. Copies of a chain are no further evidence."""
    return _means(sample, rows, np.bincount(sample.chain, rows)[sample.chain])


def _states(sample: Sample) -> np.ndarray:
    """A helix is the inside of a run of four or more residues in the α basin."""
    phi, psi = np.degrees(sample.angles).T
    state = np.select([(phi > 0) & (phi < 150), (psi > -110) & (psi < 50)], [LEFT, ALPHA], BETA)
    chain = np.pad(np.where(state == ALPHA, sample.chain, -1), 2, constant_values=-1)
    far_left, left, own, right, far_right = (
        chain[i : i + len(state)] == sample.chain for i in range(5)
    )
    return np.where(left & own & right & (far_left | far_right), HELIX, state)
