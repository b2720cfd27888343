"""Training rows that are held back, a tenth at a time, to see how sure the classifier may be."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import digamma

from franchise.models.beta import Presences
from franchise.models.classifier import Classifier
from franchise.models.consensus import membership

FOLDS, ENOUGH = 10, 2_000  # the second of rows held back


class Labeled(NamedTuple):
    has: sparse.csr_array  # (row, feature)
    unknown: sparse.csr_array
    labels: np.ndarray  # from 0

    def take(self, rows: np.ndarray) -> "Labeled":
        return Labeled(*(part[rows] for part in self))

    def sizes(self, classes: int) -> np.ndarray:
        return np.bincount(self.labels, minlength=classes).astype(np.int32)

    def counts(self, classes: int) -> Presences:
        members = membership(self.labels, classes).astype(np.int32)
        on, unknown = ((members @ cells).toarray() for cells in (self.has, self.unknown))
        return Presences(on, self.sizes(classes)[:, None] - on - unknown)

    def folds(self) -> list["Labeled"]:
        """Each has a tenth of each class, or less where that is more than enough."""
        order = np.argsort(self.labels, kind="stable")
        folds = min(max(FOLDS, len(order) // ENOUGH), len(order))
        return [
            self.take(order[i::folds]) for i in range(min(folds, -(-ENOUGH * folds // len(order))))
        ]


class Trained(NamedTuple):
    """What the rows say. `masses` are the shared pseudo-counts for and against each feature."""

    counts: Presences
    sizes: np.ndarray
    tilt: float
    smoothing: float = 1.0  # a factor on the masses
    absence: float = 1.0

    def classifier(self, masses: np.ndarray) -> Classifier:
        masses = masses * self.smoothing
        log_odds = np.log(masses[0] + self.counts.on) - np.log(masses[1] + self.counts.off)
        return Classifier(log_odds, self.sizes, self.tilt, self.absence)

    def scores_without(self, fold: Labeled, masses: np.ndarray) -> np.ndarray:
        """A fold's scores, with its rows taken out of their classes' counts.

        A rare feature's shared mass follows its tables, so that falls too. If every feature occurs
        in training, those that only the fold has are ignored, as new words would be.
        """
        on, off = np.subtract(self.counts, fold.counts(len(self.sizes)))
        before, after = (0.5 + _tables(one, masses) for one in (self.counts, Presences(on, off)))
        lessened = masses * after / before
        masses = lessened * masses.sum(0) / lessened.sum(0)
        known = np.flatnonzero(on.any(0) | (not self.counts.on.any(0).all()))
        sizes = self.sizes - fold.sizes(len(self.sizes))
        rest = self._replace(counts=Presences(on[:, known], off[:, known]), sizes=sizes)
        return rest.classifier(masses[:, known]).scores(fold.has[:, known], fold.unknown[:, known])


def _tables(counts: Presences, masses: np.ndarray) -> np.ndarray:
    """The expected tables for and against each feature, over all classes."""
    return np.array(
        [
            mass * (digamma(mass + n) - digamma(mass)).sum(0)
            for mass, n in zip(masses, counts, strict=True)
        ]
    )
