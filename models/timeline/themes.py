"""Topics whose words drift. Each document has one.

    exp(x[word]) at birth ~ Gamma(tightness · the word's share of the background, 1)
    a step of x           ~ Normal(0, drift²)
    a document's words    ~ Multinomial(its own weights ~ Dirichlet(fidelity · softmax(x)))
    1 / drift² ~ Gamma(1, 0.01)        tightness, fidelity ~ Gamma(1, 10⁻⁵)

A document repeats its words far more than a multinomial would, and without its own weights each
would be a topic to itself. They are integrated out: a document is a restaurant, and its table
counts are multinomial under softmax(x). The topics see only those.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import gammaln

from franchise.models.consensus import membership
from franchise.models.counts import log_polya
from franchise.models.draws import TINY, log_gamma
from franchise.models.hierarchy import Concentration, table_counts
from franchise.models.tags import stored
from franchise.models.timeline import opening, words
from franchise.models.timeline.lives import Lives, Paths, Tables

VAGUE = Concentration(1.0, 1e-5)
DRIFTS = 0.02, 1.5  # the least and the most that tuning tries
FEATURES = 256


@stored("timeline/word-walk", 1)
class Law(NamedTuple):
    drift: float
    tightness: float
    fidelity: float


@dataclass(frozen=True)
class Themes:
    background: np.ndarray  # (word,)
    lengths: np.ndarray  # (document,)
    examples: sparse.csr_array  # some documents, to start from
    first_fidelity: float
    drift: float | None = None  # fixes it

    crosses = False

    def start(self, rng: Generator, capacity: int) -> tuple[Law, sparse.csr_array]:
        law = Law(0.1 if self.drift is None else self.drift, 1.0, self.first_fidelity)
        tables = self._first_counts(rng, law, self.examples)
        totals, tightness = opening.first_topics(rng, tables, self.background, capacity)
        return law._replace(tightness=tightness), totals

    def _first_counts(self, rng: Generator, law: Law, block: sparse.csr_array) -> sparse.csr_array:
        return _table_counts(rng, block, law.fidelity * self.background[block.indices])

    def first_tables(
        self, rng: Generator, law: Law, topics: sparse.csr_array, blocks: dict[int, Any]
    ) -> list[tuple[Any, np.ndarray]]:
        logs = _log_softmax(np.log(topics.toarray() + self._mass(law))).T.copy()
        served = [self._first_counts(rng, law, block) for block in blocks.values()]
        return [(block, (block @ logs).argmax(1)) for block in served]

    def serve(
        self, rng: Generator, law: Law, block: Any, position: np.ndarray, seats: np.ndarray
    ) -> sparse.csr_array:
        own = np.repeat(seats, np.diff(block.indptr))
        logs = position[own, block.indices] - _log_totals(position)[own]
        return _table_counts(rng, block, np.maximum(law.fidelity * np.exp(logs), TINY))

    def weigh(self, block: Any, position: np.ndarray, shape: np.ndarray) -> np.ndarray:
        found = (block @ position.T).T - np.outer(_log_totals(position), block.sum(1))
        return np.ascontiguousarray(found)

    def weigh_new(self, law: Law, block: sparse.csr_array) -> np.ndarray:
        return log_polya(block, self._mass(law))

    def invent(self, rng: Generator, law: Law, block: Any, row: int) -> tuple[Any, Any]:
        logs = _log_softmax(log_gamma(rng, self._mass(law) + block[[row]].toarray()))
        return (logs + log_gamma(rng, law.tightness)).astype(np.float32), np.zeros((1, 0))

    def tally(self, rng: Generator, block: Any, seats: np.ndarray, dishes: Any) -> Any:
        return membership(seats) @ block

    def log_base(self, law: Law, position: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return position @ self._mass(law) - np.exp(position).sum(1, dtype=float)

    def step(self, rng: Generator, law: Law, last: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.float32(law.drift) * rng.standard_normal(last.shape, np.float32)

    def redraw(self, rng: Generator, law: Law, paths: Paths, totals: Any) -> Paths:
        position, mass = np.empty_like(paths.position), self._mass(law)
        for own in paths.lives.slices():
            counts = totals[own].toarray()
            position[own] = words.draw_path(rng, paths.position[own], counts, mass, law.drift)
        return paths._replace(position=position)

    def learn(self, rng: Generator, law: Law, paths: Paths, tables: Tables, settled: bool) -> Law:
        law = law._replace(fidelity=VAGUE.draw(rng, law.fidelity, tables.sums.sum(), self.lengths))
        if not settled:
            return law
        lives, position, _ = paths
        topics, fit = len(lives.first), (position[lives.edges[:-1]] @ self.background).sum()
        tightness = VAGUE.step(
            rng, law.tightness, lambda x: x * fit - topics * gammaln(x * self.background).sum()
        )
        if self.drift is None:
            steps = (np.diff(position[own], axis=0) for own in lives.slices())
            squares = sum(np.square(step).sum(dtype=float) for step in steps)
            shape = 1 + (len(position) - topics) * position.shape[1] / 2
            law = law._replace(drift=math.sqrt((0.01 + squares / 2) / rng.gamma(shape)))
        return law._replace(tightness=tightness)

    def estimate(self, rng: Generator, law: Law, lives: Lives, totals: Any) -> tuple[Law, Paths]:
        """Given a path, the drift is known too well to move. So tuning climbs the evidence."""
        law = law._replace(
            tightness=opening.best_tightness(_by_topic(lives, totals), self.background)
        )
        if self.drift is None:
            trials = law.drift * np.exp([-0.3, 0, 0.3])
            low, here, high = (
                self.smooth(law._replace(drift=drift), lives, totals)[1].sum() for drift in trials
            )
            move = (high - low) / 2 / max(2 * here - low - high, 1e-9)
            law = law._replace(
                drift=float(np.clip(law.drift * np.exp(0.3 * move.clip(-2, 2)), *DRIFTS))
            )
        position = self.smooth(law, lives, totals)[0]
        return law, Paths(lives, position, np.zeros((len(lives.first), 0)))

    def smooth(self, law: Law, lives: Lives, totals: Any) -> tuple[np.ndarray, np.ndarray]:
        return smooth(self._mass(law), law.drift, lives, totals)

    def log_evidence(self, rng: Generator, law: Law, lives: Lives, totals: Any) -> np.ndarray:
        still = log_polya(_by_topic(lives, totals), self._mass(law))
        return still + self.smooth(law, lives, totals)[1]

    def features(self, rng: Generator, tables: Tables) -> np.ndarray:
        """The direction in which its topic leaves the background, projected at random."""
        totals = membership(tables.cluster) @ tables.sums
        axes = rng.standard_normal((len(self.background), FEATURES), np.float32)
        axes /= (self.background[:, None] + self.background.mean()) ** 0.5
        found = totals @ axes - np.outer(totals.sum(1), self.background @ axes)
        return (found / np.linalg.norm(found, axis=1, keepdims=True).clip(TINY))[tables.cluster]

    def trace(self, law: Law) -> dict[str, float]:
        return law._asdict()

    def keep(self, law: Law, paths: Paths, tables: Tables, lives: Lives) -> dict[str, Any]:
        """The counts, from which `smooth` gives a path with less noise than one draw's."""
        totals = tables.totals(lives)
        totals.sort_indices()
        return law._asdict() | {
            "cell_entries": np.diff(totals.indptr),
            "entry_word": totals.indices.astype(np.int32),
            "entry_count": totals.data.astype(np.int32),
        }

    def _mass(self, law: Law) -> np.ndarray:
        return law.tightness * self.background


def smooth(
    mass: np.ndarray, drift: float, lives: Lives, totals: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """`words.smooth` for each topic. Words that a topic lacks are left flat."""
    position, gains = np.empty(totals.shape, np.float32), []
    for own in lives.slices():
        counts = totals[own].astype(np.float32).toarray()
        rates, seen = counts.sum(1) / mass.sum(), np.flatnonzero(counts.any(0))
        position[own] = np.log(mass / (1 + rates.sum()))
        position[own, seen], gain = words.smooth(counts.take(seen, 1), rates, mass[seen], drift)
        gains.append(gain)
    return position, np.array(gains)


def _by_topic(lives: Lives, totals: sparse.csr_array) -> sparse.csr_array:
    return membership(lives.cells()[0]) @ totals


def _table_counts(rng: Generator, block: sparse.csr_array, mass: np.ndarray) -> sparse.csr_array:
    counts = table_counts(rng, block.data, mass).astype(float)
    return sparse.csr_array((counts, block.indices, block.indptr), block.shape)


def _log_totals(position: np.ndarray) -> np.ndarray:
    top = position.max(1)
    return top + np.log(np.exp(position - top[:, None]).sum(1, dtype=float))


def _log_softmax(position: np.ndarray) -> np.ndarray:
    return position - _log_totals(position)[:, None]
