"""Large cohorts and imputation: accuracy, time and memory beside Beagle 5."""

import json
from collections.abc import Iterator
from pathlib import Path

import msprime
import numpy as np

import franchise
from benchmarks import measure as m
from benchmarks.haplotypes import (
    DATA,
    beagle,
    calibration,
    error_row,
    ours,
    phase_of,
    read,
    switches,
)
from benchmarks.measure import Row

COHORT = DATA / "cohort"


def measure(scratch: Path) -> Iterator[Row]:
    chip, panel = COHORT / "chip.vcf.gz", COHORT / "panel.vcf.gz"
    ours(chip, scratch, "--reference", panel, "--impute", "--chains=1")  # compiles
    run = ours(chip, scratch, "--reference", panel, "--impute")
    peer = beagle(chip, scratch, f"ref={panel}")
    found, theirs = (
        json.loads(m.yardstick("dosage_r2", COHORT, scratch / f"{who}.vcf.gz").output)
        for who in ("ours", "beagle")
    )
    for name, r2 in found.items():
        yield Row(
            f"Imputing a chip, r² of {name} alleles", f"{r2:.3f}", f"Beagle {theirs[name]:.3f}"
        )
    yield m.time_row("Its wall time", run.seconds, peer.seconds, "Beagle")

    source, truth = COHORT / "unphased.vcf.gz", COHORT / "truth.vcf.gz"
    run, peer = ours(source, scratch), beagle(source, scratch)
    true, summary = phase_of(fit := franchise.load(scratch / "fit.nc"), truth)
    phases = (
        summary["haplotype"].values,
        read(scratch / "beagle.vcf.gz", list(summary["sample"].values)),
    )
    yield error_row(
        "2,598 samples, switch error", *(100 * switches(true, h).mean() for h in phases)
    )
    yield calibration(fit, truth)
    yield m.time_row("Its wall time", run.seconds, peer.seconds, "Beagle")
    yield from growth(scratch)


def growth(scratch: Path) -> Iterator[Row]:
    """The smaller cohort is part of the larger, at the same markers."""
    history = msprime.sim_ancestry(
        20_000, sequence_length=1e5, recombination_rate=1e-8, population_size=1e4, random_seed=1
    )
    mutated = msprime.sim_mutations(history, 1.25e-8, model="binary", random_seed=1)
    position, calls = variants(mutated)
    small = ours(write_calls(scratch / "small.vcf", position, calls[:2_000]), scratch)
    large = ours(source := write_calls(scratch / "large.vcf", position, calls), scratch)
    beagle(source, scratch)
    truth = np.dstack([calls, np.ones_like(calls[..., 0])])
    errors = (switches(truth, read(scratch / f"{who}.vcf.gz")).mean() for who in ("ours", "beagle"))
    yield error_row(
        f"20,000 simulated samples at {len(position):,} markers, switch error",
        *(100 * e for e in errors),
    )
    yield m.time_row("Its wall time", large.seconds, small.seconds, "2,000 samples")
    yield m.memory_row("Its peak memory", large.gigabytes, small.gigabytes, "2,000 samples")


def variants(history: object) -> tuple[np.ndarray, np.ndarray]:
    """The positions of alleles that are seen twice or more, and (sample, marker, 2) haplotypes."""
    calls = np.array([site.genotypes.astype(np.int8) for site in history.variants()])
    kept = np.minimum(calls.sum(1), (1 - calls).sum(1)) > 1
    pairs = calls[kept].reshape(kept.sum(), -1, 2).transpose(1, 0, 2)
    return history.sites_position[kept].astype(int) + 1, pairs


def write_calls(
    path: Path, position: np.ndarray, calls: np.ndarray, names: list[str] | None = None
) -> Path:
    """Without their phase."""
    names, cells = names or map(str, range(len(calls))), np.array([b"\t0/0", b"\t0/1", b"\t1/1"])
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    with path.open("wb") as file:
        file.write(b"##fileformat=VCFv4.2\n##contig=<ID=1>\n")
        file.write("\t".join([*columns, *names]).encode() + b"\n")
        for place, alts in zip(position, calls.sum(2).T, strict=True):
            file.write(b"1\t%d\t.\tA\tG\t.\t.\t.\tGT%s\n" % (place, cells[alts].tobytes()))
    return path
