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
from franchise.models.ramachandran.link import RegionCounts
from franchise.models.ramachandran.model import Census, Shard
from franchise.models.ramachandran.regions import Regions, find_regions
from franchise.models.ramachandran.tiles import NO_REGIONS, Residues, cut_tiles, tile_sizes
from franchise.pipeline.errors import InputError
from franchise.pipeline.shards import add, balance
from franchise.pipeline.staging import Deferred, Readers, Scratch
from franchise.ramachandran._blocks import Noted, note_rows, sum_blocks
from franchise.ramachandran._groups import read_groups
from franchise.ramachandran._links import count_linked, read_history, warn_of_few_links
from franchise.ramachandran._names import NEIGHBORS, RESIDUES
from franchise.ramachandran._read import Tally, read_rows, report
from franchise.ramachandran._sources import list_input, open_partition

PROBES = 500  # training rows on which the chains' predictions are compared
MOST_GROUPS = 64
HISTORIES = 100_000  # among which the regions are found


class Piece(NamedTuple):
    """Rows of one residue type."""

    rows: Residues
    history: np.ndarray  # (row, lag, 2), with no lags unless a link is to be learned

    @classmethod
    def joined(cls, pieces: Sequence["Piece"]) -> "Piece":
        rows, histories = zip(*pieces, strict=True)
        return cls(Residues(*map(np.concatenate, zip(*rows, strict=True))), np.vstack(histories))

    def take(self, rows: np.ndarray | slice) -> "Piece":
        return Piece(self.rows.take(rows), np.ascontiguousarray(self.history[rows]))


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
    linked: int = 0  # rows that have a history


def sort_rows(data: Any, options: dict[str, Any], readers: Readers) -> Sorted:
    sources, filters = list_input(data), selecting.prepare_filters(options)
    unused = filters.keys() - {"all_models"}
    if unused and not any(map(selecting.is_structure, sources)):
        raise InputError(f"option '{min(unused)}' filters structures, but the input is a table")
    readers = readers.for_files(paths := files_of(sources))
    partitions = (
        partition(readers.spell(paths), cut=not learns_link(options)) if paths else [sources]
    )
    how = options["neighbors"], options["ss"], options["group"], has_levels(options)
    calls = [(sources, filters, *how, learns_link(options)) for sources in partitions]
    account, tallies, found = functools.reduce(add, readers.map(_sort, calls))
    selecting.report(account, need_rows=not tallies)
    report(tallies, options["ss"], need_rows=True)
    _check_groups(groups := sorted(found.census), options["group"])
    if learns_link(options):
        if not found.linked:
            raise InputError("no row follows the residue before it in its chain, so none is linked")
        warn_of_few_links(found.linked, sum(tally.usable for tally in tallies))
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


def learns_link(options: dict[str, Any]) -> bool:
    return bool(options["linked"]) and options["from_"] is None


def _check_groups(groups: Collection[str], column: str | None) -> None:
    if len(groups) > MOST_GROUPS:
        raise InputError(f"the column {column!r} names more than {MOST_GROUPS} groups")


def survey(rows: Sorted) -> tuple[str, Piece]:
    """The checksum of the rows, and some of them on which to compare chains."""
    every = -(-int(rows.census.triplets.sum()) // PROBES)
    calls = [(pieces, every) for pieces in rows.pieces.values()]
    checksums, probes = zip(*rows.readers.map(_survey, calls), strict=True)
    return checksum(checksums), Piece.joined(probes)


def regions_of(rows: Sorted) -> Regions:
    size = int(rows.census.triplets.sum())
    calls = [(pieces, -(-size // HISTORIES)) for pieces in rows.pieces.values()]
    return find_regions(np.vstack(list(rows.readers.map(_some_histories, calls))), size)


def cut_shards(
    rows: Sorted, count: int, whole: bool, regions: Regions | None = None
) -> tuple[list[Deferred], list[list[int]], dict[int, RegionCounts]]:
    """The shards, the residue types in each, and the contexts of each type if there are regions.

    If `whole`, each type is one tile.
    """
    size, layout = lay_out(rows.by_group.sum((2, 3)).ravel().astype(int), count, whole)
    calls = [
        (pieces, size, [shard[c] for shard in layout if c in shard], regions)
        for c, pieces in rows.pieces.items()
    ]
    runs, contexts = zip(*rows.readers.map(_tile, calls), strict=True)
    by_type = dict(zip(rows.pieces, map(iter, runs), strict=True))
    shards = [Deferred(_open, {c: next(by_type[c]) for c in shard}) for shard in layout]
    return shards, list(map(list, layout)), dict(zip(rows.pieces, contexts, strict=True))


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
    linked: bool,
) -> tuple[selecting.Account, list[Tally], Found]:
    (tables, account), found = open_partition(sources, filters), Found({}, {}, [])
    if not tables:
        return account, [], found
    angles = read_rows(tables, neighbors, ss, more=[] if column is None else [column])
    groups = read_groups(angles, column)
    history = read_history(angles) if linked else np.empty((len(groups), 0, 2), np.float32)
    rows = Piece(angles.usable_rows(), history)
    found = found._replace(linked=linked and count_linked(history))
    _check_groups(groups.categories, column)
    for number, group in enumerate(groups.categories):
        own = rows if column is None else rows.take(np.flatnonzero(groups.codes == number))
        found.census[group] = Census.of(own.rows, len(RESIDUES), len(NEIGHBORS))
        for c in np.unique(types := own.rows.residue):
            found.pieces[group, int(c)] = [scratch.put(own.take(np.flatnonzero(types == c)))]
    if blocks and len(groups):
        found.noted.append(note_rows(scratch, angles, groups))
    return account, [angles.tally], found


def _survey(_: Scratch, pieces: Sequence[Deferred], every: int) -> tuple[str, Piece]:
    whole = _join(pieces)
    values = whole if whole.history.size else whole.rows
    return checksum(values), whole.take(slice(None, None, every))


def _some_histories(_: Scratch, pieces: Sequence[Deferred], every: int) -> np.ndarray:
    history = _join(pieces).history
    return history[~np.isnan(history[:, 0, 0])][::every].copy()


def _tile(
    scratch: Scratch,
    pieces: Sequence[Deferred],
    size: int,
    runs: Sequence[slice],
    regions: Regions | None,
) -> tuple[list[Deferred], RegionCounts | None]:
    rows, history = _join(pieces)
    region = regions.locate(history) if regions else NO_REGIONS
    tiles = cut_tiles(rows, size, region)
    contexts = RegionCounts.of(rows, region, len(NEIGHBORS)) if regions else None
    return [scratch.put(tiles.take(run)) for run in runs], contexts


def _open(runs: dict[int, Deferred]) -> Shard:
    return {residue: tiles.get() for residue, tiles in runs.items()}


def _join(pieces: Sequence[Deferred]) -> Piece:
    return Piece.joined([piece.get() for piece in pieces])
