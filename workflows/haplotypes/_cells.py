"""Rewriting the samples' cells of a VCF record, as bytes, so that what is kept stays as it was."""

import numpy as np

from franchise.models.jit import inline, kernel

TAB, COLON, COMMA, DOT, BAR, ZERO = b"\t:,.|0"
MISSING_NUMBER = -1


@kernel
def count_called(cells: np.ndarray, field: int, samples: int) -> tuple[np.ndarray, int]:
    """How many alleles each sample has called in GT, which is this field; and the ALTs of all."""
    called, alts, sample, at, fresh = np.zeros(samples, np.int32), 0, 0, 0, True
    for byte in cells:
        digit = ZERO <= byte <= ZERO + 9
        if byte == TAB:
            sample, at = sample + 1, 0
        elif digit and fresh and at == field and sample < samples:
            called[sample], alts = called[sample] + 1, alts + (byte != ZERO)
        at, fresh = at + (byte == COLON), not digit
    return called, alts


@kernel
def write_cells(
    cells: np.ndarray, kept: np.ndarray, pairs: np.ndarray, numbers: np.ndarray, marks: np.ndarray
) -> np.ndarray:
    """Each sample's phased alleles, its old fields that are `kept`, and then its new numbers.

    Those are (sample, number) thousandths, and `marks` is the byte that goes before each.
    """
    out = np.empty(len(cells) + len(pairs) * (8 + 2 * len(kept) + 8 * len(marks)), np.uint8)
    at = end = 0
    for sample in range(len(pairs)):
        end = _whole(out, _put(out, end, TAB), pairs[sample, 0])
        if pairs[sample, 1] >= 0:
            end = _whole(out, _put(out, end, BAR), pairs[sample, 1])
        more = at < len(cells)
        for keep in kept:
            end = _put(out, end, COLON) if keep else end
            end = _put(out, end, DOT) if keep and not more else end
            while more and at < len(cells) and cells[at] != COLON and cells[at] != TAB:
                end, at = _put(out, end, cells[at]) if keep else end, at + 1
            more = more and at < len(cells) and cells[at] == COLON
            at += more
        while at < len(cells) and cells[at] != TAB:
            at += 1
        at += 1
        for i, mark in enumerate(marks):
            end = _decimal(out, _put(out, end, mark), numbers[sample, i])
    return out[:end]


@inline
def _put(out: np.ndarray, end: int, byte: int) -> int:
    out[end] = byte
    return end + 1


@inline
def _whole(out: np.ndarray, end: int, number: int) -> int:
    """Up to 999."""
    if number > 9:
        end = _put(out, end, ZERO + number // 100) if number > 99 else end
        end = _put(out, end, ZERO + number // 10 % 10)
    return _put(out, end, ZERO + number % 10)


@inline
def _decimal(out: np.ndarray, end: int, thousandths: int) -> int:
    if thousandths == MISSING_NUMBER:
        return _put(out, end, DOT)
    end, rest = _whole(out, end, thousandths // 1000), thousandths % 1000
    end = _put(out, end, DOT) if rest else end
    while rest:
        end, rest = _put(out, end, ZERO + rest // 100), rest % 100 * 10
    return end
