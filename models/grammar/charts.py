"""Coarse-to-fine parsing.

The plain grammar's chart is pruned to a list of *edges*, each a rule over certain spans. Every
refined grammar gives those edges their posterior probabilities, and the parse is the tree with the
largest product of them all (Petrov 2010).

An *item* is a symbol over a span, below the span's one unary rule or above it. Edges are rows of
(rule, parent item, left item, right item), from the top down. Item 0 is no child.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from franchise.models.grammar.layout import NOTHING, ROOT, Layout
from franchise.models.jit import inline, kernel

SAME, WORD = -1, -2  # in place of a rule: a span with no unary rule, and a tag over its word
COARSE, FINE = 2e-5, 1e-7  # the posterior that an edge needs: in the plain grammar, and in the next
BALANCE = 30.0  # a word's best score, which keeps a long sentence's within float64


class Grammar(NamedTuple):
    layout: Layout
    weights: np.ndarray


class Items(NamedTuple):
    first: np.ndarray  # (item,): its first word
    end: np.ndarray  # the word after its last
    symbol: np.ndarray


class Plain(NamedTuple):
    rules: np.ndarray
    weights: np.ndarray
    binary: np.ndarray  # the rules' numbers, in order of left child
    by_left: np.ndarray  # (symbol + 1,): edges in those
    unary: np.ndarray
    tops: np.ndarray  # the root's rules

    @classmethod
    def of(cls, grammar: Grammar) -> "Plain":
        rules, symbols = grammar.layout.rules, len(grammar.layout.sizes)
        parent, left, right = rules.T
        binary = np.flatnonzero(right != NOTHING)
        binary = binary[np.argsort(left[binary], kind="stable")]
        single = (left != NOTHING) & (right == NOTHING)
        return cls(
            rules,
            grammar.weights.astype(float),
            binary,
            np.searchsorted(left[binary], np.arange(symbols + 1)),
            np.flatnonzero(single & (parent != ROOT)),
            np.flatnonzero(single & (parent == ROOT)),
        )


def parse(
    plain: Plain,
    grammars: Sequence[Grammar],
    fits: Sequence[np.ndarray],
    context: Callable[[np.ndarray, Items], np.ndarray] | None = None,
) -> np.ndarray | None:
    """The best tree's rules, each before its children's, or None if there is no tree.

    `fits` are (word, subsymbol) likelihoods: in the plain grammar, and then in each refined one.
    `context` gives each edge a score, which is added to the mean of its log posteriors.
    """
    coarse, *fine = (
        np.array(BALANCE * x / x.max(1, keepdims=True), float, order="C") for x in fits
    )
    for least in (COARSE, COARSE**2):
        edges, scores = _prune(plain, coarse, least), 0.0
        if not len(edges):
            return None
        edges, items = renumber(edges, *coarse.shape)
        word, _, symbol = items
        for number, (grammar, own) in enumerate(zip(grammars, fine, strict=True)):
            chances = _posteriors(*grammar, edges, word, symbol, own)
            if not number:
                kept = chances > least * FINE / COARSE
                edges, chances = edges[kept], chances[kept]
            scores += np.log(np.maximum(chances, 1e-300))
        if context and len(edges):
            scores += len(grammars) * context(edges, items)
        if len(edges) and len(best := _best(edges, np.array(scores), len(word))):
            return np.where(edges[best, 0] == WORD, WORD - symbol[edges[best, 1]], edges[best, 0])
    return None


def renumber(edges: np.ndarray, length: int, symbols: int) -> tuple[np.ndarray, Items]:
    """With only the items that they have, and what those are."""
    items, numbers = np.unique(np.append(edges[:, 1:], 0), return_inverse=True)
    edges[:, 1:] = numbers[:-1].reshape(-1, 3)
    first, end = np.divmod(items // (2 * symbols), length + 1)
    return edges, Items(first, end, items % symbols)


@kernel
def _inside(plain: Plain, fits: np.ndarray) -> np.ndarray:
    """(first word, end, below or above, symbol)"""
    length, symbols = fits.shape
    chart = np.zeros((length, length + 1, 2, symbols))
    for width in range(1, length + 1):
        for i in range(length - width + 1):
            j = i + width
            for middle in range(i + 1, j):
                for left in range(symbols):
                    if chart[i, middle, 1, left]:
                        for rule in plain.binary[plain.by_left[left] : plain.by_left[left + 1]]:
                            score = plain.weights[rule] * chart[middle, j, 1, plain.rules[rule, 2]]
                            chart[i, j, 0, plain.rules[rule, 0]] += (
                                score * chart[i, middle, 1, left]
                            )
            for symbol in range(symbols):
                chart[i, j, 0, symbol] += fits[i, symbol] * (width == 1)
                chart[i, j, 1, symbol] = chart[i, j, 0, symbol]
            for rule in plain.unary:
                score = plain.weights[rule] * chart[i, j, 0, plain.rules[rule, 1]]
                chart[i, j, 1, plain.rules[rule, 0]] += score
    return chart


@kernel
def _prune(plain: Plain, fits: np.ndarray, least: float) -> np.ndarray:
    """The outside pass, over only the edges whose posterior is at least that."""
    (length, symbols), inside = fits.shape, _inside(plain, fits).ravel()
    outside, edges, total = np.zeros(len(inside)), [(0, 0, 0, 0)], 0.0
    whole = (2 * length + 1) * symbols
    for rule in plain.tops:
        total += plain.weights[rule] * inside[whole + plain.rules[rule, 1]]
    inside[0], outside[whole + ROOT] = 1, 1 / total if total else 0.0

    def offer(rule: int, parent: int, left: int, right: int) -> None:
        weight = outside[parent] * (plain.weights[rule] if rule >= 0 else 1.0)
        if weight * inside[left] * inside[right] > least:
            outside[left] += weight * inside[right]
            outside[right] += weight * inside[left]
            edges.append((rule, parent, left, right))

    for rule in plain.tops:
        offer(rule, whole + ROOT, whole + plain.rules[rule, 1], 0)
    for width in range(length, 0, -1):
        for i in range(length - width + 1):
            j = i + width
            below, before = 2 * symbols * (i * (length + 1) + j), len(edges)
            for rule in plain.unary:
                offer(rule, below + symbols + plain.rules[rule, 0], below + plain.rules[rule, 1], 0)
            for symbol in range(1, symbols):
                offer(SAME, below + symbols + symbol, below + symbol, 0)
                if width == 1 and outside[below + symbol] * fits[i, symbol] > least:
                    edges.append((WORD, below + symbol, 0, 0))
            for middle in range(i + 1, j * (len(edges) > before)):
                left = 2 * (i * (length + 1) + middle) + 1
                right = 2 * (middle * (length + 1) + j) + 1
                for rule in plain.binary:
                    a, b, c = plain.rules[rule, 0], plain.rules[rule, 1], plain.rules[rule, 2]
                    if outside[below + a]:
                        offer(rule, below + a, left * symbols + b, right * symbols + c)
    return np.array(edges)[1:]


@kernel
def _posteriors(
    layout: Layout,
    weights: np.ndarray,
    edges: np.ndarray,
    word: np.ndarray,
    symbol: np.ndarray,
    fits: np.ndarray,
) -> np.ndarray:
    """Of the edges. `word` and `symbol` are by item."""
    widest = layout.sizes.max()
    inside, outside = np.zeros((len(word), widest)), np.zeros((len(word), widest))
    both, own = np.empty(widest**2, np.float32), np.zeros((len(edges), widest))
    inside[0, 0], chances = 1, np.zeros(len(edges))
    for e in range(len(edges) - 1, -1, -1):
        rule, parent, left, right = edges[e, 0], edges[e, 1], edges[e, 2], edges[e, 3]
        height, width = layout.sizes[symbol[left]], layout.sizes[symbol[right]]
        first, second = _top(inside, left), _top(inside, right)
        for y in range(height * (rule >= 0)):
            for z in range(width):
                both[y * width + z] = _flushed(
                    inside[left, y] * inside[right, z] * (1 / (first * second))
                )
        for x in range(layout.sizes[symbol[parent]]):
            if rule == WORD:
                own[e, x] = fits[word[parent], layout.subsymbols[symbol[parent]] + x]
            elif rule == SAME:
                own[e, x] = inside[left, x]
            else:
                score, at = np.float32(0), np.uint64(layout.cells[rule] + x * height * width)
                for i in range(np.uint64(height * width)):
                    score += weights[at + i] * both[i]
                own[e, x] = score * first * second
            inside[parent, x] += own[e, x]
    if len(edges) and inside[edges[0, 1], 0]:
        outside[edges[0, 1], 0] = 1 / inside[edges[0, 1], 0]
    for e in range(len(edges)):
        rule, parent, left, right = edges[e, 0], edges[e, 1], edges[e, 2], edges[e, 3]
        height, width = layout.sizes[symbol[left]], layout.sizes[symbol[right]]
        for x in range(widest):
            chances[e] += outside[parent, x] * own[e, x]
            outside[left, x] += outside[parent, x] * (rule == SAME)
        if rule >= 0 and chances[e] > 1e-14:
            both[: height * width], top = 0, _top(outside, parent)
            for x in range(layout.sizes[symbol[parent]]):
                share = _flushed(outside[parent, x] / top)
                at = np.uint64(layout.cells[rule] + x * height * width)
                for i in range(np.uint64(height * width)):
                    both[i] += weights[at + i] * share
            for y in range(height):
                for z in range(width):
                    outside[left, y] += top * both[y * width + z] * inside[right, z]
                    outside[right, z] += top * both[y * width + z] * inside[left, y]
    return chances


@inline
def _top(scores: np.ndarray, item: int) -> float:
    top = 0.0
    for x in range(scores.shape[1]):
        top = max(top, scores[item, x])
    return top if top else 1.0


@inline
def _flushed(share: float) -> np.float32:
    return np.float32(share if share > 1e-20 else 0.0)


@kernel
def _best(edges: np.ndarray, scores: np.ndarray, items: int) -> np.ndarray:
    best, choice = np.full(items, -math.inf), np.full(items, -1)
    best[0] = 0
    for e in range(len(edges) - 1, -1, -1):
        score = scores[e] + best[edges[e, 2]] + best[edges[e, 3]]
        if score > best[edges[e, 1]]:
            best[edges[e, 1]], choice[edges[e, 1]] = score, e
    found, waiting = [0], [edges[0, 1]]
    while waiting:
        e = choice[waiting.pop()]
        if e >= 0:
            found.append(e)
            waiting.append(edges[e, 3])
            waiting.append(edges[e, 2])
    return np.array(found)[1:]
