"""Reading beside Biopython, energies beside SciPy, marks beside MolProbity, z beside tortoize."""

import gzip
import itertools
import json
import shutil
import subprocess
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
from franchise.ramachandran._marks import MARKS, classify, mark
from franchise.ramachandran._names import LETTERS
from franchise.ramachandran._read import read_rows
from franchise.ramachandran._top8000 import GRIDS

THESEUS = Path("/usr/share/doc/theseus/examples")  # Debian's theseus-examples
BASINS = (-63, -43), (-120, 130), (-65, 145), (60, 40), (-90, 0), (90, 0)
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
    yield from reading(scratch)
    yield from energies(franchise.load("pdb30"))
    train, test = split_pdb30()
    like_ready = franchise.ramachandran.fit(train, capacity=256, keep=8, quiet=True)
    yield from beside_molprobity(like_ready, test)
    yield from z_scores(test)
    if shutil.which("tortoize") and THESEUS.is_dir():
        yield beside_tortoize(scratch)
    yield from ranking(franchise.ramachandran.fit(train, quiet=True), test)


def reading(scratch: Path) -> Iterator[Row]:
    (folder := scratch / "structures").mkdir()
    files = [path for path in sorted((DATA / "structures").glob("*.gz")) if "1LZH" not in path.name]
    for number, path in zip(range(1000), itertools.cycle(files)):
        shutil.copy(path, folder / f"{number}-{path.name}")
    ours = m.franchise("angles", folder, "-o", scratch / "angles.csv", "--workers", 1)
    peer = m.run(sys.executable, "-W", "ignore", "-c", _BIOPYTHON, folder)
    yield m.speed_row("`angles` on 1,000 files", ours.seconds, peer.seconds, "Biopython")
    judged = m.franchise("validate", folder, "-o", scratch / "judged.csv", "--workers", 1)
    yield m.time_row("`validate` on them", judged.seconds, ours.seconds, "`angles`")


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
    judged = franchise.validate(test, model=fit, by_residue=True)
    theirs, ours = mark(rows, percentile), judged["mark"].to_numpy()
    same = (judged["top8000_mark"] == theirs).mean()
    yield Row("`top8000_mark` the same as SciPy's reading of the grids", f"{same:.3%}")
    for name in MARKS:
        counts = ", ".join(f"{(ours[theirs == name] == own).sum():,} {own}" for own in MARKS)
        yield Row(f"Marks of what Top8000 calls {name}", counts, f"{(theirs == name).sum():,}")
    flagged, doubted = ours != "favored", theirs != "favored"
    yield Row("Agreement on favored or not", f"{(flagged == doubted).mean():.2%}")
    yield Row("Flagged, of what Top8000 does not favor", f"{flagged[doubted].mean():.1%}")


def z_scores(test: pd.DataFrame) -> Iterator[Row]:
    chains = test.assign(structure=test["structure"] + test["chain"])
    found = franchise.validate(chains)
    for name, least, most in (
        ("under 100", 0, 99),
        ("100 to 399", 100, 399),
        ("400 or more", 400, 1e9),
    ):
        z = found["z"][found["residues"].between(least, most)]
        yield Row(f"z of {len(z):,} chains of {name} residues", f"{z.mean():.2f} ± {z.std():.2f}")
    some = chains[chains["structure"].isin(found["structure"][::8])]
    angles = some[["phi", "psi"]].to_numpy()
    offsets = (angles[:, None] - BASINS + 180) % 360 - 180
    nearest = offsets[np.arange(len(some)), (offsets**2).sum(2).argmin(1)]
    noise = np.random.default_rng(0).normal(size=angles.shape)
    for name, moves in (
        ("Mean z with jitter of 0°, 5° and 15°", [size * noise for size in (0, 5, 15)]),
        (
            "Mean z when drawn 30, 50 and 80% toward six basins",
            [-x * nearest for x in (0.3, 0.5, 0.8)],
        ),
    ):
        tables = (some.assign(phi=x[:, 0], psi=x[:, 1]) for x in angles + np.array(moves))
        yield Row(name, ", ".join(f"{franchise.validate(t)['z'].mean():.1f}" for t in tables))


def beside_tortoize(scratch: Path) -> Row:
    """It needs a header, a chain's letter and the elements, so it is given a tidied copy."""
    theirs, copy = {}, scratch / "tidy.pdb"
    header = [
        f"{'HEADER    PROTEIN':<50}01-JAN-00   1XXX",
        f"CRYST1{'    1.000' * 3}{'  90.00' * 3} P 1           1",
    ]
    for path in sorted(THESEUS.glob("*/*.pdb.gz"))[::4]:
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        atoms = [f"{line[:72]:<77}{line[13]}" for line in lines if line.startswith("ATOM")]
        copy.write_text("".join(f"{line:<80}\n" for line in [*header, *atoms, "END"]))
        if not (done := subprocess.run(["tortoize", copy], capture_output=True)).returncode:
            theirs[path] = json.loads(done.stdout)["model"]["1"]["ramachandran-z"]
    ours = franchise.validate(list(theirs))["z"]
    correlation = np.corrcoef(ours, list(theirs.values()))[0, 1]
    return Row(f"z's correlation with tortoize's on {len(ours)} chains", f"{correlation:.2f}")


def ranking(fit: franchise.Fit, test: pd.DataFrame) -> Iterator[Row]:
    both = ranks(fit, test), ranks(fit, test.assign(left="", right=""))
    first, beaten = zip(
        *(((r == 0).mean(), 1 - r.mean() / (RIVALS - 1)) for r in both), strict=True
    )
    for name, (ours, alone) in (("True loops ranked first", first), ("Rivals beaten", beaten)):
        yield Row(name, f"{ours:.1%}", f"without neighbors {alone:.1%}")


def ranks(fit: franchise.Fit, test: pd.DataFrame) -> np.ndarray:
    """For each loop, how many other loops' angles suit its sequence better than its own."""
    rng, chain = np.random.default_rng(0), test.groupby(["structure", "chain"]).ngroup()
    looping = ~test["ss"].isin(["H", "E"]).to_numpy()
    follows = (chain.diff().eq(0) & test["resnum"].diff().eq(1)).to_numpy()
    run = np.cumsum(~(looping & np.roll(looping, 1) & follows))
    _, starts, lengths = np.unique(run, return_index=True, return_counts=True)
    loops = rng.choice(starts[lengths >= LOOP], LOOPS, replace=False)[:, None] + np.arange(LOOP)
    rivals = np.stack([np.roll(loops, shift, 0) for shift in range(RIVALS)])
    rows = test[["left", "residue", "right"]].iloc[np.tile(loops.ravel(), RIVALS)]
    rows = rows.assign(**{a: test[a].to_numpy()[rivals.ravel()] for a in ("phi", "psi")})
    structure, resnum = np.divmod(np.arange(len(rows)), LOOP)
    found = fit.predict(rows.assign(structure=structure, chain="A", resnum=resnum))
    fits = found["log_density"].to_numpy().reshape(rivals.shape).sum(2)
    return (fits[1:] > fits[0]).sum(0)
