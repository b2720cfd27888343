"""Broad themes, each a mixture of the topics of all chains.

Topics that are used in like documents are joined into a tree, and a cut of it gives the first
themes. EM then fits a document's topics as a mixture of themes, so that a topic of general words
is shared among the themes that use it. Such topics are large, and wherever a tree puts one whole,
another seed puts it elsewhere.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse

from franchise.models.jit import kernel
from franchise.models.topics.tree import Tree

COUNTED = 0.99  # of the tokens. The topics of the rest come and go, and are not counted
MOST_JOINED = 2_000  # topics
AXES, POWER_STEPS = 40, 8  # of the space in which documents and topics are placed
STEPS = 30  # of EM. Many more fit what is peculiar to these chains
DOCUMENT_STEPS = 10  # of EM, for one document's themes
ELSEWHERE = 0.4  # a topic's first weight in all themes together, beside 1 in its own
WHOLE = 0.8  # a part that is made all of its topic, since EM is slow to empty the others
FEWEST_THEMES, MOST_THEMES, KEPT_SPREAD = 15, 40, 0.6  # when their number is chosen


def covering(sizes: np.ndarray, part: float) -> int:
    """The fewest topics that hold a part of the tokens."""
    covered = np.cumsum(np.sort(sizes)[::-1], dtype=float)
    return int(np.searchsorted(covered, part * covered[-1])) + 1


def place_topics(counts: sparse.csr_array, tokens: sparse.csr_array) -> np.ndarray:
    """(topic, axis): the mean place of its tokens' documents, by latent semantic analysis.

    `counts` is (document, word), and `tokens` is (document, topic).
    """
    used, having = np.unique(counts.indices, return_counts=True)
    weighted = _unit(counts[:, used] * np.log((counts.shape[0] + 1) / having)).tocsr()
    basis = np.random.default_rng(0).normal(size=(counts.shape[0], AXES + 10))
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(weighted @ (weighted.T @ basis))[0]
    squares, axes = np.linalg.eigh((words := weighted.T @ basis).T @ words)
    documents = _unit((basis @ axes * np.sqrt(np.maximum(squares, 0)))[:, -AXES:])
    return (tokens.T @ documents / np.maximum(tokens.sum(0), 1e-9)[:, None]).astype(np.float32)


def grow(places: np.ndarray, sizes: np.ndarray, fewest: int = 1) -> tuple[np.ndarray, Tree]:
    """The topics that are large enough to count, and their tree."""
    joined = max(min(covering(sizes, COUNTED), MOST_JOINED), fewest)
    large = np.argsort(-sizes, kind="stable")[:joined]
    return large, Tree.grow(places[large], np.sqrt(sizes[large]))


def usual_count(places: np.ndarray, sizes: np.ndarray, topics: int) -> int:
    """As many as a chain has `topics`, or the fewest that keep most of the topics' spread."""
    if topics <= MOST_THEMES:
        return topics
    costs = grow(places, sizes)[1].costs
    return int(np.clip(covering(costs, KEPT_SPREAD) + 1, FEWEST_THEMES, MOST_THEMES))


def find_themes(
    places: np.ndarray, sizes: np.ndarray, tokens: sparse.csr_array, count: int
) -> np.ndarray:
    """(theme, topic): the part of each topic that is in the theme. Topics must be no fewer."""
    large, tree = grow(places, sizes, count)
    members = np.full((len(sizes), count), ELSEWHERE / max(count, 20))
    members[large, tree.cut(count)] += 1
    roots = tokens.astype(float).sqrt()  # or the largest topics would decide everything
    rows = roots.indptr.astype(np.int64), roots.indices.astype(np.int64), roots.data
    shares, drawn = roots @ members, members * roots.sum(0)[:, None]
    for _ in range(STEPS):
        drawn = _em_step(*rows, shares, drawn / np.maximum(drawn.sum(0), 1e-100))
    members = drawn + 1e-9 * members  # for a topic that none of these documents has
    members /= members.sum(1, keepdims=True)
    whole = members.max(1, keepdims=True) > WHOLE
    return np.where(whole, members > WHOLE, members).T.astype(np.float32)


@kernel
def _em_step(
    edges: np.ndarray,
    topics: np.ndarray,
    amounts: np.ndarray,
    shares: np.ndarray,
    chances: np.ndarray,
) -> np.ndarray:
    """Divide each amount among the themes. Return the (topic, theme) sums.

    The (document, theme) sums are written over `shares`.
    """
    themes = chances.shape[1]
    drawn, own = np.zeros(chances.shape), np.empty(themes)
    for d in range(len(shares)):
        for t in range(themes):
            own[t], shares[d, t] = shares[d, t], 0
        for entry in range(edges[d], edges[d + 1]):
            k, total = topics[entry], 1e-100
            for t in range(themes):
                total += own[t] * chances[k, t]
            scale = amounts[entry] / total
            for t in range(themes):
                part = scale * own[t] * chances[k, t]
                shares[d, t] += part
                drawn[k, t] += part
    return drawn


class Mixing(NamedTuple):
    """How topics' tokens are divided among themes."""

    members: np.ndarray  # (theme, topic), as `find_themes` gives them
    share: np.ndarray  # (theme,), of the corpus's tokens

    def proportions(self, amounts: np.ndarray, topics: slice = slice(None)) -> np.ndarray:
        """(document, theme), from (document, topic) amounts. An empty document has none.

        A shared topic's tokens lean to the themes that the rest of their document has. Or any
        document with general words would have some of every theme.
        """
        members, amounts = self.members[:, topics].astype(float), np.asarray(amounts, float)
        shared = members.max(0) < 1
        found, fixed = amounts @ members.T, amounts[:, ~shared] @ members[:, ~shared].T
        members, amounts = members[:, shared], amounts[:, shared]
        for _ in range(DOCUMENT_STEPS):
            lift = found / np.maximum(self.share, 1e-12)
            found = fixed + lift * (amounts / (lift @ members + 1e-100) @ members.T)
        return (found / np.maximum(found.sum(1, keepdims=True), 1e-100)).astype(np.float32)


def theme_words(members: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """(theme, word) counts, from (topic, word) ones.

    A topic counts by the square of its part, since one that many themes share describes none.
    """
    sizes = counts.sum(1, dtype=float)
    scale = members @ sizes / np.maximum(members**2 @ sizes, 1e-30)
    return (members**2 * scale[:, None]).astype(np.float32) @ counts


def support(words: np.ndarray, by_chain: list[np.ndarray]) -> np.ndarray:
    """For each theme, the mean cosine between the nearest themes that single chains make.

    All are (theme, word).
    """
    if len(by_chain) < 2:
        return np.full(len(words), np.nan)
    matches = [own[(words @ own.T).argmax(1)] for own in map(_unit, by_chain)]
    return np.mean([(a * b).sum(1) for a, b in itertools.combinations(matches, 2)], 0).clip(0, 1)


def match(words: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair two sets of (theme, word) rows one to one: their numbers, and the pairs' cosines."""
    cosines = _unit(words) @ _unit(others).T
    rows, columns = optimize.linear_sum_assignment(cosines, maximize=True)
    return rows, columns, cosines[rows, columns]


def _unit(rows: Any) -> Any:
    return rows * (1 / np.sqrt(np.maximum((rows * rows).sum(1), 1e-30)))[:, None]
