"""Rows that lie in pieces, so that no process has to hold them all."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from franchise.pipeline.shards import even_cuts
from franchise.pipeline.staging import Deferred, Readers, Scratch

CELLS = 1 << 21  # about the most numbers in a piece that is cut to size

# An array, a sparse matrix or a list, with an entry for each row; or a plain tuple of those.
Rows = Any
Piece = tuple[Deferred, int]  # and its number of rows


def _same(rows: Rows) -> Rows:
    return rows


@dataclass(frozen=True)
class Pieces:
    parts: Sequence[Deferred]
    edges: np.ndarray  # (part + 1,): the number of each one's first row, and then the end
    finish: Callable[[Rows], Rows] = _same  # of any rows that are taken

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "Pieces":
        parts, sizes = zip(*(piece for piece in pieces if piece[1]), strict=True)
        return cls(parts, np.cumsum([0, *sizes]))

    @classmethod
    def held(cls, rows: Rows) -> "Pieces":
        return cls.of([put(Scratch(), rows)])

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __iter__(self) -> Iterator["Pieces"]:
        return map(self.only, itertools.starmap(slice, itertools.pairwise(self.edges)))

    def then(self, function: Callable[[Rows], Rows]) -> "Pieces":
        """The same rows, changed one by one as they are taken."""
        return replace(self, finish=partial(_compose, self.finish, function))

    def only(self, run: slice) -> "Pieces":
        """A run of the rows, which is small to send: it names no other parts."""
        start, stop, _ = run.indices(len(self))
        first, end = bisect_right(self.edges, start) - 1, bisect_left(self.edges, stop)
        parts, edges = list(self.parts[first:end]), self.edges[first : end + 1]
        for i, part in enumerate(parts):
            if edges[i] < start or edges[i + 1] > stop:
                inner = slice(max(start - edges[i], 0), stop - edges[i])
                parts[i] = part.then(pick, inner)
        return Pieces(parts, edges.clip(start, stop) - start, self.finish)

    def in_runs(self, size: int) -> list["Pieces"]:
        return [self.only(slice(first, first + size)) for first in range(0, len(self), size)]

    def get(self) -> Rows:
        return join([self.finish(part.get()) for part in self.parts])

    def take(self, rows: np.ndarray) -> Rows:
        """In any order. One part is open at a time, and only if it has some of them."""
        order = np.argsort(rows, kind="stable")
        found = join([self.finish(_pick_from(*wanted)) for wanted in self._find(rows[order])])
        return pick(found, np.argsort(order))

    def fetch(self, readers: Readers, rows: np.ndarray) -> Rows:
        """As `take` for a few sorted rows, which workers pick out."""
        return self.finish(join(list(readers.apply(_pick_from, self._find(rows)))))

    def _find(self, rows: np.ndarray) -> Iterator[tuple[Deferred, np.ndarray]]:
        split = np.split(rows, np.searchsorted(rows, self.edges[1:-1]))
        for part, first, own in zip(self.parts, self.edges, split, strict=False):
            if len(own):
                yield part, own - first


def put(scratch: Scratch, rows: Rows) -> Piece:
    return scratch.put(rows), size_of(rows)


def put_in_runs(scratch: Scratch, rows: Rows, size: int) -> list[Piece]:
    if size_of(rows) <= size:
        return [put(scratch, rows)]
    return [put(scratch, pick(rows, slice(i, i + size))) for i in range(0, size_of(rows), size)]


def rows_in_piece(width: float) -> int:
    """Of so many numbers each."""
    return int(np.clip(CELLS // max(width, 1), 1, CELLS // 8))


def reorder(readers: Readers, pieces: Pieces, order: Pieces) -> Pieces:
    """Row i becomes the row `order[i]`, in pieces like those of `order`.

    A shuffle in which every worker passes over the pieces once, and keeps its own rows.
    """
    cuts = even_cuts(len(order.parts), readers.size)
    calls = [(order.only(slice(*order.edges[[cut.start, cut.stop]])),) for cut in cuts]
    return Pieces.of(itertools.chain(*readers.map(partial(_gather, pieces), calls)))


def _gather(pieces: Pieces, scratch: Scratch, order: Pieces) -> list[Piece]:
    rows = pieces.take(order.get())
    return [put(scratch, pick(rows, slice(*run))) for run in itertools.pairwise(order.edges)]


def size_of(rows: Rows) -> int:
    if isinstance(rows, tuple):
        return size_of(rows[0])
    return len(rows) if isinstance(rows, list) else rows.shape[0]


def pick(rows: Rows, which: slice | np.ndarray) -> Rows:
    if isinstance(rows, tuple):
        return tuple(pick(one, which) for one in rows)
    if isinstance(rows, list) and not isinstance(which, slice):
        return [rows[i] for i in which]
    return rows[which]


def join(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tuple):
        return tuple(map(join, zip(*parts, strict=True)))
    if isinstance(parts[0], list):
        return list(itertools.chain(*parts))
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def _pick_from(part: Deferred, which: slice | np.ndarray) -> Rows:
    return pick(part.get(), which)


def _compose(first: Callable[[Rows], Rows], second: Callable[[Rows], Rows], rows: Rows) -> Rows:
    return second(first(rows))
