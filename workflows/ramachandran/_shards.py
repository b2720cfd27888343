"""From partitions of rows to shards of tiles, in tasks: only counts come back to the driver.

Each partition is sorted by residue type, and then each type is tiled. So the shards depend on the
rows and their order, and not on how those were divided among files. Each group's residue types
are types of their own, numbered `group · residues + residue`.
"""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from franchise._formats.checksums import checksum
from franchise._formats.structures import selecting
from franchise._formats.tables.partitions import files_of, partition
from franchise.models.ramachandran.model import Census, Shard
from franchise.models.ramachandran.tiles import Residues, cut_tiles, tile_sizes
from franchise.pipeline.errors import InputError
from franchise.pipeline.shards import add, balance
from franchise.pipeline.staging import Deferred, Readers, Scratch
from franchise.ramachandran._blocks import Noted, note_rows, sum_blocks
from franchise.ramachandran._groups import read_groups
from franchise.ramachandran._names import NEIGHBORS, RESIDUES
from franchise.ramachandran._read import Tally, read_rows, report
from franchise.ramachandran._sources import list_input, open_partition

PROBES = 500  # training rows on which the chains' predictions are compared
MOST_GROUPS = 64


class Sorted(NamedTuple):
    readers: Readers
    census: Census
    pieces: dict[int, list[Deferred]]  # each residue type's rows, in order
    groups: list[str]  # one, with no name, if there are none
    by_group: np.ndarray  # (group, residue, left, right)
    blocks: dict[str, Any]  # what `compare` needs, with --group or --from


class Found(NamedTuple):
    """In one partition, by group. Those of several add."""

    census: dict[str, Census]
    pieces: dict[tuple[str, int], list[Deferred]]
    noted: list[Noted]


def sort_rows(data: Any, options: dict[str, Any], readers: Readers) -> Sorted:
    sources, filters = list_input(data), selecting.prepare_filters(options)
    unused = filters.keys() - {"all_models"}
    if unused and not any(map(selecting.is_structure, sources)):
        raise InputError(f"option '{min(unused)}' filters structures, but the input is a table")
    readers = readers.for_files(paths := files_of(sources))
    partitions = partition(readers.spell(paths)) if paths else [sources]
    how = options["neighbors"], options["ss"], options["group"], has_levels(options)
    calls = [(sources, filters, *how) for sources in partitions]
    account, tallies, found = functools.reduce(add, readers.map(_sort, calls))
    selecting.report(account, need_rows=not tallies)
    report(tallies, options["ss"], need_rows=True)
    _check_groups(groups := sorted(found.census), options["group"])
    pieces = {groups.index(g) * len(RESIDUES) + c: one for (g, c), one in found.pieces.items()}
    return Sorted(
        readers,
        functools.reduce(add, found.census.values()),
        dict(sorted(pieces.items())),
        groups,
        np.array([found.census[group].triplets for group in groups]),
        sum_blocks(found.noted, groups, readers) if found.noted else {},
    )


def has_levels(options: dict[str, Any]) -> bool:
    return options["group"] is not None or options["from_"] is not None


def _check_groups(groups: Collection[str], column: str | None) -> None:
    if len(groups) > MOST_GROUPS:
        raise InputError(f"the column {column!r} names more than {MOST_GROUPS} groups")


def survey(rows: Sorted) -> tuple[str, Residues]:
    """The checksum of the rows, and some of them on which to compare chains."""
    every = -(-int(rows.census.triplets.sum()) // PROBES)
    calls = [(pieces, every) for pieces in rows.pieces.values()]
    checksums, probes = zip(*rows.readers.map(_survey, calls), strict=True)
    return checksum(checksums), _join(probes)


def cut_shards(rows: Sorted, count: int, whole: bool) -> tuple[list[Deferred], list[list[int]]]:
    """The shards, and the residue types in each. If `whole`, each type is one tile."""
    size, layout = lay_out(rows.by_group.sum((2, 3)).ravel().astype(int), count, whole)
    calls = [
        (pieces, size, [shard[c] for shard in layout if c in shard])
        for c, pieces in rows.pieces.items()
    ]
    by_type = dict(zip(rows.pieces, map(iter, rows.readers.map(_tile, calls)), strict=True))
    shards = [Deferred(_open, {c: next(by_type[c]) for c in shard}) for shard in layout]
    return shards, list(map(list, layout))


def lay_out(
    sizes: np.ndarray, count: int, whole: bool = False
) -> tuple[int, list[dict[int, slice]]]:
    """The most rows in a tile, and each shard's run of each type's tiles.

    Larger data gets more tiles, which shorten menus, and larger ones, which share them.
    """
    size = max(min(int(sizes.sum() ** 0.5), int(sizes.sum()) // count), 1)
    size = int(sizes.max()) if whole else size
    tiles = [
        (int(c), number, rows)
        for c in np.flatnonzero(sizes)
        for number, rows in enumerate(tile_sizes(int(sizes[c]), size))
    ]
    layout: list[dict[int, slice]] = []
    for run in balance([rows for _, _, rows in tiles], count):
        firsts = {c: number for c, number, _ in reversed(tiles[run])}
        layout.append({c: slice(firsts[c], number + 1) for c, number, _ in tiles[run]})
    return size, layout


def _sort(
    scratch: Scratch,
    sources: Any,
    filters: dict[str, Any],
    neighbors: str,
    ss: str | None,
    column: str | None,
    blocks: bool,
) -> tuple[selecting.Account, list[Tally], Found]:
    (tables, account), found = open_partition(sources, filters), Found({}, {}, [])
    if not tables:
        return account, [], found
    angles = read_rows(tables, neighbors, ss, more=[] if column is None else [column])
    rows, groups = angles.usable_rows(), read_groups(angles, column)
    _check_groups(groups.categories, column)
    for number, group in enumerate(groups.categories):
        own = rows if column is None else rows.take(np.flatnonzero(groups.codes == number))
        found.census[group] = Census.of(own, len(RESIDUES), len(NEIGHBORS))
        for c in np.unique(own.residue):
            found.pieces[group, int(c)] = [scratch.put(own.take(np.flatnonzero(own.residue == c)))]
    if blocks and len(groups):
        found.noted.append(note_rows(scratch, angles, groups))
    return account, [angles.tally], found


def _survey(_: Scratch, pieces: Sequence[Deferred], every: int) -> tuple[str, Residues]:
    rows = _join([piece.get() for piece in pieces])
    return checksum(rows), rows.take(np.arange(0, len(rows.residue), every))


def _tile(
    scratch: Scratch, pieces: Sequence[Deferred], size: int, runs: Sequence[slice]
) -> list[Deferred]:
    tiles = cut_tiles(_join([piece.get() for piece in pieces]), size)
    return [scratch.put(tiles.take(run)) for run in runs]


def _open(runs: dict[int, Deferred]) -> Shard:
    return {residue: tiles.get() for residue, tiles in runs.items()}


def _join(pieces: Sequence[Residues]) -> Residues:
    return Residues(*map(np.concatenate, zip(*pieces, strict=True)))
