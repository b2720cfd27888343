"""From the phase of each stretch to whole chromosomes."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from franchise.haplotypes._cohort import Cohort
from franchise.haplotypes._windows import Stretch, runs
from franchise.models.haplotypes.calls import ABSENT, heterozygous
from franchise.pipeline.pieces import Piece, Pieces, put_in_runs, rows_in_piece
from franchise.pipeline.staging import Scratch


class Phased(NamedTuple):
    """A stretch. Each array is (sample, marker)."""

    haplotypes: np.ndarray  # and 2, with ABSENT for a haploid call's second
    confidence: np.ndarray
    anchor: np.ndarray  # whether the phase after it is counted against it


class Core(NamedTuple):
    """The markers that a stretch answers for. An *end* is 2 · marker + first allele, or -1."""

    pieces: list[Piece]  # of haplotypes and confidence, with markers first
    entry: np.ndarray  # (sample,): the end that is the last anchor before them
    exit: np.ndarray  # and the last before their end
    first: np.ndarray  # (sample,): the first of them that is a called heterozygote, or -1


def cut_core(
    scratch: Scratch, stretch: Stretch, cohort: Cohort, called: np.ndarray, phased: Phased
) -> Core:
    """`called` is the stretch's own alleles."""
    (haplotypes, confidence, anchor), inner = phased, stretch.window.inner
    haplotypes[called == ABSENT] = ABSENT

    def last_anchor(stop: int) -> np.ndarray:
        before = anchor[:, : max(stop, 1)] & (stop > 0)
        marker = before.shape[1] - 1 - before[:, ::-1].argmax(1)
        end = 2 * (marker + stretch.window.span.start) + haplotypes[range(len(marker)), marker, 0]
        return np.where(before.any(1), end, -1)

    ends, mixed = (
        (last_anchor(inner.start), last_anchor(inner.stop)),
        heterozygous(called[:, inner]),
    )
    first = np.where(mixed.any(1), mixed.argmax(1) + stretch.window.core.start, -1)
    for markers in runs(cohort.position):
        if markers.stop - markers.start > 1:
            order = markers.start + np.argsort(-cohort.alts[markers], kind="stable")
            _keep_apart(haplotypes, confidence, called, order)
    rows = tuple(np.ascontiguousarray(a[:, inner].swapaxes(0, 1)) for a in (haplotypes, confidence))
    return Core(put_in_runs(scratch, rows, rows_in_piece(2 * len(called))), *ends, first)


def _keep_apart(
    haplotypes: np.ndarray, confidence: np.ndarray, called: np.ndarray, markers: np.ndarray
) -> None:
    """Markers at one position cannot both be ALT on one chromosome, unless they were called so.

    The commonest allele keeps its place, and alleles that were filled in give way.
    """
    alts = (called[:, markers] == 1).sum(2)
    fixed = (alts == 2) | (called[:, markers, 1] == ABSENT)
    taken = ((called[:, markers] == 1) & fixed[..., None]).any(1)
    movable = (alts == 1) & ~fixed
    for marker, own in zip(markers, movable.T, strict=True):
        pair = haplotypes[:, marker]
        turned = own & ((pair == 1) & taken).any(1) & ((pair == 0) & ~taken).any(1)
        pair[turned], confidence[turned, marker] = pair[turned, ::-1], 0.5
        taken |= (pair == 1) & (own & (pair.sum(1) == 1))[:, None]
    for marker, known in zip(markers, alts.T, strict=True):
        pair = haplotypes[:, marker]
        filled = (pair == 1) & ((pair == 1).sum(1) > known)[:, None]
        clash = filled & taken
        clash[clash.all(1) & (known == 1), 0] = False
        pair[clash], taken = 0, taken | filled
        confidence[clash.any(1), marker] = np.where(pair[clash.any(1)].sum(1) == 1, 0.5, np.nan)


def stitch(stretches: Sequence[Stretch], cores: Iterable[Core]) -> Pieces:
    """Turn each stretch to agree with the one before, at their last anchor in common."""
    pieces, last = list[Piece](), np.array(-1)
    for stretch, core in zip(stretches, cores, strict=True):
        last = np.full_like(core.entry, -1) if stretch.first else last
        shared = (last >= 0) & (core.entry // 2 == last // 2)
        turned, at = shared & (core.entry != last), stretch.window.core.start
        unsure = np.where((last >= 0) & ~shared, core.first, -1)
        for part, size in core.pieces:
            pieces.append((part if stretch.first else part.then(_turn, turned, unsure - at), size))
            at += size
        last = np.where(core.exit >= 0, core.exit ^ turned, last)
    return Pieces.of(pieces)


def _turn(rows: tuple[np.ndarray, np.ndarray], turned: np.ndarray, unsure: np.ndarray) -> tuple:
    """`unsure` is each sample's marker whose phase against the earlier ones is a guess."""
    haplotypes, confidence = rows
    swap = (turned & (haplotypes[..., 1] != ABSENT))[..., None]
    guessed = np.arange(len(haplotypes))[:, None] == unsure
    return np.where(swap, haplotypes[..., ::-1], haplotypes), np.where(guessed, 0.5, confidence)


def haplotypes_of(phase: Pieces, samples: slice = slice(None)) -> Pieces:
    return phase.then(partial(_pick, 0, samples))


def confidence_of(phase: Pieces, samples: slice = slice(None)) -> Pieces:
    return phase.then(partial(_pick, 1, samples))


def _pick(which: int, samples: slice, rows: tuple) -> np.ndarray:
    return rows[which][:, samples]
