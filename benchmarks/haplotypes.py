"""The accuracy of the haplotypes job on small cohorts, beside Beagle 5 and EM."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import cyvcf2
import numpy as np
import pandas as pd
import xarray as xr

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
    for title, name in SETS.items():
        source = DATA / f"{name}.vcf.gz"
        ours(source, scratch)
        beagle(source, scratch)
        truth, masked = source.with_name("truth.vcf.gz"), [source] * name.endswith("masked")
        errors = (
            float(m.yardstick("switch_error", truth, scratch / f"{who}.vcf.gz", *masked).output)
            for who in ("ours", "beagle")
        )
        yield error_row(title, *errors)
        if not masked:
            yield calibration(fit := franchise.load(scratch / "fit.nc"), truth)
        if name.endswith("_80"):
            yield recurrence(fit, franchise.haplotypes.fit(source, seed=1, quiet=True))
    yield from windows(scratch)


def error_row(measure: str, found: float, peer: float, name: str = "Beagle") -> Row:
    return Row(measure, f"{found:.3f}%", f"{name} {peer:.3f}%", f"{found / peer:.2f}")


def ours(source: Path, scratch: Path, *flags: object) -> m.Run:
    """Fit and export, as one run."""
    fit = m.fit("haplotypes", source, scratch / "fit.nc", "--workers", 2, *flags)
    export = m.franchise(
        "export", scratch / "fit.nc", "--format", "vcf", "-o", scratch / "ours.vcf.gz"
    )
    return m.Run("", fit.seconds + export.seconds, max(fit.gigabytes, export.gigabytes))


def beagle(source: Path, scratch: Path, *flags: object) -> m.Run:
    return m.run("beagle", f"gt={source}", f"out={scratch / 'beagle'}", "nthreads=2", *flags)


def read(path: Path, samples: list[str] | None = None) -> np.ndarray:
    """(sample, marker, 3): two alleles, and whether they are in phase."""
    vcf = cyvcf2.VCF(str(path))
    order = [vcf.samples.index(sample) for sample in samples or vcf.samples]
    return np.stack([record.genotype.array()[order] for record in vcf], 1)


def links(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """(link, 4): the sample, two heterozygotes whose phase is known, and whether it is wrong."""
    known = (truth[..., 2] == 1) & (truth[..., :2].min(2) == 0) & (truth[..., :2].max(2) == 1)
    sample, marker = np.nonzero(known)
    wrong = np.diff(truth[sample, marker, 0] != found[sample, marker, 0])
    return np.c_[sample[1:], marker[:-1], marker[1:], wrong][np.diff(sample) == 0]


def switches(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    return links(truth, found)[:, 3]


def phase_of(fit: franchise.Fit, path: Path) -> tuple[np.ndarray, xr.Dataset]:
    """The true calls of the fit's samples that have them, and what it says of those."""
    summary = fit.tree["summary"].to_dataset()
    both = np.intersect1d(summary["sample"], cyvcf2.VCF(str(path)).samples).tolist()
    return read(path, both), summary.sel(sample=both)


def calibration(fit: franchise.Fit, path: Path) -> Row:
    truth, summary = phase_of(fit, path)
    sample, before, marker, wrong = links(truth, summary["haplotype"].to_numpy()).T
    given = summary["confidence"].to_numpy()[sample, marker]
    passed = (truth[..., 0] != truth[..., 1]).cumsum(1)
    chosen = (abs(given - 0.9) <= 0.05) & (passed[sample, marker] - passed[sample, before] == 1)
    measure = f"Its links given 85% to 95% (mean {given[chosen].mean():.1%})"
    return Row(measure, f"{1 - wrong[chosen].mean():.1%} of {chosen.sum():,} right")


def recurrence(fit: franchise.Fit, other: franchise.Fit) -> Row:
    common = fit.founders().query("frequency > 0.05")
    again = len(common.merge(other.founders()[["window", "alleles"]].drop_duplicates()))
    return Row("Its founders above 5% that another seed has too", f"{again} of {len(common)}")


def lines_of(source: Path) -> tuple[list[str], list[list[str]]]:
    lines = gzip.decompress(source.read_bytes()).decode().splitlines()
    header = [line for line in lines if line.startswith("#")]
    return header, [line.split("\t") for line in lines[len(header) :]]


def write(path: Path, header: list[str], rows: list[list[str]]) -> Path:
    path.write_text("\n".join([*header, *map("\t".join, rows), ""]))
    return path


def windows(scratch: Path) -> Iterator[Row]:
    source, wrong = DATA / "slco1b" / "unphased_80.vcf.gz", []
    header, rows = lines_of(source)
    for window in pd.read_csv(DATA / "slco1b" / "windows.tsv", sep="\t").itertuples():
        markers = slice(window.first_index0, window.end_index0)
        piece = write(scratch / "window.vcf", header, rows[markers])
        fit = franchise.haplotypes.fit(piece, recombination=False, quiet=True)
        samples, found = (fit.tree["summary"][name].to_numpy() for name in ("sample", "haplotype"))
        truth = read(source.with_name("truth.vcf.gz"), samples.tolist())
        beagle(piece, scratch)
        em = finite_em.phase(read(piece)[..., :2].sum(2))
        wrong.append(
            [switches(truth[:, markers], h) for h in (found, read(scratch / "beagle.vcf.gz"), em)]
        )
    found, *peers = 100 * np.hstack(wrong).mean(1)
    for name, peer in zip(("Beagle", "EM"), peers, strict=True):
        yield error_row("20 short windows, `--no-recombination`", found, peer, name)
