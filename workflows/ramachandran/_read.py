"""From a table of names and degrees to the arrays that the model takes."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np

from franchise._tables import Table, read_table
from franchise._verdict import count
from franchise.models.ramachandran.tiles import Residues
from franchise.pipeline.errors import InputError, InputWarning
from franchise.ramachandran import _names
from franchise.ramachandran._names import ABSENT, CIS_PROLINE, PROLINE, UNKNOWN

DSSP_CLASSES = "HGIEBTSPC"
LARGEST_ANGLE = 720  # beyond it are placeholders, such as 999


class Angles(NamedTuple):
    table: Table
    rows: Residues  # one for each of the table's
    usable: np.ndarray  # (row,)
    has_omega: np.ndarray  # (row,)


def read_angles(data: Any, neighbors: str, ss: str | None = None, need_ss: bool = True) -> Angles:
    """Warn of rows that cannot be used. Those outside the classes `ss` are left out unremarked."""
    sides = [side for side in ("left", "right") if neighbors in (side, "both")]
    table = read_table(data, [*sides, "residue", "phi", "psi", *(["ss"] if ss and need_ss else [])])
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
    wanted = _in_classes(table, ss) if ss and "ss" in table else np.ones(len(table), bool)
    return Angles(table, rows, _usable(table, rows, wanted), has_omega)


def usable_rows(angles: Angles) -> np.ndarray:
    if not angles.usable.any():
        raise InputError(f"{angles.table.name}: no row has both angles and known residues")
    return np.flatnonzero(angles.usable)


def parse_classes(ss: str) -> str:
    letters = set(re.sub(r"[\s,;]", "", ss).upper().replace("-", "C"))
    if not letters or letters - set(DSSP_CLASSES):
        raise InputError(f"option 'ss' is {ss!r}: it should be letters from {DSSP_CLASSES}")
    return "".join(sorted(letters, key=DSSP_CLASSES.index))


def _encode(table: Table, column: str, codes: dict[str, int]) -> np.ndarray:
    labels = table.labels(column)
    return np.array([codes.get(name.upper(), UNKNOWN) for name in labels.categories], np.uint8)[
        labels.codes
    ]


def _degrees(table: Table, column: str) -> np.ndarray:
    """From -180 to 180, with NaN for none."""
    values = table.numbers(column)
    size = np.abs(values)
    for row in np.flatnonzero(size > LARGEST_ANGLE)[:1]:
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
        warnings.warn(f"{message}, but were read as degrees", InputWarning, stacklevel=2)


def _in_classes(table: Table, ss: str) -> np.ndarray:
    labels = table.labels("ss")
    classes = np.array(
        [n.upper() if n not in ("", "-", "~", ".") else "C" for n in labels.categories]
    )
    for row in np.flatnonzero(~np.isin(classes, list(DSSP_CLASSES))[labels.codes])[:1]:
        raise InputError(f"{table.place(row)}: ss is {labels[row]!r}, which is not a DSSP class")
    wanted = np.isin(classes, list(ss))[labels.codes]
    if not wanted.any():
        raise InputError(
            f"{table.name}: --ss {ss} leaves no rows; it has {''.join(np.unique(classes))}"
        )
    return wanted


def _usable(table: Table, rows: Residues, wanted: np.ndarray) -> np.ndarray:
    no_angle = wanted & np.isnan(rows.angles).any(1)
    unknown = wanted & ~no_angle & (np.maximum.reduce(rows[:3]) == UNKNOWN)
    causes = []
    if no_angle.any():
        first = int(no_angle.argmax())
        causes.append(f"{count(no_angle.sum(), 'row')} with no angle (first: {table.place(first)})")
    if unknown.any():
        first = int(unknown.argmax())
        column = next(c for c in ("residue", "left", "right") if getattr(rows, c)[first] == UNKNOWN)
        causes.append(
            f"{count(unknown.sum(), 'row')} with an unknown residue "
            f"(first: {table.labels(column)[first]!r} in {table.place(first)})"
        )
    if causes:
        warnings.warn(f"skipped {' and '.join(causes)}", InputWarning, stacklevel=2)
    return wanted & ~no_angle & ~unknown
