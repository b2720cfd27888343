"""Classifying rows by each class's probability of each feature."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.special import log_softmax

TILTS = np.linspace(-4, 4, 41)  # in standard deviations


class Classifier(NamedTuple):
    """By the posterior means. A row also shifts all its log odds by its own Normal(0, tilt²).

    Without that, a long document would go to the class with the longest, whatever it said.
    """

    log_odds: np.ndarray  # (class, feature)
    size: np.ndarray  # (class,)
    tilt: float
    absence: float = 1.0  # the weight of what a row lacks, beside that of what it has

    def scores(self, has: sparse.csr_array, unknown: sparse.csr_array) -> np.ndarray:
        """(row, class) log posteriors, less a constant, from the cells that are 1 and empty."""
        log_odds, lengths = np.array(self.log_odds.T, float, order="C"), has.sum(1)[:, None]
        odds, rest = np.exp(log_odds), np.full((len(lengths), len(self.size)), -np.inf)
        for step in TILTS if self.tilt else [0.0]:
            lacks = np.log1p(odds * math.exp(shift := step * self.tilt))
            own = lengths * shift - lacks.sum(0) + unknown @ lacks - step**2 / 2
            rest = np.logaddexp(rest, own)
        present = has @ (log_odds - (1 - self.absence) * np.log1p(odds))
        return present + self.absence * rest + np.log(self.size + 1)


class Temperature(NamedTuple):
    """A row with n features has its scores divided by 1 + overlap · n ** growth.

    The model takes features to be independent in a class. Real ones repeat each other's evidence,
    so its own probabilities are too sure. Dividing changes no row's likeliest class.
    """

    overlap: float = 0.0
    growth: float = 1.0

    def log_chances(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return log_softmax(scores / (1 + self.overlap * lengths[:, None] ** self.growth), 1)


def fit_temperature(scores: np.ndarray, lengths: np.ndarray, labels: np.ndarray) -> Temperature:
    """So that the likeliest class's chance foretells whether it is right, on rows held back."""
    right = scores.argmax(1) == labels

    def loss(point: np.ndarray) -> float:
        found = Temperature(math.exp(point[0]), point[1]).log_chances(scores, lengths).max(1)
        unsure = (point[1] - 0.5) ** 2  # a weak prior, for rows that are all of one length
        return unsure - np.where(right, found, np.log(1e-9 - np.expm1(found))).sum()

    best = optimize.minimize(loss, [-1.0, 0.5], method="Nelder-Mead", bounds=[(-9, 9), (0.1, 1)]).x
    return Temperature(math.exp(best[0]), float(best[1]))


def tilt_of(lengths: np.ndarray, labels: np.ndarray) -> float:
    """How much the log of a row's number of features varies in its class, beyond twice chance's."""
    logs, sizes = np.log1p(lengths), np.bincount(labels)
    squares = np.square(logs - (np.bincount(labels, logs) / sizes)[labels]).sum()
    chance = np.mean(1 / (1 + np.bincount(labels, lengths) / sizes)[labels])
    return math.sqrt(max(squares / max(len(labels) - len(sizes), 1) - 2 * chance, 0))
