"""What is found of each residue and each structure."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from franchise._core.frames import with_columns
from franchise.models.ramachandran import z_score
from franchise.pipeline.pools import Pool
from franchise.ramachandran._chains import CHAIN, number_groups
from franchise.ramachandran._evaluate import log_density
from franchise.ramachandran._groups import evaluate_by_group
from franchise.ramachandran._judging import judge, rank_in_reference, reference_fit
from franchise.ramachandran._names import CIS_PROLINE, EITHER_PROLINE, PROLINE, RESIDUES
from franchise.ramachandran._read import Angles, _degrees, read_angles
from franchise.ramachandran._top8000 import top8000_marks

FLAT = 30  # degrees from cis or trans, beyond which MolProbity calls a peptide twisted
PEPTIDES = "trans", "cis-proline", "cis", "twisted"
KINDS = 2 * len(RESIDUES)  # each type, before proline or not
Z_REFERENCE = Path(__file__).with_name("ready") / "z.json"


class Validation:
    def __init__(self, fit: Any, data: Any, pool: Pool, by_residue: bool) -> None:
        self.predictive, self.by_residue = fit._predictive, by_residue
        self.angles = angles = read_angles(data, "both", None, True, pool)
        self.structure = number_groups(angles.table, CHAIN[:2])
        rows = angles.usable_rows()
        density, rank = rank_in_reference(rows, pool)  # z has one scale, whatever the fit
        logs = np.log(density)
        if fit is not reference_fit():
            logs, rank = evaluate_by_group(fit, angles, pool, True)
        self.log_density = angles.spread(logs, np.nan)
        self.mark = angles.spread(judge(self.predictive, rows, rank, pool), None)
        self.top8000 = angles.spread(top8000_marks(rows), None)
        self.peptide = _peptides(angles)
        scores = z_score.z_scores(z_sample(angles, density), _z_reference())
        self.z = np.r_[scores, np.full(self.structure.max() + 1 - len(scores), np.nan)]

    @property
    def table(self) -> pd.DataFrame:
        return self.residues() if self.by_residue else self.structures

    @functools.cached_property
    def structures(self) -> pd.DataFrame:
        table, firsts = self.angles.table, np.unique(self.structure, return_index=True)[1]

        def total(rows: np.ndarray) -> np.ndarray:
            return np.bincount(self.structure[rows], minlength=len(firsts))

        def bonds(kind: str) -> pd.Series:  # unknown without omega
            counts = pd.Series(total(self.peptide == kind), dtype="Int64")
            return counts.where(total(pd.notna(self.peptide)) > 0)

        names = {c: np.asarray(table.labels(c)[firsts]) for c in CHAIN[:2] if c in table}
        return pd.DataFrame(
            {"structure": table.name}
            | names
            | {
                "residues": total(self.angles.usable),
                "favored": total(self.mark == "favored"),
                "allowed": total(self.mark == "allowed"),
                "outliers": total(self.mark == "outlier"),
                "top8000_outliers": total(self.top8000 == "outlier"),
                "z": self.z.round(3),
                "cis_nonproline": bonds("cis"),
                "twisted": bonds("twisted"),
                "top8000_favored": total(self.top8000 == "favored"),
                "top8000_allowed": total(self.top8000 == "allowed"),
            }
        )

    def residues(self) -> pd.DataFrame:
        return with_columns(
            self.angles.table.frame,
            log_density=self.log_density,
            mark=self.mark,
            top8000_mark=self.top8000,
            peptide=self.peptide,
        )


def z_sample(angles: Angles, density: np.ndarray) -> z_score.Sample:
    """`density` is the ready model's, at the usable rows."""
    rows = angles.usable_rows()
    residue = np.where(rows.residue == EITHER_PROLINE, PROLINE, rows.residue).astype(int)
    chain, structure = (number_groups(angles.table, c)[angles.usable] for c in (CHAIN, CHAIN[:2]))
    order, kind = np.argsort(chain, kind="stable"), 2 * residue + (rows.right == PROLINE)
    return z_score.Sample(*(x[order] for x in (density, kind, rows.angles, chain, structure)))


def write_z_reference(data: Any) -> None:
    """From a table of angles in which each structure is one chain."""
    angles = read_angles(data, "both", None, True)
    density = np.exp(log_density(reference_fit()._predictive, angles.usable_rows()))
    found = z_score.calibrate(z_sample(angles, density), KINDS)
    plain = {name: np.round(value, 5).tolist() for name, value in found._asdict().items()}
    Z_REFERENCE.write_text(json.dumps(plain) + "\n", encoding="utf-8")


@functools.cache
def _z_reference() -> z_score.Reference:
    found = json.loads(Z_REFERENCE.read_text(encoding="utf-8"))
    spreads = [z_score.Spread(*one) for one in found["spreads"]]
    return z_score.Reference(np.array(found["moments"]), spreads, z_score.Spread(*found["overall"]))


def _peptides(angles: Angles) -> np.ndarray:
    """The bond before each residue, or None where it is not known."""
    if "omega" not in angles.table:
        return np.full(len(angles.table), None)
    size = np.abs(_degrees(angles.table, "omega"))
    cis, proline = size <= FLAT, angles.rows.residue == CIS_PROLINE
    tests = [size >= 180 - FLAT, cis & proline, cis, size > FLAT]
    return np.array([*PEPTIDES, None])[np.select(tests, range(len(tests)), len(tests))]
