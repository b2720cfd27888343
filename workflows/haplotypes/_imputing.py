"""Imputing a panel's other markers, a run of them at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from franchise.haplotypes._cohort import Cohort
from franchise.haplotypes._genotypes import near
from franchise.haplotypes._windows import runs
from franchise.models.haplotypes.calls import ABSENT
from franchise.models.haplotypes.copying import Rates
from franchise.models.haplotypes.imputing import impute, quality
from franchise.pipeline.pieces import Piece, Pieces, put_in_runs, rows_in_piece
from franchise.pipeline.shards import even_cuts
from franchise.pipeline.staging import Readers, Scratch

FLANK = 200  # typed markers on each side of a run
MOST_CALLS = 1 << 24  # in a run


def impute_markers(
    phased: Cohort,
    chrom: pd.Series,
    panel: Pieces,
    untyped: pd.DataFrame,
    rates: Rates,
    weights: np.ndarray,
    readers: Readers,
) -> dict[str, Any]:
    """The result's variables. `chrom` is of the typed markers."""
    typed, size = {chrom.iloc[run.start]: run for run in runs(chrom)}, len(phased.phased)

    def calls() -> Iterator[tuple]:
        for chromosome in runs(untyped["chrom"]):
            own, known = untyped[chromosome], typed[untyped["chrom"].iloc[chromosome.start]]
            for run in (own[cut] for cut in even_cuts(len(own), -(-len(own) * size // MOST_CALLS))):
                ends = run["position"].iloc[[0, -1]]
                a, b = known.start + np.searchsorted(phased.position[known], ends)
                span = slice(max(a - FLANK, known.start), min(b + FLANK, known.stop))
                where = *near(panel, run["row"].to_numpy()), run["position"].to_numpy()
                yield phased.only(span), *where, rates._replace(jump=rates.jump[span]), weights

    pieces, qualities = zip(*readers.map(_impute, calls()), strict=True)
    found = {
        f"imputed_{n}": untyped[n].to_numpy() for n in ("chrom", "position", "id", "ref", "alt")
    }
    percent = Pieces.of(piece for run in pieces for piece in run)
    return found | {"imputed_percent": percent, "imputed_quality": np.concatenate(qualities)}


def _impute(
    scratch: Scratch,
    phased: Cohort,
    panel: Pieces,
    rows: np.ndarray,
    position: np.ndarray,
    rates: Rates,
    weights: np.ndarray,
) -> tuple[list[Piece], np.ndarray]:
    order = np.argsort(~phased.phased, kind="stable")  # the reference first
    typed, population = phased.get().alleles, phased.population[order].astype(np.int32)
    places = phased.centimorgans, np.interp(position, phased.position, phased.centimorgans)
    chance = impute(
        typed[order], panel.take(rows).transpose(1, 0, 2), population, weights, rates, places
    )
    nearest = np.searchsorted(phased.position, position).clip(max=len(phased.position) - 1)
    absent = (typed[~phased.phased] == ABSENT)[:, nearest].transpose(1, 0, 2)
    percent = np.where(absent, ABSENT, np.rint(100 * chance)).astype(np.int8)
    r2 = quality(np.where(absent, np.nan, chance).reshape(len(chance), -1))
    return put_in_runs(scratch, percent, rows_in_piece(percent[0].size)), r2
