"""Where the chains of a table of angles begin and end, and what its residues are called."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from franchise._core.report.figures import shorten
from franchise._formats.tables import Table
from franchise.models.ramachandran.tiles import Residues
from franchise.ramachandran._names import ABSENT

CHAIN = "structure", "model", "chain"


def number_groups(table: Table, columns: Sequence[str]) -> np.ndarray:
    """Rows that agree in those of the columns that the table has get one number, from 0 on."""
    numbers = np.zeros(len(table), np.int64)
    for labels in (table.labels(column) for column in columns if column in table):
        numbers = pd.factorize(numbers * len(labels.categories) + labels.codes)[0]
    return numbers


def chain_ends(table: Table, rows: Residues) -> np.ndarray:
    """First rows that lack only φ, and last ones that lack only ψ. The sides of a gap are neither.

    In a table that names no chains, any absent neighbor is an end.
    """
    no_phi, no_psi = np.isnan(rows.angles).T
    first, last = rows.left == ABSENT, rows.right == ABSENT
    if any(column in table for column in CHAIN):
        changes = np.diff(number_groups(table, CHAIN)) != 0
        first, last = first & np.r_[True, changes], last & np.r_[changes, True]
    return (first | ~no_phi) & (last | ~no_psi)


def name_residues(table: Table, rows: np.ndarray, width: int = 60) -> list[str]:
    """Such as A SER 52B, after the structure and model if there are several."""

    def cells(column: str, fewest: int = 1) -> list[str]:
        found = table.labels(column) if column in table else None
        shown = found is not None and len(found.categories) >= fewest
        return list(found[rows]) if found is not None and shown else [""] * len(rows)

    numbers = cells("resnum") if "resnum" in table else [f"(row {row + 1})" for row in rows]
    owners = [
        shorten(structure, width) + f" #{model}" * bool(model)
        for structure, model in zip(cells("structure", 2), cells("model", 2), strict=True)
    ]
    parts = owners, cells("chain"), cells("residue"), map(str.__add__, numbers, cells("icode"))
    return [" ".join(filter(None, words)).strip() for words in zip(*parts, strict=True)]
