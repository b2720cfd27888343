"""What labels of populations give: better phase for a small one, and local ancestry."""

from collections.abc import Iterator
from pathlib import Path

import cyvcf2
import msprime
import numpy as np
import pandas as pd

import franchise
from benchmarks.cohorts import COHORT, variants, write_calls
from benchmarks.haplotypes import phase_of, read, switches
from benchmarks.measure import Row

SMALL = "CEU YRI CHS PJL PUR", "IBS GWD KHV STU PEL", "ESN MSL BEB CLM MXL"
LENGTH, GENERATIONS = 5e6, 8


def measure(scratch: Path) -> Iterator[Row]:
    yield ancestry(scratch)
    yield borrowing(scratch)


def borrowing(scratch: Path) -> Row:
    """Each fit has ten parents from each of five populations, and 2,000 samples of the others."""
    source, truth = COHORT / "unphased.vcf.gz", COHORT / "truth.vcf.gz"
    names, position = cyvcf2.VCF(str(source)).samples, [r.POS for r in cyvcf2.VCF(str(source))]
    population = pd.read_csv(COHORT / "populations.tsv", sep="\t", index_col=0)["population"][names]
    parents, errors = population[cyvcf2.VCF(str(truth)).samples], np.zeros(2, int)
    for small in map(str.split, SMALL):
        few = parents[parents.isin(small)].groupby(parents).head(10).index.tolist()
        chosen = (
            few + population[~population.isin(small)].sample(2_000, random_state=0).index.tolist()
        )
        piece = write_calls(scratch / "piece.vcf", position, read(source, chosen)[..., :2], chosen)
        for way, labels in enumerate([population, None]):
            fit = franchise.haplotypes.fit(piece, populations=labels, tune=1, draws=1, quiet=True)
            true, summary = phase_of(fit, truth)
            scored = np.isin(summary["sample"], few)
            errors[way] += switches(true[scored], summary["haplotype"].values[scored]).sum()
    measured = "Switch errors of ten parents from each of 15 populations, with labels"
    return Row(measured, f"{errors[0]}", f"pooled {errors[1]}", f"{errors[0] / errors[1]:.2f}")


def ancestry(scratch: Path) -> Row:
    """Two sources that parted 2,500 generations ago, one of which stayed small."""
    people = msprime.Demography()
    for name, size in {"A": 15_000, "B": 5_000, "admixed": 10_000, "root": 10_000}.items():
        people.add_population(name=name, initial_size=size)
    people.add_admixture(
        GENERATIONS, derived="admixed", ancestral=["A", "B"], proportions=[0.5] * 2
    )
    people.add_census(GENERATIONS + 0.5)
    people.add_population_split(2_500, derived=["A", "B"], ancestral="root")
    sizes = {"admixed": 50, "A": 100, "B": 100}
    history = msprime.sim_ancestry(
        sizes, demography=people, sequence_length=LENGTH, recombination_rate=1e-8, random_seed=1
    )
    position, calls = variants(msprime.sim_mutations(history, 2e-9, model="binary", random_seed=1))
    ancestors = np.flatnonzero(history.nodes_flags & msprime.NODE_IS_CEN_EVENT)
    from_b = np.zeros((2 * sizes["admixed"], len(position)))
    for edge in history.tables.link_ancestors(range(len(from_b)), ancestors):
        inside = (edge.left < position) & (position <= edge.right)
        from_b[edge.child, inside] = history.nodes_population[edge.parent] == 1

    labels = dict(
        zip(map(str, range(len(calls))), np.repeat(list(sizes), list(sizes.values())), strict=True)
    )
    source = write_calls(scratch / "admixed.vcf", position, calls)
    fit = franchise.haplotypes.fit(source, populations=labels, tune=1, draws=1, quiet=True)
    table = fit.ancestry()
    stretch = np.searchsorted(table["end"].unique(), position)
    found = (table["B"].to_numpy().reshape(2 * len(calls), -1) > 0.5)[: len(from_b), stretch]
    # Which chromosome is the first is the phase's affair, so the two are compared as a pair.
    wrong = abs((found - from_b).reshape(-1, 2, len(position)).sum(1)).mean() / 2
    return Row("Local ancestry of simulated admixture, markers right", f"{1 - wrong:.1%}")
