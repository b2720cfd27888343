"""Sums over blocks of rows that are nearly independent of each other, for `compare`.

A *series* is one structure's rows in one group. A group with several has whole ones in each block.
Otherwise each is cut into runs of frames, or into runs of rows if it has one frame.
"""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise.models.ramachandran.basins import BASINS, locate
from franchise.pipeline.shards import add
from franchise.pipeline.staging import Deferred, Readers, Scratch
from franchise.ramachandran._names import RESIDUES
from franchise.ramachandran._read import Angles

FEWEST_STRUCTURES = 4  # for whole ones to be the blocks
MOST_BLOCKS, RUNS = 16, 8  # in a group: of whole structures, and of frames
MOST_POSITIONS = 5_000
UNIT = 100  # angles are added as whole hundredths of a degree, which add alike in any order


class Noted(NamedTuple):
    """One partition's usable rows."""

    series: pd.DataFrame  # group, structure, rows, first and last frame, chains
    positions: list[tuple[str, str]]  # chain, and number with insertion code
    rows: Deferred  # of each: series, frame, position, residue type and angles


def note_rows(scratch: Scratch, angles: Angles, groups: pd.Categorical) -> Noted:
    """`groups` has the label of each usable row."""
    table, rows = angles.table, angles.usable_rows()

    def text(column: str) -> Any:
        return table.labels(column)[angles.usable] if column in table else ""

    counter = next((c for c in ("model", "frame") if c in table and table.looks_numeric(c)), None)
    frame = np.nan_to_num(table.numbers(counter)[angles.usable]) if counter else 0.0
    labels = {name: text(name) for name in ("structure", "chain", "resnum", "icode")}
    every = pd.DataFrame({"group": groups, "frame": frame, **labels})
    series, places = (
        every.groupby(keys, sort=False, observed=True)
        for keys in (["group", "structure"], ["chain", "resnum", "icode"])
    )
    summary = series["frame"].agg(rows="size", first="min", last="max")
    summary["chains"] = series["chain"].unique().map(frozenset)
    positions = [(chain, number + code) for chain, number, code in places.size().index]
    columns = series.ngroup(), every["frame"], places.ngroup(), rows.residue, rows.angles
    summary = summary.reset_index().astype({"group": str, "structure": str})
    return Noted(summary, positions, scratch.put(tuple(map(np.asarray, columns))))


def sum_blocks(noted: Sequence[Noted], groups: list[str], readers: Readers) -> dict[str, Any]:
    """The variables of `constant_data` that hold the sums."""
    pieces = pd.concat([one.series for one in noted], keys=range(len(noted)))
    by_series = pieces.groupby(keys := ["group", "structure"], sort=False)
    pieces["before"] = by_series["rows"].cumsum() - pieces["rows"]
    series = by_series.agg({"rows": "sum", "first": "min", "last": "max"}).reset_index()
    block_group = _deal(series, groups)
    plans = pieces[[*keys, "before"]].join(series.set_index(keys), on=keys).drop(columns=keys)

    chained = any(len(frozenset().union(*chains)) > 1 for _, chains in by_series["chains"])
    names = [[_name(*place, chained) for place in one.positions] for one in noted]
    positions = sorted({name for some in names for name in some} - {""}, key=_natural)
    index = pd.Index(positions := positions if len(positions) <= MOST_POSITIONS else [])
    calls = [
        (one.rows, plans.loc[i], index.get_indexer(pd.Index(own)), len(block_group), len(index))
        for i, (one, own) in enumerate(zip(noted, names, strict=True))
    ]
    by_type, by_position, types = functools.reduce(add, readers.map(_sum, calls))
    scale = np.array([1, UNIT, UNIT])
    found = {"block_group": block_group, "block_sum": by_type / scale, "basin": BASINS}
    if positions:
        found |= {"position": positions, "position_sum": by_position / scale}
        found["position_count"] = types
    return found


def _deal(series: pd.DataFrame, groups: list[str]) -> np.ndarray:
    """Give each series its first `block` and its number of `runs`. Return each block's group."""
    block_group: list[int] = []
    series[["block", "runs"]] = 0
    for number, group in enumerate(groups):
        size = int((own := series["group"] == group).sum())
        runs = 1 if size >= FEWEST_STRUCTURES else -(-RUNS // size)
        blocks = min(size * runs, MOST_BLOCKS)
        series.loc[own, "block"] = len(block_group) + np.arange(size) * blocks // size
        series.loc[own, "runs"] = runs
        block_group += [number] * blocks
    return np.array(block_group)


def _sum(
    _: Scratch, rows: Deferred, plan: pd.DataFrame, places: np.ndarray, blocks: int, positions: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    series, frame, position, residue, angles = rows.get()
    before, size, first, last, block, runs = (
        plan[name].to_numpy()[series]
        for name in ("before", "rows", "first", "last", "block", "runs")
    )
    order = before + pd.Series(series).groupby(series).cumcount().to_numpy()
    along = np.where(last > first, (frame - first) / np.maximum(last - first, 1e-300), order / size)
    block = block + np.minimum(along * runs, runs - 1).astype(int)
    basin, degrees = locate(np.degrees(angles, dtype=float).round(3))
    values = np.column_stack([np.ones(len(basin)), degrees * UNIT]).round().astype(np.int64)

    by_type, by_position = (
        np.zeros((blocks, sites, len(BASINS), 3), np.int64) for sites in (len(RESIDUES), positions)
    )
    np.add.at(by_type, (block, residue, basin), values)
    types, placed = np.zeros((blocks, positions, len(RESIDUES)), np.int32), places[position] >= 0
    where = block[placed], places[position[placed]]
    np.add.at(by_position, (*where, basin[placed]), values[placed])
    np.add.at(types, (*where, residue[placed]), 1)
    return by_type, by_position, types


def _name(chain: str, number: str, chained: bool) -> str:
    """A chain's name counts only if some structure has several."""
    number = number.removesuffix(".0")
    return f"{chain}:{number}" if chained and number else number


def _natural(name: str) -> tuple[str, int, str]:
    chain, _, place = name.rpartition(":")
    number = re.match(r"-?\d+", place)
    return chain, int(number[0]) if number else 0, place
