"""The samples and the reference panel together, at the samples' markers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.prose import count
from franchise.haplotypes._genotypes import Genotypes, gather_rows
from franchise.haplotypes._matching import bare_chromosome, match_markers
from franchise.models.haplotypes.calls import Calls
from franchise.models.haplotypes.unknowns import is_rare
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.pieces import Pieces
from franchise.pipeline.staging import Readers


class Cohort(NamedTuple):
    """Small to send, for a run of markers. The reference comes after the samples."""

    calls: Pieces  # (marker, sample, 2)
    population: np.ndarray  # (sample,)
    phased: np.ndarray  # (sample,): whether it is of the reference
    centimorgans: np.ndarray  # (marker,)
    position: np.ndarray
    alts: np.ndarray  # the number of ALT alleles among the calls
    called: np.ndarray  # and of all

    def only(self, markers: slice) -> "Cohort":
        by_marker = (array[markers] for array in self[3:])
        return Cohort(self.calls.only(markers), self.population, self.phased, *by_marker)

    def get(self, samples: slice = slice(None)) -> Calls:
        alleles = np.ascontiguousarray(self.calls.get()[:, samples].transpose(1, 0, 2))
        return Calls(alleles, self.population[samples], self.phased[samples])

    def recode(self, alleles: np.ndarray) -> np.ndarray:
        """(sample, marker, 2) with 1 for the minor allele in place of ALT, or the reverse."""
        major = (2 * self.alts > self.called).astype(np.int8)[:, None]
        return alleles ^ major * (alleles >= 0)

    @property
    def minor(self) -> np.ndarray:
        return np.minimum(self.alts, self.called - self.alts)

    @property
    def rare(self) -> np.ndarray:
        return is_rare(self.minor, self.called)


def gather(
    own: Genotypes,
    panel: Genotypes | None,
    population: np.ndarray,
    places: np.ndarray,
    options: dict[str, Any],
    readers: Readers,
) -> tuple[Cohort, pd.DataFrame]:
    """And the panel's other markers on the samples' chromosomes, if they are to be imputed."""
    markers, others = own.markers, own.markers[:0]
    sources = [(own.calls, markers["row"].to_numpy(), np.zeros(len(markers), bool))]
    counts = markers[["alts", "called"]].to_numpy().T.copy()
    if panel:
        row, swapped = match_markers(markers, panel.markers, panel.name)
        others = _untyped(markers, panel.markers.drop(row[row >= 0]))
        _check_panel(own, panel, row, others, options["impute"])
        there, alts, called = panel.markers[["row", "alts", "called"]].to_numpy()[row].T
        sources.append((panel.calls, np.where(row < 0, -1, there), swapped))
        counts += np.array([np.where(swapped, called - alts, alts), called]) * (row >= 0)
    phased, position = (
        np.arange(len(population)) >= len(own.samples),
        markers["position"].to_numpy(),
    )
    cohort = Cohort(gather_rows(readers, sources), population, phased, places, position, *counts)
    return cohort, others if options["impute"] else others[:0]


def _untyped(markers: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """With the samples' names for the chromosomes, and in their order."""
    names = {bare_chromosome(name): name for name in markers["chrom"].unique()}
    number = others["chrom"].map(bare_chromosome).map({bare: i for i, bare in enumerate(names)})
    others = others.loc[number.dropna().sort_values(kind="stable").index]
    return others.assign(chrom=others["chrom"].map(bare_chromosome).map(names)).reset_index(
        drop=True
    )


def _check_panel(
    own: Genotypes, panel: Genotypes, row: np.ndarray, others: pd.DataFrame, impute: bool
) -> None:
    if (row < 0).all():
        raise InputError(f"{panel.name}: has none of the markers of {own.name}")
    used = pd.concat([panel.markers.iloc[row[row >= 0]], *[others] * (impute and len(others) > 0)])
    if len(unphased := used.query("unphased")):
        place = f"{unphased['chrom'].iloc[0]}:{unphased['position'].iloc[0]}"
        raise InputError(f"{panel.name}: a reference must be phased, and is not at {place}")
    if panel.in_blocks:
        raise InputError(
            f"{panel.name}: a reference must be phased along whole chromosomes, and sample "
            f"{panel.in_blocks} is phased only within the blocks that its PS gives"
        )
    if lacking := np.count_nonzero(row < 0):
        message = f"lacks {count(lacking, 'marker')}, whose phase comes from the samples alone"
        warn(f"{panel.name}: {message}")
    if len(others) and not impute:
        warn(
            f"{panel.name}: left {count(len(others), 'marker')} unused that {own.name} lacks; "
            "add --impute to impute them"
        )
