"""Labeling steps by the draws of all chains, whose states are matched to those of one draw."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from franchise.models.hmm.emissions import Steps
from franchise.models.hmm.predictive import Machine


class Panel(NamedTuple):
    """Draws that vote, each with a (state, summary's state) matrix of zeros and ones."""

    machines: list[Machine]
    maps: list[np.ndarray]

    @classmethod
    def of(cls, machines: Sequence[Machine], matches: Sequence[np.ndarray]) -> "Panel":
        """A draw whose matches are -1 is left out."""
        voters = [i for i, match in enumerate(matches) if match[0] >= 0]
        states = np.eye(max(matches[i].max() for i in voters) + 1, dtype=np.float32)
        return cls([machines[i] for i in voters], [states[matches[i]] for i in voters])

    def posteriors(self, steps: Steps) -> Iterator[tuple[slice, np.ndarray]]:
        """As a `Machine`'s, averaged."""
        each = [machine.posteriors(steps) for machine in self.machines]
        for cut, chances in each[0]:
            total = chances @ self.maps[0]
            for chunks, map_ in zip(each[1:], self.maps[1:], strict=True):
                total += next(chunks)[1] @ map_
            yield cut, total / len(each)

    def decode(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Each step's likeliest state, and its probability."""
        path, certainty = np.empty(len(steps.values), np.int64), np.empty(len(steps.values), "f4")
        for cut, chances in self.posteriors(steps):
            path[cut], certainty[cut] = chances.argmax(1), np.minimum(chances.max(1), 1)
        return path, certainty


def overlaps(best: Machine, others: Sequence[Machine], steps: Steps) -> list[np.ndarray]:
    """For each of the others, the steps that its states expect to share with the best's."""
    shared = [np.zeros((other.size, best.size)) for other in others]
    each = [other.posteriors(steps) for other in others]
    for _, chances in best.posteriors(steps) if others else ():
        for total, chunks in zip(shared, each, strict=True):
            total += next(chunks)[1].T @ chances
    return shared


def match_states(overlap: np.ndarray) -> np.ndarray:
    """The best's state for each. They pair one to one, and any left goes where it shares most."""
    match, (own, theirs) = overlap.argmax(1), linear_sum_assignment(-overlap)
    match[own] = theirs
    return match
