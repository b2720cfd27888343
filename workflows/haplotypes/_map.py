"""Markers' places in centimorgans, from a genetic map or at a constant rate."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from franchise._formats.tables import Table, read_table
from franchise._formats.tables.cells import is_number
from franchise._formats.tables.table import Part
from franchise._formats.text import open_text
from franchise.haplotypes._matching import bare_chromosome
from franchise.pipeline.errors import InputError, warn

USUAL_RATE = 1e-6  # centimorgans a base, without a map and beyond its ends
LONG, SLOW = 5e6, 0.05  # over so many bases, no real map has under this share of that rate
PLINK_COLUMNS = "chromosome", "id", "cM", "position"


def centimorgans(markers: pd.DataFrame, source: Any) -> np.ndarray:
    position = markers["position"].to_numpy(float)
    places = position * USUAL_RATE
    if source is None:
        return places
    table = _read_plink(source) or read_table(source)
    chromosomes = markers.groupby("chrom", sort=False).indices
    for chromosome, rows in chromosomes.items():
        bases, mapped = _chromosome_map(table, str(chromosome), alone=len(chromosomes) == 1)
        beyond = position[rows] - np.clip(position[rows], bases[0], bases[-1])
        places[rows] = np.interp(position[rows], bases, mapped) + beyond * USUAL_RATE
    return places


def _read_plink(source: Any) -> Table | None:
    """The one form that has no header."""
    if not isinstance(source, Path) or source.suffix.lower() in (".xlsx", ".parquet"):
        return None
    rows, lines = list[list[str]](), []
    with open_text(source) as text:
        for line, cells in enumerate(map(str.split, text), 1):
            if len(cells) == 4 and (rows or all(map(is_number, cells[2:]))):
                rows.append(cells)
                lines.append(line)
            elif cells and rows:
                raise InputError(f"{source}, line {line}: a PLINK map has four columns")
            elif cells:
                return None
    frame = pd.DataFrame(rows, columns=PLINK_COLUMNS)
    return Table([Part(str(source), frame, "line", np.array(lines))]) if rows else None


def _chromosome_map(table: Table, chromosome: str, alone: bool) -> tuple[np.ndarray, np.ndarray]:
    names = [str(name) for name in table.frame.columns]
    chrom = _column(names, r"^#?chr")
    mapped = _column(names, r"(?<![a-z])cm(?![a-z/.]|_mb)|centimorgan")
    morgans = None if mapped else _column(names, r"morgan|\(m\)")
    mapped = mapped or morgans or _column(names, r"^g_?pos|^gen(etic)?[ _.]?(pos|dist|map)")
    base = _column([name for name in names if name != mapped], r"pos|^bp$")
    if not base or not mapped or not (chrom or alone):
        raise InputError(
            f"{table.name}: a map is PLINK's four columns, or has columns named for the "
            f"chromosome, position and cM; found {', '.join(names[:10])}"
        )
    bases, places = table.numbers(base), table.numbers(mapped) * (100 if morgans else 1)
    rows = np.arange(len(table))
    if chrom:
        labels, wanted = table.labels(chrom), bare_chromosome(chromosome)
        same = np.array([bare_chromosome(c) == wanted for c in labels.categories])
        rows = rows[same[labels.codes]]
    if not len(rows):
        raise InputError(f"{table.name}: has no chromosome {chromosome}")
    rows = rows[np.lexsort((places[rows], bases[rows]))]
    if len(blank := rows[np.isnan(bases[rows] + places[rows])]):
        raise InputError(f"{table.place(blank[0])}: the position or the cM is missing")
    if len(falling := rows[1:][np.diff(places[rows]) < 0]):
        raise InputError(f"{table.place(falling[0])}: cM falls as the position rises")
    if len(rows) > 1 and not np.ptp(places[rows]):
        raise InputError(f"{table.name}: cM is the same throughout chromosome {chromosome}")
    span = np.ptp(bases[rows])
    if not morgans and span > LONG and np.ptp(places[rows]) < SLOW * USUAL_RATE * span:
        warn(f"{table.name}: chromosome {chromosome} is too short for cM, so it is read as morgans")
        places = 100 * places
    return bases[rows], places[rows]


def _column(names: Sequence[str], pattern: str) -> str | None:
    return next((name for name in names if re.search(pattern, name.strip().lower())), None)
