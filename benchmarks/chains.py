"""Linked residues beside unlinked ones, coordinates beside NumPy, and OpenMM's energy."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openmm.app
import pandas as pd

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from benchmarks.proteins import ranks
from benchmarks.ramachandran import DATA, split_pdb30
from franchise.models.ramachandran import geometry
from franchise.ramachandran._names import LETTERS
from tests.workflows.ramachandran.test_openmm import energy_in_kt

ANGLES = ["phi", "psi", "omega"]
SAMPLED = 400  # test chains


def measure(scratch: Path) -> Iterator[Row]:
    train, test = (rows.drop(columns="omega") for rows in split_pdb30())
    train.drop(columns="ss").to_parquet(table := scratch / "train.parquet", row_group_size=500_000)
    paths = scratch / "linked.nc", scratch / "plain.nc"
    m.fit("ramachandran", DATA / "example.csv.gz", paths[0], "--linked", "--tune=1", "--draws=1")
    ours = m.fit("ramachandran", table, paths[0], "--linked")
    peer = m.fit("ramachandran", table, paths[1])
    yield m.time_row("pdb30, wall time", ours.seconds, peer.seconds, "unlinked")
    yield m.memory_row("Its peak memory", ours.gigabytes, peer.gigabytes, "unlinked")
    fits = list(map(franchise.load, paths))
    scores = [fit.score(test) for fit in fits]
    yield Row("Its held-out nats per residue", f"{scores[0]:.3f}", f"unlinked {scores[1]:.3f}")
    yield helix_lengths(fits, test)
    first = [(ranks(fit, test) == 0).mean() for fit in fits]
    yield Row("True loops ranked first", f"{first[0]:.1%}", f"unlinked {first[1]:.1%}")
    yield from coordinates(scratch)
    yield in_openmm(scratch)


def helix_lengths(fits: list[franchise.Fit], test: pd.DataFrame) -> Row:
    run = (test.groupby(["structure", "chain"])["resnum"].diff() != 1).cumsum()
    runs = [rows for _, rows in test.groupby(run) if len(rows) >= 20]
    runs = runs[:: len(runs) // SAMPLED]
    real = mean_helix([rows[["phi", "psi"]].to_numpy()[None] for rows in runs])
    linked, plain = (
        mean_helix([fit.sample_sequence(list(r["residue"]), size=5, seed=0) for r in runs])
        for fit in fits
    )
    peers = f"real {real:.2f}, unlinked {plain:.2f}"
    return Row("Mean run of helical residues", f"{linked:.2f}", peers, f"{linked / real:.2f}")


def mean_helix(chains: list[np.ndarray]) -> float:
    helical = [(np.abs(angles - [-65, -40]) < [35, 30]).all(2) for angles in chains]
    starts = sum(one[:, 0].sum() + (one[:, 1:] & ~one[:, :-1]).sum() for one in helical)
    return sum(one.sum() for one in helical) / starts


def coordinates(scratch: Path) -> Iterator[Row]:
    sequence = "".join(np.random.default_rng(0).choice(list(LETTERS), 100))
    fit = franchise.load("pdb30-linked")
    drawn = fit.sample_backbones(sequence, size=10_000)
    angles = np.radians(np.nan_to_num(np.stack([drawn[a] for a in ANGLES], 2), nan=180))
    ours = m.median_seconds(lambda: geometry.build(angles))
    peer = m.median_seconds(lambda: numpy_build(angles), times=3)
    yield m.speed_row("Atoms of 10,000 backbones of 100 residues", ours, peer, "NumPy")
    whole = m.median_seconds(lambda: fit.sample_backbones(sequence, size=10_000), times=3)
    yield m.time_row("With their linked angles drawn too", whole, peer, "NumPy's atoms")

    drawn = fit.sample_backbones(sequence, size=500, output=scratch / "chains.pdb")
    back = franchise.angles(scratch / "chains.pdb", all_models=True)
    errors = [(back[a] - drawn[a].values.ravel() + 180) % 360 - 180 for a in ANGLES]
    yield Row("Largest error of angles read back from PDB", f"{np.nanmax(np.abs(errors)):.2f}°")


def numpy_build(angles: np.ndarray) -> np.ndarray:
    """The natural extension reference frame, one atom at a time for the whole batch."""

    def place(three: list[np.ndarray], length: float, bend: float, turn: np.ndarray) -> np.ndarray:
        a, b, c = three
        x = (c - b) / np.linalg.norm(c - b, axis=1, keepdims=True)
        z = np.cross(b - a, x)
        z /= np.linalg.norm(z, axis=1, keepdims=True)
        across = np.cos(turn)[:, None] * np.cross(z, x) + np.sin(turn)[:, None] * z
        return c + length * (np.sin(np.radians(bend)) * across - np.cos(np.radians(bend)) * x)

    chain, atoms = list(np.eye(3)[:, None].repeat(len(angles), 1)), []
    for i, (phi, psi, omega) in enumerate(angles.transpose(1, 2, 0)):
        chain.append(place(chain[-3:], 1.329, 116.2, angles[:, max(i - 1, 0), 1]))
        chain.append(place(chain[-3:], 1.458, 121.7, omega))
        chain.append(place(chain[-3:], 1.525, 111.2, phi))
        n, ca, c = chain[-3:]
        beta = place([n, c, ca], 1.530, 110.1, np.full(len(phi), np.radians(122.6)))
        atoms.append([n, ca, c, place([n, ca, c], 1.231, 120.8, psi + np.pi), beta])
    return np.array(atoms)


def in_openmm(scratch: Path) -> Row:
    """One residue at a time, so that errors cannot cancel."""
    fit, rng, errors = franchise.load("pdb30"), np.random.default_rng(0), []
    for _ in range(40):
        sequence = "".join(rng.choice(list(LETTERS), 3))
        drawn = fit.sample_backbones(sequence, size=50, output=scratch / "three.pdb")
        pdb = openmm.app.PDBFile(str(scratch / "three.pdb"))
        ours = fit.energy(sequence)(np.stack([drawn["phi"], drawn["psi"]], 2))[0][:, 1]
        frames = [pdb.getPositions(frame=frame) for frame in range(len(ours))]
        theirs = energy_in_kt(fit.cmap_force(pdb.topology), *frames)
        errors.append(np.abs(theirs - ours))
    return Row("OpenMM's largest error in 2,000 drawn residues", f"{np.max(errors):.3f} kT")
