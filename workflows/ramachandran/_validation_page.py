"""A validation in words, and as a page."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd

from franchise._core.report.figures import Figure, new_figure
from franchise._core.report.sections import Picture, Section
from franchise._formats.outputs import open_output
from franchise._formats.prose import align, count, list_names
from franchise.ramachandran._chains import name_residues
from franchise.ramachandran._marks import MARKS
from franchise.ramachandran._validation import Validation

MOST_LISTED = 10
BANDS = {"90 to 100": 90, "70 to 90": 70, "50 to 70": 50, "under 50": -np.inf}  # AlphaFold's
UNUSUAL, IMPROBABLE = -2, -3


def describe(found: Validation) -> str:
    return "\n\n".join(
        text if "\n" in text else textwrap.fill(text, 100) for text in _findings(found)
    )


def write_page(found: Validation, path: Path) -> None:
    from franchise._core.report.page import render_findings
    from franchise.ramachandran._residue_plot import CAPTION, residue_maps

    maps = residue_maps(found.predictive, found.angles, found.mark, found.log_density)
    sections: list[Section] = [Picture("Residues", maps, CAPTION)]
    if len(found.structures) > 1:
        sections.append(Picture("Structures", _structures_plot(found.structures)))
    with open_output(path) as draft:
        draft.write_text(render_findings("validate", _findings(found), sections), encoding="utf-8")


def _findings(found: Validation) -> list[str]:
    table = found.structures
    name = table["structure"].iloc[0] if len(table) == 1 else count(len(table), "structure")
    marks = {"franchise": found.mark, "MolProbity (Top8000)": found.top8000}
    return [
        f"{name}: {count(table['residues'].sum(), 'residue')} with both angles.",
        _shares("", marks),
        *(_one_z(table["z"].iloc[0]) if len(table) == 1 else _several_z(table)),
        *_worst_residues(found),
        *_peptides(found),
        *_by_plddt(found),
    ]


def _shares(heading: str, groups: dict[str, np.ndarray]) -> str:
    lines = [[heading, "favored", "allowed", "outliers"]]
    for name, marks in groups.items():
        counts = [int((marks == mark).sum()) for mark in MARKS]
        if total := sum(counts):
            lines.append([name, *(f"{n:,} ({n / total:.1%})" for n in counts)])
    return align(lines, "<>>>")


def _one_z(z: float) -> list[str]:
    words = "usual" if z >= UNUSUAL else "unusual" if z >= IMPROBABLE else "improbable"
    return [
        f"z is {z:.2f}, which is {words}. Chains of the Protein Data Bank have 0 ± 1, and angles "
        "that are too scattered or too tight lower it."
    ]


def _several_z(table: pd.DataFrame) -> list[str]:
    worst = table.nsmallest(MOST_LISTED, "z")
    columns = [
        *table.columns[: table.columns.get_loc("residues") + 1],
        "outliers",
        "top8000_outliers",
    ]
    lines = [[*map(str, row[:-1]), f"{row[-1]:.2f}"] for row in worst[[*columns, "z"]].to_numpy()]
    return [
        f"The median z is {table['z'].median():.2f}, and {(table['z'] < IMPROBABLE).sum():,} are "
        f"under {IMPROBABLE}. Chains of the Protein Data Bank have 0 ± 1. The lowest:",
        align([[*columns, "z"], *lines], "<" + ">" * len(columns)),
    ]


def _worst_residues(found: Validation) -> list[str]:
    """Outliers by either mark come first, and then those that are only allowed."""
    grades = sum(
        n * (m == mark)
        for m in (found.mark, found.top8000)
        for n, mark in ((1, "allowed"), (3, "outlier"))
    )
    if not len(rows := np.flatnonzero(grades)):
        return ["Every residue is favored."]
    worst = rows[np.lexsort((found.log_density[rows], -np.asarray(grades)[rows]))][:MOST_LISTED]
    degrees = np.degrees(found.angles.rows.angles[worst])
    lines = [
        [name, f"{phi:.0f}", f"{psi:.0f}", found.mark[row], found.top8000[row]]
        for name, (phi, psi), row in zip(
            name_residues(found.angles.table, worst), degrees, worst, strict=True
        )
    ]
    listed = f", of which these are the worst {len(worst)}" if len(rows) > len(worst) else ""
    return [
        f"franchise or MolProbity does not favor {count(len(rows), 'residue')}{listed}:",
        align([["residue", "phi", "psi", "franchise", "MolProbity"], *lines], "<>><<"),
    ]


def _peptides(found: Validation) -> list[str]:
    if pd.isna(found.peptide).all():
        return ["Cis and twisted peptides are not known, because the input has no omega."]
    kinds = {
        "cis": "Cis peptides before other residues than proline",
        "twisted": "Twisted peptides, over 30° from flat",
        "cis-proline": "Cis-prolines",
    }
    sentences = []
    for kind, words in kinds.items():
        rows = np.flatnonzero(found.peptide == kind)
        names = name_residues(found.angles.table, rows[:MOST_LISTED]) + [""] * len(
            rows[MOST_LISTED:]
        )
        listed = f"{len(rows):,} ({list_names(names, MOST_LISTED)})" if len(rows) else "none"
        sentences.append(f"{words}: {listed}.")
    return sentences


def _by_plddt(found: Validation) -> list[str]:
    table = found.angles.table
    if "plddt" not in table or np.isnan(plddt := table.numbers("plddt")).all():
        return []
    band = np.select([plddt >= least for least in BANDS.values()], range(len(BANDS)), -1)
    tables = [
        _shares(heading, {name: marks[band == number] for number, name in enumerate(BANDS)})
        for heading, marks in (
            ("pLDDT: franchise", found.mark),
            ("pLDDT: MolProbity", found.top8000),
        )
    ]
    return [
        "The B column is taken for pLDDT. --min-plddt 70 judges only what is confident.",
        *tables,
    ]


def _structures_plot(table: pd.DataFrame) -> Figure:
    figure = new_figure(10, 3.4)
    counts, shares = figure.subplots(1, 2)
    counts.hist(table["z"].dropna(), 30)
    counts.set(xlabel="z", ylabel="structures")
    shares.scatter(
        table["z"], 100 * table["top8000_outliers"] / table["residues"], 10, linewidths=0
    )
    shares.set(xlabel="z", ylabel="MolProbity's outliers (%)")
    for axes in (counts, shares):
        axes.axvline(IMPROBABLE, color="crimson", linewidth=0.8)
    return figure
