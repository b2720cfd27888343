"""The haplotypes job beside Beagle 5 and EM."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import cyvcf2
import numpy as np
import pandas as pd

import franchise
from benchmarks import finite_em
from benchmarks import measure as m
from benchmarks.measure import Row

DATA = m.SHARED / "data" / "haplotypes"
SETS = {
    "80 samples, switch error": "slco1b/unphased_80",
    "404 samples, switch error": "slco1b/unphased",
    "Daly's trios, switch error": "daly/unphased",
    "404 samples, hidden calls wrong": "slco1b/masked",
}


def measure(scratch: Path) -> Iterator[Row]:
    ours(DATA / "example" / "unphased.vcf.gz", scratch)  # compiles
    for title, name in SETS.items():
        source = DATA / f"{name}.vcf.gz"
        run, peer = ours(source, scratch), beagle(source, scratch)
        truth, masked = source.with_name("truth.vcf.gz"), [source] * name.endswith("masked")
        errors = (
            float(m.yardstick("switch_error", truth, scratch / f"{who}.vcf.gz", *masked).output)
            for who in ("ours", "beagle")
        )
        yield error_row(title, *errors)
        if name == "slco1b/unphased":
            yield m.time_row("404 samples, wall time", run.seconds, peer.seconds, "Beagle")
            yield from calibration(franchise.load(scratch / "fit.nc"))
            yield from tenfold(source, scratch, run)
    yield from windows(scratch)
    yield from borrowing(scratch)


def error_row(measure: str, found: float, peer: float, name: str = "Beagle") -> Row:
    return Row(measure, f"{found:.3f}%", f"{name} {peer:.3f}%", f"{found / peer:.2f}")


def ours(source: Path, scratch: Path) -> m.Run:
    """Fit and export, as one run."""
    fit = m.fit("haplotypes", source, scratch / "fit.nc", "--workers", 2)
    export = m.franchise(
        "export", scratch / "fit.nc", "--format", "vcf", "-o", scratch / "ours.vcf.gz"
    )
    return m.Run("", fit.seconds + export.seconds, max(fit.gigabytes, export.gigabytes))


def beagle(source: Path, scratch: Path) -> m.Run:
    return m.run("beagle", f"gt={source}", f"out={scratch / 'beagle'}", "nthreads=2")


def read(path: Path, samples: list[str] | None = None) -> np.ndarray:
    """(sample, marker, 3): two alleles, and whether they are in phase."""
    vcf = cyvcf2.VCF(str(path))
    order = [vcf.samples.index(sample) for sample in samples or vcf.samples]
    return np.stack([record.genotype.array()[order] for record in vcf], 1)


def switches(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Whether each link between two heterozygotes is wrong."""
    mixed = truth[..., 0] != truth[..., 1]
    flipped = truth[..., 0] != found[..., 0]
    return np.concatenate([np.diff(row[own]) for row, own in zip(flipped, mixed, strict=True)])


def phase_of(fit: franchise.Fit) -> tuple[np.ndarray, np.ndarray]:
    """The true haplotypes of a fit's samples, and its own."""
    summary = fit.tree["summary"]
    truth = read(DATA / "slco1b" / "truth.vcf.gz", summary["sample"].values.tolist())
    return truth, summary["haplotype"].to_numpy()


def calibration(fit: franchise.Fit) -> Iterator[Row]:
    truth, found = phase_of(fit)
    given, mixed = fit.tree["summary"]["confidence"].to_numpy(), truth[..., 0] != truth[..., 1]
    confidence, right = given[mixed & (mixed.cumsum(1) > 1)], ~switches(truth, found)
    for low, high in ((0.5, 0.7), (0.85, 0.95), (0.99, 1)):
        chosen = (low <= confidence) & (confidence <= high)
        measure = f"Links given {low:.0%} to {high:.0%} (mean {confidence[chosen].mean():.1%})"
        yield Row(measure, f"{right[chosen].mean():.1%} of {chosen.sum():,} right")


def lines_of(source: Path) -> tuple[list[str], list[list[str]]]:
    lines = gzip.decompress(source.read_bytes()).decode().splitlines()
    header = [line for line in lines if line.startswith("#")]
    return header, [line.split("\t") for line in lines[len(header) :]]


def write(path: Path, header: list[str], rows: list[list[str]]) -> Path:
    path.write_text("\n".join([*header, *map("\t".join, rows), ""]))
    return path


def tenfold(source: Path, scratch: Path, once: m.Run) -> Iterator[Row]:
    header, rows = lines_of(source)
    span = int(rows[-1][1]) - int(rows[0][1]) + 100
    rows = [[r[0], str(int(r[1]) + turn * span), *r[2:]] for turn in range(10) for r in rows]
    run = ours(write(scratch / "long.vcf", header, rows), scratch)
    yield m.time_row("Ten times the markers, wall time", run.seconds, once.seconds, "once")
    yield m.memory_row("Ten times the markers, peak memory", run.gigabytes, once.gigabytes, "once")


def windows(scratch: Path) -> Iterator[Row]:
    source, wrong = DATA / "slco1b" / "unphased_80.vcf.gz", []
    header, rows = lines_of(source)
    for window in pd.read_csv(DATA / "slco1b" / "windows.tsv", sep="\t").itertuples():
        markers = slice(window.first_index0, window.end_index0)
        piece = write(scratch / "window.vcf", header, rows[markers])
        truth, found = phase_of(franchise.haplotypes.fit(piece, recombination=False, quiet=True))
        beagle(piece, scratch)
        em = finite_em.phase(read(piece)[..., :2].sum(2))
        wrong.append(
            [switches(truth[:, markers], h) for h in (found, read(scratch / "beagle.vcf.gz"), em)]
        )
    found, *peers = 100 * np.hstack(wrong).mean(1)
    for name, peer in zip(("Beagle", "EM"), peers, strict=True):
        yield error_row("20 short windows, `--no-recombination`", found, peer, name)


def borrowing(scratch: Path) -> Iterator[Row]:
    """Each population of the 80 samples alone, and with the other three."""
    source, table = (DATA / "slco1b" / n for n in ("unphased_80.vcf.gz", "populations.tsv"))
    header, rows = lines_of(source)
    *header, columns = header
    population = pd.read_csv(table, sep="\t", index_col=0)["population"][columns.split()[9:]]
    pieces = []
    for name in population.unique():
        kept = [*range(9), *(9 + np.flatnonzero(population == name))]
        cells = [[row[c] for c in kept] for row in [columns.split(), *rows]]
        pieces.append(write(scratch / f"{name}.vcf", header, cells))
    ways = {
        "alone": (pieces, None),
        "pooled with 60 others": ([source], None),
        "with them under the hierarchy": ([source], table),
    }
    for way, (sources, populations) in ways.items():
        errors = []
        for refine in (True, False):
            fits = (
                franchise.haplotypes.fit(one, populations=populations, refine=refine, quiet=True)
                for one in sources
            )
            errors.append(100 * np.hstack([switches(*phase_of(fit)) for fit in fits]).mean())
        yield Row(
            f"20 samples of a population, {way}", "{:.3f}% ({:.3f}% unrefined)".format(*errors)
        )
