"""Each training document's topics, which stay with the workers, and what they add up to."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from franchise._formats.corpus.divided import DividedCorpus
from franchise.models.consensus import membership
from franchise.models.topics.themes import Mixing
from franchise.pipeline.pieces import Piece, Pieces, put_in_runs, rows_in_piece
from franchise.pipeline.staging import Deferred, Scratch
from franchise.topics._evaluate import rank
from franchise.topics._pooled import Pooled, proportions

EXAMPLES = 5  # documents of each topic and theme whose excerpts are stored


class Survey(NamedTuple):
    excerpts: Pieces  # of the sample and of each topic's and theme's best, and otherwise empty
    by_group: np.ndarray  # (group, topic): sums of the first chain's proportions


class _Best(NamedTuple):
    """Each topic's and theme's best documents so far."""

    documents: np.ndarray  # (example, topic or theme)
    shares: np.ndarray

    def join(self, later: "_Best") -> "_Best":
        documents, shares = map(np.vstack, zip(self, later, strict=True))
        kept = np.argsort(-shares, 0, kind="stable")[:EXAMPLES]
        return _Best(np.take_along_axis(documents, kept, 0), np.take_along_axis(shares, kept, 0))


def pool_documents(
    corpus: DividedCorpus, seated: Sequence[Pieces], slots: list[np.ndarray], groups: np.ndarray
) -> Pieces:
    """Rows of mean tokens in every chain's topics, with their groups.

    `seated` has each chain's (document, slot) counts, which are sums over some draws.
    """
    runs = itertools.starmap(slice, itertools.pairwise(seated[0].edges))
    calls = (([own.only(r) for own in seated], corpus.lengths.only(r), groups[r]) for r in runs)
    return Pieces.of(itertools.chain(*corpus.readers.map(partial(_pool_shard, slots), calls)))


def _pool_shard(
    slots: list[np.ndarray],
    scratch: Scratch,
    seated: list[Pieces],
    lengths: Pieces,
    groups: np.ndarray,
) -> list[Piece]:
    length, chains = lengths.get(), []
    for rows, own in zip(seated, slots, strict=True):
        chains.append(counts := rows.get()[:, own])
        counts.data *= np.repeat(length / np.maximum(counts.sum(1), 1), np.diff(counts.indptr))
    tokens = sparse.hstack(chains, "csr")
    return put_in_runs(scratch, (tokens, groups), rows_in_piece(tokens.shape[1]))


def dense_tokens(rows: tuple[sparse.csr_array, np.ndarray]) -> np.ndarray:
    return rows[0].toarray()


def first_chain(own: slice, shares: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(shares[:, own])


def survey(
    corpus: DividedCorpus,
    rows: Pieces,
    pooled: Pooled,
    mixing: Mixing,
    groups: int,
    sample: np.ndarray,
) -> Survey:
    """`sample` has documents whose excerpts are kept too, for other numbers of themes."""
    look = partial(_survey, pooled.mass, pooled.runs, mixing)
    best, by_group = None, np.zeros((groups, pooled.runs[0].stop))
    for examples, numbers, sums in corpus.readers.apply(look, zip(rows.edges, rows, strict=False)):
        best = best.join(examples) if best else examples
        by_group[numbers[numbers >= 0]] += sums[numbers >= 0]
    assert best
    return Survey(_excerpts(corpus, np.union1d(best.documents, sample)), by_group)


def _survey(
    mass: np.ndarray, runs: list[slice], mixing: Mixing, first: int, piece: Pieces
) -> tuple[_Best, np.ndarray, np.ndarray]:
    """A piece's best documents, and its groups with their sums."""
    shares = proportions(mass, runs, rows := piece.get())
    both = np.vstack([shares[:, runs[0]].T, mixing.proportions(shares).T])
    places = np.column_stack([rank(column, EXAMPLES) for column in np.ascontiguousarray(both)])
    numbers, own = np.unique(rows[1], return_inverse=True)
    best = _Best(first + places, np.take_along_axis(both.T, places, 0))
    return best, numbers, membership(own) @ shares[:, runs[0]]


def _excerpts(corpus: DividedCorpus, documents: np.ndarray) -> Pieces:
    if corpus.excerpts is not None:
        texts = corpus.excerpts.fetch(corpus.readers, documents)
    else:
        counts = corpus.counts.fetch(corpus.readers, documents)
        rows = map(slice, counts.indptr[:-1], counts.indptr[1:])
        commonest = (counts.indices[row][rank(counts.data[row], 15)] for row in rows)
        texts = [" ".join(corpus.vocabulary[word] for word in words) for words in commonest]
    edges = corpus.lengths.edges
    runs = itertools.starmap(slice, itertools.pairwise(np.searchsorted(documents, edges)))
    parts = [
        Deferred(_sparse_texts, documents[run] - first, texts[run], len(piece))
        for first, piece, run in zip(edges, corpus.lengths, runs, strict=False)
    ]
    return Pieces(parts, edges)


def _sparse_texts(places: np.ndarray, texts: list[str], size: int) -> np.ndarray:
    filled = np.full(size, "", object)
    filled[places] = texts
    return filled
