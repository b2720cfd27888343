"""Refining a treebank's grammar. Given the weights of `rules`, trees are independent.

Each node of a tree has a hidden subsymbol, unless its head word owns one. A symbol's head words
have its first subsymbols. Tuning doubles the others in stages, joins those that it need not have
split, and follows the weights' means.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key, uniform
from franchise.models.grammar import rules
from franchise.models.grammar.layout import Layout, unravel
from franchise.models.grammar.merging import merge
from franchise.models.grammar.rules import Counts, Priors
from franchise.models.hierarchy import Concentration
from franchise.models.jit import float32, inline, int64, kernel
from franchise.models.tags import stored

GROWING, MERGES, FOLLOWING = 0.72, (0.8, 0.83, 0.86, 0.89), 0.97  # of tuning
UNEVEN = 0.5  # how much rules differ in their first shares of a split
FREE = -1
NEGLIGIBLE = 1e-10  # of an inside score, beside its node's others


class Forest(NamedTuple):
    """Trees' nodes, with children before their parents."""

    edges: np.ndarray  # (tree + 1,)
    rule: np.ndarray  # (node,)
    left: np.ndarray  # (node,): counted within its tree from 1, or 0 for none
    right: np.ndarray
    owned: np.ndarray  # (node,): the subsymbol of its head word, or FREE

    def part(self, trees: slice) -> "Forest":
        edges = self.edges[trees.start : trees.stop + 1]
        return Forest(edges - edges[0], *(field[edges[0] : edges[-1]] for field in self[1:]))


@stored("grammar/state", 1)
class State(NamedTuple):
    layout: Layout
    weights: np.ndarray  # (cell,)
    priors: Priors
    means: Priors
    counts: Counts
    log_likelihood: float = 0.0
    merges: int = 0  # of MERGES, those that have been made


@dataclass(frozen=True)
class Refinement:
    rules: np.ndarray  # (rule, 3)
    heads: np.ndarray  # (symbol,): subsymbols that head words own
    free: np.ndarray  # (symbol,): the most others
    gamma: Concentration

    rounds = 1

    def start(self, rng: Generator) -> State:
        layout, none = Layout.of(self.rules, self.heads + 1), Counts.of(np.zeros(0, np.int64))
        priors = Priors.even(layout, self.gamma.start(5.0))
        return State(layout, rules.weigh(None, layout, priors, none), priors, priors, none)

    def share(self, state: State, shard: int) -> tuple[Layout, np.ndarray]:
        return state.layout, state.weights

    def sweep(self, rng: Generator, forest: Forest, local: None, view: Any) -> tuple[None, Any]:
        cells, log_likelihood = sample_trees(new_key(rng), forest, self.heads, *view)
        return None, ([cells], log_likelihood)

    def update(self, rng: Generator, state: State, tally: Any, tuned: float) -> State:
        layout, priors, cells = state.layout, state.priors, np.concatenate(tally[0])
        stages = math.ceil(math.log2(self.free.max()))
        free = np.minimum(self.free, 2 ** min(int(tuned / GROWING * stages) + 1, stages))
        if (self.heads + free > layout.sizes).any():
            layout, cells = self._split(rng, layout, cells, free)
            priors = Priors.even(layout, priors.gamma)._replace(
                rule_weights=priors.rule_weights, alpha=priors.alpha
            )
        merges = sum(moment <= tuned for moment in MERGES)
        if merges > state.merges and tuned < 1:
            cells = merge(layout, self.heads, Counts.of(cells))
        priors, means = rules.update(rng, layout, priors, counts := Counts.of(cells), self.gamma)
        source, priors = (None, means) if tuned < FOLLOWING else (rng, priors)
        weights = rules.weigh(source, layout, priors, counts)
        return State(layout, weights, priors, means, counts, tally[1], merges)

    def _split(
        self, rng: Generator, old: Layout, cells: np.ndarray, free: np.ndarray
    ) -> tuple[Layout, np.ndarray]:
        """Deal each free subsymbol's uses among its heirs, unevenly for each rule."""
        layout, (rule, parts) = Layout.of(self.rules, self.heads + free), old.parts(cells)
        symbols = self.rules[rule]
        before = (old.sizes - self.heads)[symbols]
        heirs = -((parts - layout.sizes[symbols]) // before)
        heirs[parts < self.heads[symbols]] = 1
        chances = rng.random(parts.shape) ** rng.lognormal(0, UNEVEN, self.rules.shape)[rule]
        return layout, layout.cell(
            rule, parts + before * (chances * heirs * (1 - 1e-9)).astype(int)
        )

    def uses(self, state: State) -> np.ndarray:
        """(subsymbol,)"""
        parent = state.layout.row_parents()[1][state.layout.split(state.counts.cell)[0]]
        return np.bincount(parent, state.counts.times, state.layout.subsymbols[-1])

    def sizes(self, state: State) -> np.ndarray:
        found = np.zeros((len(self.free), (self.heads + self.free).max()))
        found[unravel(state.layout.subsymbols)] = self.uses(state)
        return found.ravel()

    def trace(self, state: State) -> dict[str, float]:
        own = {name: getattr(state.priors, name) for name in ("gamma", "looseness", "closeness")}
        used = np.count_nonzero(self.sizes(state).reshape(len(self.free), -1), 1) - self.heads
        return {"lp": state.log_likelihood, "most_subsymbols": used.max(), **own}

    def draw(self, state: State) -> dict[str, Any]:
        own = {"sizes": state.layout.sizes, "uses": self.uses(state)}
        return own | state.counts._asdict() | state.means._asdict()


@kernel
def sample_trees(
    key: np.uint64, forest: Forest, heads: np.ndarray, layout: Layout, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each node's cell, by inside scores and then draws from the root down; and the likelihood."""
    widest, longest = layout.sizes.max(), np.diff(forest.edges).max() + 1
    inside, chosen = np.ones((longest, widest), np.float32), np.zeros(longest, np.int64)
    both, cells = np.empty(widest**2, np.float32), np.empty(len(forest.rule), np.int64)
    log_likelihood = 0.0
    for tree in range(len(forest.edges) - 1):
        first, end = forest.edges[tree], forest.edges[tree + 1]
        for node in range(first, end):
            rule, own, total = forest.rule[node], node - first + 1, float32(0)
            width, symbol = _children(forest, node, layout, inside, both), layout.rules[rule, 0]
            for x in range(layout.sizes[symbol]):
                allowed = x == forest.owned[node] or (
                    forest.owned[node] == FREE and x >= heads[symbol]
                )
                score, at = float32(0), np.uint64(layout.cells[rule] + x * width)
                for i in range(np.uint64(width * allowed)):
                    score += weights[at + i] * both[i]
                inside[own, x], total = score, total + score
            for x in range(layout.sizes[symbol]):
                inside[own, x] = (
                    inside[own, x] / total if inside[own, x] > NEGLIGIBLE * total else 0
                )
            log_likelihood += math.log(total)
        chosen[end - first] = 0
        for node in range(end - 1, first - 1, -1):
            rule, width = forest.rule[node], _children(forest, node, layout, inside, both)
            at, total = np.uint64(layout.cells[rule] + chosen[node - first + 1] * width), float32(0)
            for i in range(np.uint64(width)):
                both[i] *= weights[at + i]
                total += both[i]
            rest, pair = uniform(key, node) * total, 0
            for j in range(width):
                pair, rest = j if both[j] else pair, rest - both[j]
                if rest < 0:
                    break
            cells[node] = int64(at) + pair
            chosen[forest.left[node]], chosen[forest.right[node]] = divmod(
                pair, layout.sizes[layout.rules[rule, 2]]
            )
    return cells, log_likelihood


@inline
def _children(
    forest: Forest, node: int, layout: Layout, inside: np.ndarray, both: np.ndarray
) -> int:
    """Put the products of a node's children's scores in `both`, and return their number."""
    rule = forest.rule[node]
    left = np.uint64(forest.left[node])
    right = np.uint64(forest.right[node])
    height, width = layout.sizes[layout.rules[rule, 1]], layout.sizes[layout.rules[rule, 2]]
    for y in range(height):
        at, score = np.uint64(y * width), inside[left, y]
        for z in range(np.uint64(width)):
            both[at + z] = score * inside[right, z]
    return height * width
