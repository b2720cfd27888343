"""From a table of names and degrees to the arrays that the model takes."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from franchise._formats.prose import count
from franchise._formats.tables import Table, read_table
from franchise.models.ramachandran.tiles import Residues
from franchise.pipeline.errors import InputError, first_true, warn
from franchise.pipeline.pools import Pool
from franchise.ramachandran import _names
from franchise.ramachandran._chains import chain_ends
from franchise.ramachandran._names import ABSENT, CIS_PROLINE, EITHER_PROLINE, PROLINE, UNKNOWN
from franchise.ramachandran._sources import as_tables

DSSP_CLASSES = "HGIEBTSPC"
LARGEST_ANGLE = 720  # beyond it are placeholders, such as 999


class Tally(NamedTuple):
    """What became of a table's rows."""

    name: str
    classes: str
    usable: int
    skipped: dict[str, tuple[int, str]]  # by cause: how many, and the first


class Angles(NamedTuple):
    table: Table
    rows: Residues  # one for each of the table's
    usable: np.ndarray  # (row,)
    has_omega: np.ndarray  # (row,)
    tally: Tally

    def usable_rows(self) -> Residues:
        return self.rows.take(np.flatnonzero(self.usable))

    def spread(self, values: np.ndarray, missing: Any) -> np.ndarray:
        """From the usable rows to all."""
        every = np.full(len(self.usable), missing)
        every[self.usable] = values
        return every


def read_angles(
    data: Any, neighbors: str, ss: str | None, need_rows: bool, pool: Pool | None = None
) -> Angles:
    """New rows for a fit to judge. Without a column `ss`, all count as in its classes."""
    angles = read_rows(as_tables(data, pool), neighbors, ss, need_ss=False)
    report([angles.tally], ss, need_rows)
    rows = angles.rows
    rows.residue[(rows.residue == PROLINE) & ~angles.has_omega] = EITHER_PROLINE
    return angles


def read_rows(
    data: Any, neighbors: str, ss: str | None, need_ss: bool = True, more: Sequence[str] = ()
) -> Angles:
    sides = [side for side in ("left", "right") if neighbors in (side, "both")]
    more = [*more, "ss"] if ss and need_ss else more
    table = read_table(data, [*sides, "residue", "phi", "psi", *more])
    residue = _encode(table, "residue", _names.RESIDUE_CODES)
    left, right = (
        _encode(table, side, _names.NEIGHBOR_CODES)
        if side in sides
        else np.full_like(residue, ABSENT)
        for side in ("left", "right")
    )
    angles = np.column_stack([_degrees(table, "phi"), _degrees(table, "psi")])
    _refuse_radians(table, angles, "phi and psi")
    has_omega = residue == CIS_PROLINE
    if "omega" in table:
        omega = _degrees(table, "omega")
        _refuse_radians(table, omega[~np.isin(residue, [PROLINE, CIS_PROLINE]), None], "omega")
        residue[(residue == PROLINE) & (np.abs(omega) < 90)] = CIS_PROLINE
        has_omega |= ~np.isnan(omega)
    rows = Residues(left, residue, right, np.radians(angles, out=angles))
    wanted, unclassed, classes = _in_classes(table, ss)
    usable, skipped = _usable(table, rows, wanted)
    if unclassed.any():
        skipped["no ss"] = int(unclassed.sum()), table.place(int(unclassed.argmax()))
    tally = Tally(table.name, classes, int(usable.sum()), skipped)
    return Angles(table, rows, usable, has_omega, tally)


def report(tallies: Sequence[Tally], ss: str | None, need_rows: bool) -> None:
    """Warn of rows that cannot be used. Those outside the classes `ss` are left out unremarked."""
    causes = []
    for cause in ("no angle", "an unknown residue", "no ss"):
        if found := [tally.skipped[cause] for tally in tallies if cause in tally.skipped]:
            rows = count(sum(rows for rows, _ in found), "row")
            causes.append(f"{rows} with {cause} (first: {found[0][1]})")
    if causes:
        warn(f"skipped {' and '.join(causes)}")
    if need_rows and not any(tally.usable for tally in tallies):
        name = tallies[0].name + " and the rest" * any(t.name != tallies[0].name for t in tallies)
        if not ss or any(tally.skipped.keys() - {"no ss"} for tally in tallies):
            raise InputError(f"{name}: no row has both angles and known residues")
        classes = "".join(sorted({letter for tally in tallies for letter in tally.classes}))
        raise InputError(f"{name}: --ss {ss} leaves no rows; it has {classes or 'no classes'}")


def parse_classes(ss: str) -> str:
    letters = set(re.sub(r"[\s,;]", "", ss).upper().replace("-", "C"))
    if not letters or letters - set(DSSP_CLASSES):
        raise InputError(f"option 'ss' is {ss!r}: it should be letters from {DSSP_CLASSES}")
    return "".join(sorted(letters, key=DSSP_CLASSES.index))


def _encode(table: Table, column: str, codes: dict[str, int]) -> np.ndarray:
    labels = table.labels(column)
    known = [_names.code_of(name, codes) for name in labels.categories]
    return np.array(known, np.uint8)[labels.codes]


def _degrees(table: Table, column: str) -> np.ndarray:
    """From -180 to 180, with NaN for none."""
    values = table.numbers(column)
    size = np.abs(values)
    if (row := first_true(size > LARGEST_ANGLE)) is not None:
        raise InputError(
            f"{table.place(row)}: {column} is {values[row]:g}, which is not an angle in degrees; "
            "leave the cell empty if there is none"
        )
    wrapped = np.where((size > 180) | (values == 180), (values + 180) % 360 - 180, values)
    if (values < 0).any() and (values[size > 180] == 360).all():
        wrapped[values == 360] = np.nan  # how DSSP writes no angle, among angles up to 180
    return wrapped.astype(np.float32)


def _refuse_radians(table: Table, degrees: np.ndarray, columns: str) -> None:
    rows = np.count_nonzero(~np.isnan(degrees).all(1))
    if rows and np.nanmax(np.abs(degrees)) <= 6.3:
        message = f"{table.name}: all values of {columns} are within 2π, so they look like radians"
        if rows >= 3:
            raise InputError(f"{message}; convert them to degrees")
        warn(f"{message}, but were read as degrees")


def _in_classes(table: Table, ss: str | None) -> tuple[np.ndarray, np.ndarray, str]:
    """The rows in these classes, those in none, and all the classes that there are."""
    if not (ss and "ss" in table):
        return np.ones(len(table), bool), np.zeros(len(table), bool), ""
    labels = table.labels("ss")
    names = [name.upper() for name in labels.categories]
    blank_is_coil = any(names) and not {"C", "-", "~", "."} & set(names)  # as DSSP writes it
    coil = "-", "~", ".", *[""] * blank_is_coil
    classes = np.array(["C" if name in coil else name for name in names])
    if (row := first_true(~np.isin(classes, ["", *DSSP_CLASSES])[labels.codes])) is not None:
        raise InputError(f"{table.place(row)}: ss is {labels[row]!r}, which is not a DSSP class")
    return np.isin(classes, list(ss))[labels.codes], (classes == "")[labels.codes], "".join(classes)


def _usable(
    table: Table, rows: Residues, wanted: np.ndarray
) -> tuple[np.ndarray, dict[str, tuple[int, str]]]:
    no_angle = wanted & np.isnan(rows.angles).any(1)
    unknown = wanted & ~no_angle & (np.maximum.reduce(rows[:3]) == UNKNOWN)
    skipped = {}
    if no_angle.any() and (inner := no_angle & ~chain_ends(table, rows)).any():
        skipped["no angle"] = int(inner.sum()), table.place(int(inner.argmax()))
    if unknown.any():
        first = int(unknown.argmax())
        column = next(c for c in ("residue", "left", "right") if getattr(rows, c)[first] == UNKNOWN)
        where = f"{table.labels(column)[first]!r} in {table.place(first)}"
        skipped["an unknown residue"] = int(unknown.sum()), where
    return wanted & ~no_angle & ~unknown, skipped
