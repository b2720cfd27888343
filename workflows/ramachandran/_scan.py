"""What each substitution would do to a structure's backbone energy, with its angles held."""

import numpy as np
import pandas as pd

from franchise._core.report.figures import Figure, label, new_figure
from franchise.models.ramachandran.tiles import Residues
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool
from franchise.ramachandran._chains import CHAIN
from franchise.ramachandran._evaluate import log_density
from franchise.ramachandran._groups import Fit, history_for, members
from franchise.ramachandran._linking import linked_log_density
from franchise.ramachandran._links import follows
from franchise.ramachandran._names import (
    ABSENT,
    AMINO_ACIDS,
    CIS_PROLINE,
    EITHER_PROLINE,
    LETTERS,
    PROLINE,
    UNKNOWN,
    plain_types,
)
from franchise.ramachandran._read import Angles, _degrees

TYPES = len(AMINO_ACIDS)
MOST_RESIDUES = 1_000_000
ORDER = "GPAVILMFYWCSTNQDEHKR"  # of the picture's rows, with alike residues together
ROW_LENGTH, MOST_ROWS, DEEPEST = 100, 12, 4.0  # the picture's residues a row, rows, and nats


def scan_table(fit: Fit, angles: Angles, pool: Pool) -> pd.DataFrame:
    if len(angles.table) > MOST_RESIDUES:
        raise InputError(f"{angles.table.name}: has over {MOST_RESIDUES:,} residues; scan fewer")
    bonded, history, types = follows(angles), history_for(fit, angles), angles.rows.residue
    energies = np.zeros((3, len(angles.table), TYPES))  # of each row, by what is substituted
    for member, chosen in members(fit, angles):
        rows = np.flatnonzero(angles.usable)[chosen]
        for part, column in zip(energies, ("left", "residue", "right"), strict=True):
            changed = _substituted(angles, rows, column)
            if linked := member._conditional:
                logs = linked_log_density(linked, changed, history[chosen].repeat(TYPES, 0), pool)
            else:
                logs = log_density(member._predictive, changed, pool)
            part[rows] = -logs.reshape(-1, TYPES)
    terms = {
        "own_change": energies[1],
        "left_change": np.roll(energies[2], 1, 0) * bonded[:, None],
        "right_change": np.roll(energies[0] * bonded[:, None], -1, 0),
    }
    row, new = np.nonzero(
        (types != UNKNOWN)[:, None] & (plain_types(types)[:, None] != range(TYPES))
    )
    old = plain_types(types)[row]
    changes = {name: values[row, new] - values[row, old] for name, values in terms.items()}
    columns = [name for name in (*CHAIN, "resnum", "icode") if name in angles.table]
    table = pd.DataFrame({name: np.asarray(angles.table.labels(name)[row]) for name in columns})
    if table["resnum"].str.fullmatch(r"-?\d+").all():
        table["resnum"] = table["resnum"].astype(int)
    names = {"residue": np.take(AMINO_ACIDS, old), "substitute": np.take(AMINO_ACIDS, new)}
    return table.assign(**names, change=sum(changes.values()), **changes)


def _substituted(angles: Angles, chosen: np.ndarray, column: str) -> Residues:
    """Each row once for each amino acid. A new proline is cis if the bond before it is."""
    rows = angles.rows.take(chosen.repeat(TYPES))
    new = np.tile(np.arange(TYPES, dtype=np.uint8), len(chosen))
    if column != "residue":
        return rows._replace(**{column: np.where(getattr(rows, column) == ABSENT, ABSENT, new)})
    omega = _degrees(angles.table, "omega")[chosen] if "omega" in angles.table else np.nan
    cis = (np.abs(omega) < 90) | (angles.rows.residue[chosen] == CIS_PROLINE)
    new[PROLINE::TYPES] = np.select([cis, ~np.isnan(omega)], [CIS_PROLINE, PROLINE], EITHER_PROLINE)
    return rows._replace(residue=new)


def scan_plot(table: pd.DataFrame) -> Figure:
    """A column for each position, in as many rows as it takes. A dot marks the present residue."""
    places = table.iloc[:: TYPES - 1]
    values = np.zeros((TYPES, len(places)))
    height = {AMINO_ACIDS[LETTERS.index(letter)]: row for row, letter in enumerate(ORDER)}
    values[table["substitute"].map(height), np.arange(len(table)) // (TYPES - 1)] = table["change"]
    rows = min(-(-len(places) // ROW_LENGTH), MOST_ROWS)
    length = min(-(-len(places) // rows), ROW_LENGTH)
    figure = new_figure(max(0.11 * length + 2, 6), 2.9 * rows + 0.5)
    names = places["resnum"].astype(str) + places.get("icode", "")
    names = places["chain"] + " " + names if places["chain"].nunique() > 1 else names
    for number, axes in enumerate(figure.subplots(rows, squeeze=False)[:, 0]):
        own = slice(number * length, (number + 1) * length)
        image = axes.imshow(values[:, own], "RdBu_r", aspect="auto", vmin=-DEEPEST, vmax=DEEPEST)
        axes.plot(places["residue"][own].map(height).to_numpy(), "k.", markersize=3)
        ticks = range(0, len(names[own]), 5)
        axes.set_xticks(ticks, [label(names[own].iloc[i]) for i in ticks], fontsize=7)
        axes.set_yticks(range(TYPES), list(ORDER), fontsize=7)
        axes.set_xlim(-0.5, length - 0.5)
    figure.colorbar(image, ax=figure.axes, label="change in nats", extend="both", aspect=20 * rows)
    more = f" (the first {rows * length:,} positions)" * (rows * length < len(places))
    figure.suptitle(f"Backbone energy of substitutions: red ones suit the angles less{more}")
    return figure
