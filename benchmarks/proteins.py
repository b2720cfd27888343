"""Reading structures beside Biopython, energies beside SciPy, and marks beside MolProbity's."""

import itertools
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from benchmarks.ramachandran import DATA, split_pdb30
from franchise.ramachandran._marks import classify, mark
from franchise.ramachandran._names import LETTERS
from franchise.ramachandran._read import read_rows

GRIDS = "gly-sym", "cispro", "transpro", "prepro-noGP", "ileval-nopreP", "general-noGPIVpreP"
MARKS = "favored", "allowed", "outlier"
LOOP, LOOPS, RIVALS = 8, 2_000, 50

_BIOPYTHON = """
import gzip, pathlib, sys
from Bio.PDB import MMCIFParser, PDBParser, PPBuilder
for path in pathlib.Path(sys.argv[1]).iterdir():
    parser = (MMCIFParser if ".cif" in path.name else PDBParser)(QUIET=True)
    with gzip.open(path, "rt") as file:
        model = parser.get_structure("", file)[0]
    [peptide.get_phi_psi_list() for peptide in PPBuilder().build_peptides(model, aa_only=False)]
"""


def measure(scratch: Path) -> Iterator[Row]:
    yield reading(scratch)
    yield from energies(franchise.load("pdb30"))
    train, test = split_pdb30()
    fit = franchise.ramachandran.fit(train, quiet=True)
    yield from beside_molprobity(fit, test)
    yield from ranking(fit, test)


def reading(scratch: Path) -> Row:
    (folder := scratch / "structures").mkdir()
    files = [path for path in sorted((DATA / "structures").glob("*.gz")) if "1LZH" not in path.name]
    for number, path in zip(range(1000), itertools.cycle(files)):
        shutil.copy(path, folder / f"{number}-{path.name}")
    ours = m.franchise("angles", folder, "-o", scratch / "angles.csv", "--workers", 1)
    peer = m.run(sys.executable, "-W", "ignore", "-c", _BIOPYTHON, folder)
    return m.speed_row("`angles` on 1,000 files", ours.seconds, peer.seconds, "Biopython")


def energies(fit: franchise.Fit) -> Iterator[Row]:
    sequence = "".join(np.random.default_rng(0).choice(list(LETTERS), 100))
    angles = fit.sample_sequence(sequence, size=10_000, seed=0)
    exact, fast, axis = fit.energy(sequence), fit.energy(sequence, step=4), np.arange(-180, 181, 4)
    nodes = np.stack(np.meshgrid(axis, axis, indexing="ij"), -1)
    energy, gradient = fast(np.repeat(nodes[:, :, None], len(sequence), 2))
    values = np.concatenate([energy[..., None], gradient], -1)
    tables = [RegularGridInterpolator((axis, axis), values[:, :, i].copy()) for i in range(100)]
    peer = m.median_seconds(lambda: [table(angles[:, i]) for i, table in enumerate(tables)])
    ours = m.median_seconds(lambda: fast(angles))
    yield m.speed_row("Energy and gradient of a million residues, by table", ours, peer, "SciPy")

    some = angles[:20]
    energy, gradient = exact(some)
    yield Row("The tables' largest error", f"{np.abs(fast(some)[0] - energy).max():.2g} nats")
    slopes = [(exact(some + h)[0] - exact(some - h)[0]) / 2e-4 for h in 1e-4 * np.eye(2)]
    error, size = (np.linalg.norm(x, axis=-1) for x in (np.stack(slopes, -1) - gradient, gradient))
    yield Row(
        "The gradient's largest error against finite differences", f"{max((error / size).flat):.1e}"
    )


def beside_molprobity(fit: franchise.Fit, test: pd.DataFrame) -> Iterator[Row]:
    rows, percentile = read_rows(test, "both", None).rows, np.zeros(len(test))
    classes, axis = classify(rows), np.arange(-181, 182, 2)
    for number, name in enumerate(GRIDS):
        phi, psi, value = np.loadtxt(DATA / "top8000" / f"rama8000-{name}.data.gz").T
        grid = np.zeros((180, 180))
        grid[(phi.astype(int) + 179) // 2, (psi.astype(int) + 179) // 2] = 100 * value
        lookup = RegularGridInterpolator((axis, axis), np.pad(grid, 1, "wrap"))
        percentile[classes == number] = lookup(test[["phi", "psi"]][classes == number])
    theirs, ours = mark(rows, percentile), fit.predict(test)["mark"].to_numpy()
    for name in MARKS:
        counts = ", ".join(f"{(ours[theirs == name] == own).sum():,} {own}" for own in MARKS)
        yield Row(f"Marks of what Top8000 calls {name}", counts, f"{(theirs == name).sum():,}")
    flagged, doubted = ours != "favored", theirs != "favored"
    yield Row("Agreement on favored or not", f"{(flagged == doubted).mean():.2%}")
    yield Row("Flagged, of what Top8000 does not favor", f"{flagged[doubted].mean():.1%}")


def ranking(fit: franchise.Fit, test: pd.DataFrame) -> Iterator[Row]:
    rng, chain = np.random.default_rng(0), test.groupby(["structure", "chain"]).ngroup()
    looping = ~test["ss"].isin(["H", "E"]).to_numpy()
    follows = (chain.diff().eq(0) & test["resnum"].diff().eq(1)).to_numpy()
    run = np.cumsum(~(looping & np.roll(looping, 1) & follows))
    _, starts, lengths = np.unique(run, return_index=True, return_counts=True)
    loops = rng.choice(starts[lengths >= LOOP], LOOPS, replace=False)[:, None] + np.arange(LOOP)
    rivals = np.stack([np.roll(loops, shift, 0) for shift in range(RIVALS)])
    rows = test[["left", "residue", "right"]].iloc[np.tile(loops.ravel(), RIVALS)]
    rows = rows.assign(**{a: test[a].to_numpy()[rivals.ravel()] for a in ("phi", "psi")})
    ranks = []
    for table in (rows, rows.assign(left="", right="")):
        fits = fit.predict(table)["log_density"].to_numpy().reshape(rivals.shape).sum(2)
        ranks.append((fits[1:] > fits[0]).sum(0))
    first, beaten = zip(
        *(((r == 0).mean(), 1 - r.mean() / (RIVALS - 1)) for r in ranks), strict=True
    )
    for name, (ours, alone) in (("True loops ranked first", first), ("Rivals beaten", beaten)):
        yield Row(name, f"{ours:.1%}", f"without neighbors {alone:.1%}")
