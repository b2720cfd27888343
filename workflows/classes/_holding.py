"""Training rows that are held back, a tenth at a time, to see how sure the classifier may be."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import digamma

from franchise.models.beta import Presences
from franchise.models.classifier import Classifier
from franchise.models.consensus import membership
from franchise.pipeline.shards import even_cuts

FOLDS, ENOUGH = 10, 2_000  # the second of rows held back
BLOCK = 2**22  # cells of classes and features that are worked on at a time


class Labeled(NamedTuple):
    has: sparse.csr_array  # (row, feature)
    unknown: sparse.csr_array
    labels: np.ndarray  # from 0

    def take(self, rows: np.ndarray) -> "Labeled":
        return Labeled(*(part[rows] for part in self))

    def sizes(self, classes: int) -> np.ndarray:
        return np.bincount(self.labels, minlength=classes).astype(np.int32)

    def counts(self, classes: int, only: slice = slice(None)) -> Presences:
        members = membership(self.labels, classes).astype(np.int32)[only]
        on, unknown = ((members @ cells).toarray() for cells in (self.has, self.unknown))
        return Presences(on, self.sizes(classes)[only, None] - on - unknown)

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
        before, after = np.full((2, *masses.shape), 0.5)
        seen = np.zeros(masses.shape[1], bool)
        for whole, rest in self._blocks_without(fold):
            before += _tables(whole.counts, masses)
            after += _tables(rest.counts, masses)
            seen |= rest.counts.on.any(0)
        lessened = masses * after / before
        masses = lessened * masses.sum(0) / lessened.sum(0)
        known = np.flatnonzero(seen) if self.counts.on.any(0).all() else slice(None)
        masses, cells = masses[:, known], (fold.has[:, known], fold.unknown[:, known])
        parts = (
            rest._replace(counts=Presences(*(one[:, known] for one in rest.counts)))
            for _, rest in self._blocks_without(fold)
        )
        return np.hstack([part.classifier(masses).scores(*cells) for part in parts])

    def _blocks_without(self, fold: Labeled) -> Iterator[tuple["Trained", "Trained"]]:
        """A few classes at a time, with the fold's rows and without them."""
        classes, features = self.counts.on.shape
        for cut in even_cuts(classes, min(-(-classes * features // BLOCK), classes)):
            counts, sizes = Presences(self.counts.on[cut], self.counts.off[cut]), self.sizes[cut]
            rest = Presences(*np.subtract(counts, fold.counts(classes, cut)))
            yield (
                self._replace(counts=counts, sizes=sizes),
                self._replace(counts=rest, sizes=sizes - fold.sizes(classes)[cut]),
            )


def _tables(counts: Presences, masses: np.ndarray) -> np.ndarray:
    """The expected tables for and against each feature, over these classes."""
    (has, lacks), (row, feature) = masses, counts.on.nonzero()
    own = digamma(has[feature] + counts.on[row, feature]) - digamma(has[feature])
    others = (digamma(lacks + counts.off) - digamma(lacks)).sum(0)
    return masses * [np.bincount(feature, own, len(has)), others]
