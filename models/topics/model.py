"""The HDP topic model, sampled exactly over any number of shards.

    stick_weights   β    ~ Dirichlet(γ/K, …, γ/K)
    document d      θ[d] ~ Dirichlet(α · β)
    topic k         φ[k] ~ Dirichlet(η, …, η)
    each token's topic ~ θ[d], and its word ~ φ[topic]
    α, γ, η              ~ Gamma(shape, rate), with η at least LEAST_ETA, unless fixed

`groups` can add a level between β and θ, and `epochs` one that moves with time.

θ and φ are integrated out, but for each topic's mass on each block of words, ω. Given ω the blocks
are independent. So each shard keeps one block's counts, and in a sweep every block visits every
shard. The shared state gathers the blocks only to average, merge or split the topics.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.counts import log_rising
from franchise.models.draws import TINY, dirichlet, new_key
from franchise.models.hierarchy import Concentration, draw_stick_weights
from franchise.models.tags import stored
from franchise.models.topics import documents, groups, merging, seating, splitting
from franchise.models.topics.documents import Lists, Tokens
from franchise.models.topics.epochs import Epochs
from franchise.models.topics.groups import FIRST_KAPPA, Groups, overall_alpha
from franchise.models.topics.seating import Block, Prior
from franchise.models.topics.splitting import Splits

# Left free, η falls so low on real text that topics shatter, and held-out words are ill served.
LEAST_ETA = 0.01
TIDY_EVERY = 2  # sweeps
AVERAGE_EVERY = 5  # sweeps between the terms of the documents' running means

# Learned from a random start, α climbs until documents no longer hold a topic together. So α and η
# are held until topics have formed, and only then are topics merged and split.
FIRST_ALPHA, ALPHA_BY_TOKEN = 0.35, 0.025  # 0.5 for documents of 6 tokens, and 25 for 1,000
FIRST_SMOOTHING = 100.0  # V η
FORMED, BOLD_FROM, SPLIT_UNTIL, MERGE_UNTIL = 0.3, 0.55, 0.8, 0.9  # of tuning
REPORT_EVERY = 20  # sweeps between rounds of merges and splits
REPORT_TOKENS = 2e6  # the most whose documents are gathered to judge them


@stored("topics/schedule", 2)
class Cue(NamedTuple):
    """What the shards do in this sweep besides seating."""

    sweep: int
    rename: np.ndarray | None  # first join topics so
    report: bool  # last send some documents, for merging and splitting
    average: bool  # last add to their running means
    emptied: np.ndarray  # (topic,): the last sweep that left it empty
    splits: Splits | None = None  # after seating, divide topics so


@stored("topics/state", 3)
class State(NamedTuple):
    blocks: tuple[Block, ...]  # if the last sweep gathered them
    handed: bool  # the shards must take those in place of their own
    sizes: np.ndarray  # (topic,)
    tally: np.ndarray  # (2, entry): a count, and how many (topic, word) pairs have it
    block_mass: np.ndarray  # (block, topic): ω
    stick_weights: np.ndarray
    alpha: float
    gamma: float
    eta: float
    cue: Cue
    groups: Groups | Epochs | None = None


class Loan(NamedTuple):
    """A block on its way round the shards."""

    number: int
    block: Block
    mass: np.ndarray  # (topic,): ω


class View(NamedTuple):
    number: int  # of the shard, and of its block
    block: Block | None  # if it is handed out
    block_mass: np.ndarray
    weights: np.ndarray  # (group, topic): π, or else β as its one row
    alpha: float
    eta: float
    cue: Cue


@stored("topics/documents", 2)
class Local(NamedTuple):
    lists: Lists
    sums: sparse.csr_array  # (document, topic): counts, added over draws
    summed_at: int  # the sweep of the last term
    block: Block | None = None


def word_order(frequency: np.ndarray, blocks: int) -> tuple[np.ndarray, np.ndarray]:
    """Deal words into blocks of about equal cost. Return their order, and the blocks' edges."""
    ranked = np.argsort(-frequency, kind="stable")
    hands = [ranked[block::blocks] for block in range(blocks)]
    return np.concatenate(hands), np.cumsum([0, *map(len, hands)])


def usual_capacity(tokens: int) -> int:
    return int(np.clip(8 * round(tokens**0.5 / 5), 64, 1000))


@dataclass(frozen=True)
class Topics:
    block_edges: np.ndarray  # as many blocks as shards, none empty
    tokens: int
    capacity: int
    alpha: Concentration = Concentration()
    gamma: Concentration = Concentration()
    eta: Concentration = Concentration(rate=1.0)
    length: float = 12.0  # of a typical document, which sets only the start
    groups: int = 0  # that have weights of their own
    kappa: Concentration = Concentration(rate=0.001)

    rounds = 1

    @property
    def first_topics(self) -> int:
        """Short documents say too little to form many at once. More capacity adds none."""
        return min(self.capacity, usual_capacity(self.tokens), max(int(10 * self.length), 64))

    def start(self, rng: Generator) -> State:
        nothing = np.zeros(0, np.uint16), np.zeros(0, np.int32), np.zeros(self.capacity, np.int64)
        blocks = tuple(
            Block(np.zeros(n + 1, np.int64), *nothing) for n in np.diff(self.block_edges)
        )
        block_mass = np.full((len(blocks), self.capacity), 1 / len(blocks))
        even = np.maximum((np.arange(self.capacity) < self.first_topics) / self.first_topics, TINY)
        alpha = self.alpha.start(min(FIRST_ALPHA + ALPHA_BY_TOKEN * self.length, 100.0))
        gamma = self.gamma.start(self.first_topics)
        eta = self.eta.start(min(max(FIRST_SMOOTHING / self.block_edges[-1], LEAST_ETA), 0.5))
        cue = Cue(0, None, False, False, np.full(self.capacity, -1))
        counted = blocks, True, nothing[2], np.zeros((2, 0), np.int64)
        own = (
            Groups.alike(self.groups, even, self.kappa.start(FIRST_KAPPA)) if self.groups else None
        )
        return State(*counted, block_mass, even, alpha, gamma, eta, cue, own)

    def share(self, state: State, shard: int) -> View:
        own = shard, state.blocks[shard] if state.handed else None, state.block_mass[shard]
        weights = state.groups.weights if state.groups else state.stick_weights[None]
        return View(*own, weights, float(state.alpha), float(state.eta), state.cue)

    def lend(
        self, rng: Generator, tokens: Tokens, local: Local | None, view: View
    ) -> tuple[Local, Loan]:
        if local is None:
            lists = documents.first_lists(
                rng, new_key(rng), tokens, self.capacity, self.first_topics
            )
            local = Local(
                lists, sparse.csr_array(self._seated(tokens, lists).shape, dtype="f4"), -1
            )
        if (cue := view.cue).rename is not None or cue.sweep % TIDY_EVERY == 0:
            rename = np.arange(self.capacity) if cue.rename is None else cue.rename
            documents.tidy(tokens, local.lists, rename)
        block = view.block or local.block
        assert block is not None, "the first sweep hands the blocks out"
        return local._replace(block=None), Loan(view.number, block, view.block_mass)

    def visit(self, rng: Generator, tokens: Tokens, local: Local, view: View, loan: Loan) -> Loan:
        mass = view.alpha * view.weights
        prior = Prior(mass[0].copy(), loan.mass, view.eta, mass)
        first_word, counted = int(self.block_edges[loan.number]), view.cue.sweep > 0
        block = seating.seat(
            new_key(rng), tokens, local.lists, first_word, loan.block, prior, counted
        )
        return Loan(loan.number, block, loan.mass)

    def close(
        self, rng: Generator, tokens: Tokens, local: Local, view: View, loan: Loan, whole: bool
    ) -> tuple[Local, dict[str, Any]]:
        """Lists in what is sent add by being joined, in the shards' order."""
        cue, lists, block = view.cue, local.lists, loan.block
        sent: dict[str, Any] = {"totals": [block.total], "tallies": [_tally(block)]}
        if whole or cue.report or cue.splits is not None:
            sent["blocks"] = [block]
        if cue.splits is not None:
            sent["moved"] = splitting.split(tokens, lists, cue.splits)
            documents.tidy(tokens, lists, np.arange(self.capacity))
        if cue.report:
            stride = int(self.tokens / REPORT_TOKENS) + 1
            sent["documents"] = [documents.document_counts(lists, self.capacity)[::stride]]
            sent["parts"] = [splitting.sample_parts(tokens, lists, stride)]
        mass = view.alpha * view.weights
        sent["tables"] = documents.draw_tables(rng, tokens, lists, mass, view.alpha)
        if cue.average:
            local = Local(lists, self._living(local, cue) + self._seated(tokens, lists), cue.sweep)
        return local._replace(block=block), sent

    def update(
        self, rng: Generator, state: State, statistics: dict[str, Any], tuned: float
    ) -> State:
        (tables, exposure), rename, splits = statistics["tables"], None, None
        state = state._replace(blocks=tuple(statistics.get("blocks", ())), handed=False)
        if "moved" in statistics:
            blocks = self._blocks(self._counts(state) + statistics["moved"])
            state = state._replace(blocks=blocks, handed=True)
        if state.cue.report and tuned < 1:
            rename, splits = self._merges_and_splits(rng, state, statistics, tuned)
            tables = np.array([np.bincount(rename, row, self.capacity) for row in tables], np.int64)
            blocks = tuple(merging.renamed(block, rename) for block in state.blocks)
            state = state._replace(blocks=blocks, handed=True)
        totals, tallies = statistics["totals"], statistics["tallies"]
        if state.handed:
            totals, tallies = [b.total for b in state.blocks], list(map(_tally, state.blocks))
        state = state._replace(sizes=np.sum(totals, 0), tally=_join(tallies))
        alpha = self.alpha.given(rng, tables.sum(), exposure) if tuned >= FORMED else state.alpha
        stick_weights, gamma, own = self._draw_weights(rng, state, tables, tuned)
        eta = self._draw_eta(rng, state) if tuned >= FORMED else state.eta
        block_mass = dirichlet(rng, np.transpose(totals) + eta * np.diff(self.block_edges))
        cue = _next_cue(state.cue, tables.sum(0), tuned)._replace(rename=rename, splits=splits)
        return State(*state[:4], block_mass.T.copy(), stick_weights, alpha, gamma, eta, cue, own)

    def _draw_weights(
        self, rng: Generator, state: State, tables: np.ndarray, tuned: float
    ) -> tuple[np.ndarray, float, Groups | Epochs | None]:
        """β, γ and the groups' weights. Those follow β until topics have formed in all of them."""
        if not state.groups or tuned < FORMED:
            sticks, gamma = draw_stick_weights(rng, tables.sum(0), state.gamma, self.gamma)
            own = state.groups and Groups.alike(self.groups, sticks, state.groups.kappa)
            return sticks, gamma, own
        kappa = state.groups.kappa
        upper, kappa = groups.draw_tables(rng, tables, state.stick_weights, kappa, self.kappa)
        sticks, gamma = draw_stick_weights(rng, upper, state.gamma, self.gamma)
        return sticks, gamma, Groups.draw(rng, tables, sticks, kappa)

    def _merges_and_splits(
        self, rng: Generator, state: State, statistics: dict[str, Any], tuned: float
    ) -> tuple[np.ndarray, Splits | None]:
        """Each topic's new number, and then how to divide the topics that are left."""
        alpha = overall_alpha(state.alpha, state.groups.kappa) if state.groups else state.alpha
        mass, rename = alpha * state.stick_weights, np.arange(self.capacity)
        # Under an α fixed this high all topics look alike, and one would pass for no structure.
        if (self.alpha.fixed or 0) <= 10 * self.length:
            by_document, words = sparse.vstack(statistics["documents"], "csr"), self._counts(state)
            rename = merging.choose_merges(by_document, words, mass, state.eta, tuned >= BOLD_FROM)
        if tuned >= SPLIT_UNTIL:
            return rename, None
        sizes = np.sum([block.total for block in state.blocks], 0)
        mass, sizes = (np.bincount(rename, x, self.capacity) for x in (mass, sizes))
        parts, free = splitting.stack(statistics["parts"], rename), np.flatnonzero(sizes == 0)
        return rename, splitting.choose_splits(rng, parts, mass, state.eta, free)

    def _draw_eta(self, rng: Generator, state: State) -> float:
        return self.eta.step(
            rng, state.eta, lambda x: self._word_evidence(state, x) if x >= LEAST_ETA else -np.inf
        )

    def _seated(self, tokens: Tokens, lists: Lists) -> sparse.csr_array:
        """The counts of each topic that a shard averages over draws."""
        return documents.document_counts(lists, self.capacity)

    def _living(self, local: Local, cue: Cue) -> sparse.csr_array:
        """The running sums, without those of topics that have died since."""
        sums = local.sums.copy()
        sums.data *= (cue.emptied < local.summed_at)[sums.indices]
        return sums

    def _counts(self, state: State) -> sparse.csr_array:
        """(topic, word), with words in block order."""
        return sparse.vstack([merging.as_matrix(block) for block in state.blocks], "csr").T.tocsr()

    def _blocks(self, counts: sparse.csr_array) -> tuple[Block, ...]:
        by_word = counts.T.tocsr()
        return tuple(merging.as_block(by_word[a:b]) for a, b in pairwise(self.block_edges))

    def sizes(self, state: State) -> np.ndarray:
        return state.sizes

    def _word_evidence(self, state: State, eta: float) -> float:
        """The log probability of the words given their topics."""
        (counts, times), words = state.tally, self.block_edges[-1]
        return times @ log_rising(eta, counts) - log_rising(words * eta, state.sizes).sum()

    def trace(self, state: State) -> dict[str, float]:
        lp = self._word_evidence(state, state.eta)
        traces = {"lp": lp, "alpha": state.alpha, "gamma": state.gamma, "eta": state.eta}
        return traces | ({"kappa": state.groups.kappa} if state.groups else {})

    def draw(self, state: State) -> dict[str, Any]:
        """One draw's counts are noisy and large. Each chain's running means predict instead."""
        return {}

    def describe(self, state: State) -> dict[str, Any]:
        means = {"counts": self._counts(state).astype(np.float32), "weight": state.stick_weights}
        return means | ({"group_weight": state.groups.means.T} if state.groups else {})

    def finish(self, tokens: Tokens, local: Local, view: View) -> sparse.csr_array:
        """(document, topic) counts, summed over some draws, the last among them."""
        return self._living(local, view.cue) + self._seated(tokens, local.lists)


def _next_cue(cue: Cue, tables: np.ndarray, tuned: float) -> Cue:
    return Cue(
        cue.sweep + 1,
        rename=None,
        report=(cue.sweep + 2) % REPORT_EVERY == 0 and FORMED <= tuned < MERGE_UNTIL,
        average=cue.sweep % AVERAGE_EVERY == 0 and tuned == 1,
        emptied=np.where(tables > 0, cue.emptied, cue.sweep),
    )


def _tally(block: Block) -> np.ndarray:
    times = np.bincount(block.counts)
    return np.array([counts := np.flatnonzero(times), times[counts]])


def _join(tallies: list[np.ndarray]) -> np.ndarray:
    counts, times = np.hstack(tallies)
    distinct, place = np.unique(counts, return_inverse=True)
    return np.array([distinct, np.bincount(place, times, len(distinct))], np.int64)
