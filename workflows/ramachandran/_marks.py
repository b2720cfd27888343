"""MolProbity's classes of residue, and its cuts between favored, allowed and outlier."""

import numpy as np

from franchise.models.ramachandran.tiles import Residues
from franchise.ramachandran._names import CIS_PROLINE, EITHER_PROLINE, PROLINE, RESIDUES

MARKS = "favored", "allowed", "outlier"
FAVORED = 2.0  # percent of the probability lies below

# The allowed cut of each class, in percent. A residue is in the first class that fits.
CLASSES = {
    "glycine": 0.1,
    "cis-proline": 0.2,
    "trans-proline": 0.1,
    "before proline": 0.1,
    "isoleucine or valine": 0.1,
    "general": 0.05,
}


def classify(rows: Residues) -> np.ndarray:
    """Each row's place in `CLASSES`."""
    tests = [
        rows.residue == RESIDUES.index("GLY"),
        rows.residue == CIS_PROLINE,
        np.isin(rows.residue, [PROLINE, EITHER_PROLINE]),
        rows.right == PROLINE,
        np.isin(rows.residue, [RESIDUES.index("ILE"), RESIDUES.index("VAL")]),
    ]
    return np.select(tests, range(len(tests)), len(tests))


def allowed_cuts(rows: Residues) -> np.ndarray:
    return np.array(list(CLASSES.values()))[classify(rows)]


def mark(rows: Residues, percentile: np.ndarray) -> np.ndarray:
    """None where there is no percentile."""
    tests = [percentile >= FAVORED, percentile >= allowed_cuts(rows), percentile >= 0]
    return np.array([*MARKS, None])[np.select(tests, range(3), 3)]
