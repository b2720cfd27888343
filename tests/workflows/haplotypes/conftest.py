import cyvcf2
import numpy as np
import pytest

import franchise

QUICK = {"chains": 2, "tune": 20, "draws": 10, "quiet": True}
FLAGS = "--chains", 2, "--tune", 6, "--draws", 4, "--quiet"


def read_calls(path):
    """(marker, sample, 3): two alleles, and whether they are in phase."""
    return np.array([record.genotype.array() for record in cyvcf2.VCF(str(path))])


def write_vcf(path, calls, mark="/", chrom="1", first=0):
    names = "\t".join(f"s{first + s}" for s in range(calls.shape[1]))
    lines = [
        "##fileformat=VCFv4.2",
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}",
    ]
    for marker, row in enumerate(calls, 1):
        cells = "\t".join(f"{'01.'[a]}{mark}{'01.'[b]}" for a, b in row)
        lines.append(f"{chrom}\t{1000 * marker}\t.\tA\tG\t.\t.\t.\tGT\t{cells}")
    path.write_text("\n".join(lines) + "\n")
    return path


def switch_error(truth, found):
    """Both are (sample, marker, 2)."""
    flips = [(t != f)[t[:, 0] != t[:, 1], 0] for t, f in zip(truth, found, strict=True)]
    return np.concatenate([np.diff(flipped) for flipped in flips]).mean()


@pytest.fixture(scope="session")
def planted():
    """Four founders of 40 markers. Populations A and B share 0 and 1, and each has one more."""
    rng = np.random.default_rng(0)
    founders = rng.integers(0, 2, (4, 40), np.int8)
    copied = np.vstack(
        [rng.choice(own, (40, 2), p=[0.5, 0.2, 0.3]) for own in ([0, 1, 2], [0, 1, 3])]
    )
    return founders, founders[copied].transpose(0, 2, 1)


@pytest.fixture(scope="session")
def unphased(planted):
    return np.sort(planted[1], 2).transpose(1, 0, 2)


@pytest.fixture(scope="session")
def fit(unphased):
    populations = {str(sample): "AB"[sample // 40] for sample in range(80)}
    return franchise.haplotypes.fit(unphased, populations=populations, chains=4, quiet=True)
