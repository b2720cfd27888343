"""Finding the markers of one file in another, which may spell their alleles another way."""

import numpy as np
import pandas as pd

from franchise._formats.prose import count
from franchise.pipeline.errors import warn

IDENTITY = ["chrom", "position", "ref", "alt"]
_OTHER_STRAND = dict(zip("ACGT", "TGCA", strict=True))


def bare_chromosome(name: str) -> str:
    bare = name.lower().removeprefix("chr")
    return "x" if bare == "23" else bare


def match_markers(
    ours: pd.DataFrame, theirs: pd.DataFrame, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """For each of ours, its row in theirs or -1, and whether REF and ALT are swapped there.

    Repeats of a marker pair off in order. A/T and C/G look swapped when they are on the other
    strand, so they match only as they stand.
    """
    left, right = _keys(ours), _keys(theirs)
    row, swapped = np.full(len(left), -1), np.zeros(len(left), bool)
    turned = left[["ref", "alt"]].apply(lambda alleles: alleles.map(_OTHER_STRAND))
    single = turned.notna().all(axis=1) & ~ours["split"].to_numpy()
    unsure = single & (turned["ref"] == left["alt"])
    plain, turned = left[single & ~unsure], left.assign(**turned)[single & ~unsure]
    tries = [
        ("", left, False),
        ("with REF and ALT swapped", _swap(plain), True),
        ("on the other strand", turned, False),
        ("swapped and on the other strand", _swap(turned), True),
    ]
    remarks = []
    for how, keys, swap in tries:
        free = right.drop(row[row >= 0])
        free = free[~theirs["split"].to_numpy()[free.index]] if how else free
        found, there = _pair(keys[row[keys.index] < 0], free)
        row[found], swapped[found] = there, swap
        remarks += [f"matched {count(len(found), 'marker')} {how}"] * bool(how and len(found))
    places = [pd.MultiIndex.from_frame(keys[["chrom", "position"]]) for keys in (left, right)]
    if clashes := np.count_nonzero((row < 0) & places[0].isin(places[1].delete(row[row >= 0]))):
        remarks.append(f"could not match the alleles of {count(clashes, 'marker')}")
    if remarks:
        warn(f"{name}: {'; '.join(remarks)}")
    return row, swapped


def _keys(markers: pd.DataFrame) -> pd.DataFrame:
    keys = markers[IDENTITY].reset_index(drop=True)
    return keys.assign(
        chrom=keys["chrom"].map({c: bare_chromosome(c) for c in keys["chrom"].unique()}),
        ref=keys["ref"].str.upper(),
        alt=keys["alt"].str.upper(),
    ).astype({"chrom": object, "ref": object, "alt": object})


def _swap(keys: pd.DataFrame) -> pd.DataFrame:
    return keys.rename(columns={"ref": "alt", "alt": "ref"})


def _pair(left: pd.DataFrame, right: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    def numbered(keys: pd.DataFrame) -> pd.DataFrame:
        keys = keys.astype({"ref": object, "alt": object})
        return keys.assign(repeat=keys.groupby(IDENTITY).cumcount(), row=keys.index)

    both = numbered(left).merge(numbered(right), on=[*IDENTITY, "repeat"])
    return both["row_x"].to_numpy(int), both["row_y"].to_numpy(int)
