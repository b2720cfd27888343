"""Which rows of a table follow each other in a chain, and so what each row's history is."""

import numpy as np
import pandas as pd

from franchise._formats.prose import count
from franchise.models.ramachandran.regions import LAGS, histories
from franchise.pipeline.errors import InputError, warn
from franchise.ramachandran._chains import CHAIN, number_groups
from franchise.ramachandran._names import ABSENT, UNKNOWN, plain_types
from franchise.ramachandran._read import Angles

LINKING = "structure", "chain", "resnum"


def follows(angles: Angles) -> np.ndarray:
    """Whether each row is bonded to the row before.

    Authors' numbers, which the column `icode` marks, may jump where there is no gap.
    """
    table, (left, residue, right, _) = angles.table, angles.rows
    if missing := [repr(column) for column in LINKING if column not in table]:
        raise InputError(
            f"{table.name}: no column named {' or '.join(missing)}; rows are linked into chains by "
            "the columns structure, chain and resnum, and model if there are several"
        )
    labels = table.labels("resnum")
    numbers = pd.to_numeric(labels.categories.str.extract(r"(-?\d+)", expand=False))
    step = np.diff(np.asarray(numbers, float)[labels.codes])
    name = plain_types(residue)
    said, found = np.array([left[1:], right[:-1]]), np.array([name[:-1], name[1:]])
    known = (said != ABSENT) & (said != UNKNOWN)
    confirmed = known.any(0) & ((step == 0) | ("icode" in table))
    bonded = ((step == 1) | confirmed) & ~(known & (said != found)).any(0)
    bonded = np.r_[False, bonded & (np.diff(number_groups(table, [*CHAIN, "frame"])) == 0)]
    bonded[table.first_rows()] = False
    return bonded


def read_history(angles: Angles, lags: int = LAGS) -> np.ndarray:
    """(usable row, lag, 2). A row that is not usable is still in the history of those after it."""
    return histories(angles.rows.angles, follows(angles), lags)[angles.usable]


def count_linked(history: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(history[:, 0, 0])))


def warn_of_few_links(linked: int, rows: int) -> None:
    if rows >= 20 and linked < rows / 2:
        warn(
            f"only {linked:,} of {count(rows, 'row')} follow the residue before them in their "
            "chain; sort the rows by structure, model, chain and resnum"
        )
