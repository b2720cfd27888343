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


class Consensus(NamedTuple):
    machines: list[Machine]  # all the draws. The best has the summary's states, the largest first
    best: int
    matches: list[np.ndarray]  # as `Panel.of` takes them
    path: np.ndarray
    certainty: np.ndarray


def agree(
    chains: Sequence[Sequence[Machine]], every: int, steps: Steps, given: Machine | None = None
) -> Consensus:
    """The states of the draw with the highest evidence, or those `given`, that win any step.

    One draw in `every` of each chain votes, the best among them.
    """
    machines, kept = [machine for chain in chains for machine in chain], len(chains[0])
    best = int(np.argmax([machine.draw["log_evidence"] for machine in machines]))
    voters = [i for i in range(len(machines)) if (i % kept - best % kept) % every == 0]
    machines[best] = given or machines[best]
    matches = [np.full(machine.size, -1) for machine in machines]
    while True:
        found = _matches(machines[best], [machines[i] for i in voters if i != best], steps)
        for i in voters:
            matches[i] = np.arange(machines[best].size) if i == best else found.pop(0)
        path, certainty = Panel.of(machines, matches).decode(steps)
        sizes = np.bincount(path, minlength=machines[best].size)
        rank = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        machines[best] = machines[best].only(rank)
        if sizes.all():
            break
    place = np.argsort(rank)
    for i in voters:
        matches[i] = np.arange(len(rank)) if i == best else place[matches[i]]
    return Consensus(machines, best, matches, place[path], certainty)


def _matches(best: Machine, others: Sequence[Machine], steps: Steps) -> list[np.ndarray]:
    """The best's state for each of the others' states, by the steps that they expect to share.

    States pair one to one, and any that is left over goes where it shares most.
    """
    shared = [np.zeros((other.size, best.size)) for other in others]
    each = [other.posteriors(steps) for other in others]
    for _, chances in best.posteriors(steps) if others else ():
        for total, chunks in zip(shared, each, strict=True):
            total += next(chunks)[1].T @ chances
    found = [total.argmax(1) for total in shared]
    for match, total in zip(found, shared, strict=True):
        own, theirs = linear_sum_assignment(-total)
        match[own] = theirs
    return found
