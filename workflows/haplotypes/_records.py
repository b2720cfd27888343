"""One record of the output: an input's, put in phase, or one that is imputed."""

import re
from collections import Counter
from typing import Any

import numpy as np

from franchise.haplotypes._cells import COLON, COMMA, MISSING_NUMBER, count_called, write_cells
from franchise.models.haplotypes.calls import ABSENT

# Fields that describe the input's phase, which the new one replaces.
OLD_PHASE = {
    b"PS",
    b"PSL",
    b"PSO",
    b"PSQ",
    b"PQ",
    b"PGT",
    b"PID",
    b"HP",
    b"HQ",
    b"HDS",
    b"AP1",
    b"AP2",
}
# Fields of INFO that are made from the calls, and are not counted again when some are filled in.
STALE = {b"MAF", b"MAC", b"F_MISSING", b"AC_Hom", b"AC_Het", b"AC_Hemi", b"HWE", b"ExcHet"}
DECLARED = {
    "FORMAT=<ID=PHC": '1,Type=Float,Description="Chance that the phase is right, against the '
    'previous called heterozygote"',
    "FORMAT=<ID=FILLED": '1,Type=Integer,Description="Alleles of the call that were filled in"',
}
IMPUTED = {
    "FORMAT=<ID=DS": 'A,Type=Float,Description="Expected number of ALT alleles"',
    "INFO=<ID=DR2": 'A,Type=Float,Description="Expected squared correlation of DS with the truth"',
    "INFO=<ID=IMP": '0,Type=Flag,Description="The marker is imputed"',
}

Changes = Counter[str]  # the records that had each thing done to them


def declare(header: list[bytes], imputed: bool) -> list[bytes]:
    new = DECLARED | IMPUTED if imputed else DECLARED
    old = [line for line in header[:-1] if line[2:].split(b",")[0].decode() not in new]
    return [*old, *(f"##{k},Number={v}>\n".encode() for k, v in new.items()), header[-1]]


def phased_record(
    line: bytes, haplotypes: np.ndarray, confidence: np.ndarray, dosages: bool, changes: Changes
) -> bytes:
    """`haplotypes` is (ALT allele, sample, 2), and `confidence` is (ALT allele, sample)."""
    *fixed, format_, text = line.rstrip(b"\n").split(b"\t", 9)
    cells, fields, carried = np.frombuffer(text, np.uint8), format_.split(b":"), haplotypes == 1
    pairs = np.where(carried.any(0), carried.argmax(0) + 1, np.minimum(haplotypes[0], 0))
    called, alts = count_called(cells, fields.index(b"GT"), len(pairs))
    sure = np.where(pairs[:, 0] == pairs[:, 1], np.nan, np.fmin.reduce(confidence))
    added = {b"PHC": np.where(np.isnan(sure), MISSING_NUMBER, np.rint(1000 * sure))[None]}
    if (filled := (pairs != ABSENT).sum(1) - called).any():
        added[b"FILLED"] = 1000 * filled[None]
        fixed[7] = _recount(fixed[7], pairs, len(carried), alts / max(called.sum(), 1), changes)
    if dosages:
        added[b"DS"] = 1000 * carried.sum(2)
    dropped = OLD_PHASE | added.keys()
    changes.update(f"dropped {f.decode()}" for f in fields if f in dropped and f != b"PHC")
    kept = np.array([field != b"GT" and field not in dropped for field in fields])
    format_ = b":".join([b"GT", *(f for f, keep in zip(fields, kept, strict=True) if keep), *added])
    return b"\t".join([*fixed, format_]) + _cells(cells, kept, pairs, list(added.values()))


def passed_record(line: bytes, changes: Changes) -> bytes:
    """A phase that it was given is not that of the records around it."""
    *fixed, text = line.split(b"\t", 9)
    if len(fixed) < 9 or not fixed[8].startswith(b"GT") or b"|" not in text:
        return line
    cells, found = re.subn(rb"(?<![^\t])[\d.]+[\d./]*\|[\d./|]+", _without_phase, text)
    changes.update(["wrote / for | in calls that were not phased"] * bool(found))
    return b"\t".join([*fixed, cells])


def _without_phase(call: re.Match[bytes]) -> bytes:
    return call[0].replace(b"|", b"/")


def imputed_record(fixed: tuple, quality: float, percent: np.ndarray) -> bytes:
    """`fixed` is the first five columns, and `percent` the (sample, 2) chances of ALT."""
    start = "\t".join(map(str, fixed)) + f"\t.\tPASS\tDR2={quality:.2f};IMP\tGT:DS"
    pairs, nothing = np.where(percent < 0, ABSENT, percent > 50), np.frombuffer(b"", np.uint8)
    dosage = 10 * np.maximum(percent, 0).sum(1, dtype=np.int32)
    return start.encode() + _cells(nothing, np.zeros(0, bool), pairs, [dosage[None]])


def _cells(old: np.ndarray, kept: np.ndarray, pairs: np.ndarray, added: list[np.ndarray]) -> bytes:
    marks = np.array([COMMA if i else COLON for rows in added for i in range(len(rows))], np.uint8)
    numbers = np.ascontiguousarray(np.vstack(added).T, np.int32)
    return (
        write_cells(old, kept, np.ascontiguousarray(pairs, np.int8), numbers, marks).tobytes()
        + b"\n"
    )


def _recount(info: bytes, pairs: np.ndarray, alts: int, before: float, changes: Changes) -> bytes:
    """AF may be another population's, so it changes only if it was that of the calls `before`."""
    counts = np.bincount(pairs[pairs >= 0], minlength=alts + 1)
    new: dict[bytes, Any] = {b"AC": counts[1:], b"AN": [counts.sum()], b"NS": [len(pairs)]}
    items = []
    for item in info.split(b";"):
        key, _, value = item.partition(b"=")
        numbers = value.split(b",") if re.fullmatch(rb"(\d*\.?\d+([eE]-\d+)?(,|$))+", value) else []
        if key == b"AF" and np.isclose(sum(map(float, filter(None, numbers))), before, 0.01, 5e-4):
            new[key] = (counts[1:] / counts.sum()).round(6)
        now = b"%s=%s" % (key, ",".join(map(str, new[key])).encode()) if key in new else item
        if key in STALE or now != item:
            changes[f"{'dropped' if key in STALE else 'counted again'} {key.decode()}"] += 1
        items += [now] * (key not in STALE)
    return b";".join(items) or b"."
