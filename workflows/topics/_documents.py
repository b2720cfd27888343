"""Each training document's proportions, which stay with the workers, and what they add up to."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from franchise._formats.corpus.divided import DividedCorpus
from franchise.pipeline.pieces import Piece, Pieces, put_in_runs, rows_in_piece
from franchise.pipeline.staging import Deferred, Scratch
from franchise.topics._evaluate import rank

EXAMPLES = 5  # documents of each topic whose excerpts are stored


class Documents(NamedTuple):
    proportions: Pieces  # (document, topic)
    excerpts: Pieces  # of each topic's best documents, and otherwise empty
    by_group: np.ndarray  # (group, topic): sums of proportions


class _Best(NamedTuple):
    """Each topic's best documents so far."""

    documents: np.ndarray  # (example, topic)
    shares: np.ndarray

    def join(self, later: "_Best") -> "_Best":
        documents, shares = map(np.vstack, zip(self, later, strict=True))
        kept = np.argsort(-shares, 0, kind="stable")[:EXAMPLES]
        return _Best(np.take_along_axis(documents, kept, 0), np.take_along_axis(shares, kept, 0))


def describe_documents(
    corpus: DividedCorpus, seated: Pieces, slots: np.ndarray, mass: np.ndarray, groups: np.ndarray
) -> Documents:
    """`seated` has (document, slot) counts, and `groups` each document's number, if it has one."""
    calls = (
        (first, rows, corpus.lengths.only(run), groups[run])
        for first, rows in zip(seated.edges, seated, strict=False)
        if (run := slice(first, first + len(rows)))
    )
    best, pieces = _Best(*np.zeros((2, 0, len(slots)), int)), list[Piece]()
    by_group = np.zeros((groups.max(initial=-1) + 1, len(slots)))
    for own, examples, sums in corpus.readers.map(partial(_survey, slots, mass), calls):
        best, pieces = best.join(examples), pieces + own
        for numbers, total in sums:
            by_group[numbers] += total
    proportions = Pieces.of(pieces).then(partial(_proportions, mass))
    return Documents(proportions, _excerpts(corpus, np.unique(best.documents)), by_group)


def _survey(
    slots: np.ndarray,
    mass: np.ndarray,
    scratch: Scratch,
    first: int,
    seated: Pieces,
    lengths: Pieces,
    groups: np.ndarray,
) -> tuple[list[Piece], _Best, list[tuple[np.ndarray, np.ndarray]]]:
    """A shard's pieces, its best documents, and some groups with their sums."""
    counts, size = seated.get()[:, slots], rows_in_piece(len(slots))
    rows, best, sums = (counts, lengths.get()), _Best(*np.zeros((2, 0, len(slots)), int)), []
    for start in range(0, counts.shape[0], size):
        run = slice(start, start + size)
        shares = _proportions(mass, (counts[run], rows[1][run]))
        places = np.column_stack([rank(column, EXAMPLES) for column in shares.T])
        best = best.join(_Best(first + start + places, np.take_along_axis(shares, places, 0)))
        if len(groups):
            numbers, own = np.unique(groups[run], return_inverse=True)
            sums.append(
                (numbers, sparse.csr_array((np.ones(len(own)), (own, range(len(own))))) @ shares)
            )
    return put_in_runs(scratch, rows, size), best, sums


def _proportions(mass: np.ndarray, rows: tuple[sparse.csr_array, np.ndarray]) -> np.ndarray:
    proportions, lengths = rows[0].toarray(), rows[1]
    proportions *= (lengths / np.maximum(proportions.sum(1), 1))[:, None]
    proportions += mass
    proportions /= proportions.sum(1, keepdims=True, dtype=float)
    return proportions


def _excerpts(corpus: DividedCorpus, documents: np.ndarray) -> Pieces:
    if corpus.excerpts is not None:
        texts = corpus.excerpts.fetch(corpus.readers, documents)
    else:
        counts = corpus.counts.fetch(corpus.readers, documents)
        rows = map(slice, counts.indptr[:-1], counts.indptr[1:])
        commonest = (counts.indices[row][rank(counts.data[row], 15)] for row in rows)
        texts = [" ".join(corpus.vocabulary[word] for word in words) for words in commonest]
    parts = [
        Deferred(_sparse_texts, documents - first, texts, len(piece))
        for first, piece in zip(corpus.lengths.edges, corpus.lengths, strict=False)
    ]
    return Pieces(parts, corpus.lengths.edges)


def _sparse_texts(places: np.ndarray, texts: list[str], size: int) -> np.ndarray:
    filled, inside = np.full(size, "", object), (places >= 0) & (places < size)
    filled[places[inside]] = np.array(texts, object)[inside]
    return filled
