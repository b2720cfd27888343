"""The ramachandran job beside a tuned kernel density estimate, and beside plain NumPy."""

import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from franchise.models.ramachandran.model import State
from franchise.models.ramachandran.tiles import Residues
from franchise.ramachandran._read import read_rows
from tests.models.ramachandran.planted import planted_angles, sizes_from

DATA = m.SHARED / "data" / "ramachandran"


def split_pdb30() -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.read_parquet(DATA / "pdb30.parquet")
    held = [name for name in table["structure"].unique() if zlib.crc32(name.encode()) % 5 == 0]
    return table[~table["structure"].isin(held)], table[table["structure"].isin(held)]


def measure(scratch: Path) -> Iterator[Row]:
    result = scratch / "fit.nc"
    m.fit("ramachandran", DATA / "example.csv.gz", result, "--tune", 1, "--draws", 1)  # compiles
    yield example_counts(result)
    yield from planted_counts()
    yield from beside_kde("Loops", DATA / "loops_train.csv.gz", DATA / "loops_test.csv.gz", result)

    train, test = (rows.drop(columns="omega") for rows in split_pdb30())
    train.to_csv(scratch / "train.csv", index=False)
    test.to_csv(scratch / "test.csv", index=False)
    yield from beside_kde("pdb30", scratch / "train.csv", scratch / "test.csv", result)

    train.to_parquet(table := scratch / "train.parquet", row_group_size=500_000)
    fit = partial(m.fit, "ramachandran", table, result, "--chains=1")
    one, two = m.in_turns(partial(fit, "--workers=1"), partial(fit, "--workers=2"))
    yield m.speed_row("pdb30, one chain on two workers", two, one, "one worker")

    part, tenth = (m.first_part("ramachandran", rows) for rows in (train, train[::10]))
    seconds, state = m.sweep_seconds(part, tune=40)
    rows = read_rows(train, "both", None).usable_rows()
    plain = m.median_seconds(lambda: numpy_sweep(rows, state), times=1)
    yield m.speed_row("pdb30, a sweep on one core", seconds, plain, "NumPy")
    small, _ = m.sweep_seconds(tenth, tune=40)
    yield m.time_row("A sweep at ten times the rows", seconds, small, "a tenth")


def example_counts(result: Path) -> Row:
    counts = []
    for flags in ((), ("--capacity=600",), ("--tune=1500",)):
        m.fit("ramachandran", DATA / "example.csv.gz", result, *flags)
        counts.append(float(franchise.load(result).tree["posterior"]["n_components"].mean()))
    return Row(
        "The example's components: default, `--capacity 600`, `--tune 1500`",
        ", ".join(f"{count:.0f}" for count in counts),
        ratio=f"{max(counts) / min(counts):.2f}",
    )


def planted_counts() -> Iterator[Row]:
    for neighbors in ("both", "left"):
        table = planted_angles(12, 10_000)
        counts = [(sizes_from(table, neighbors, first) > 0).sum(1).mean() for first in (1, 64)]
        yield Row(
            f"12 planted components, `--neighbors {neighbors}`: from one, from a full capacity",
            ", ".join(f"{count:.1f}" for count in counts),
        )


def beside_kde(name: str, train: Path, test: Path, result: Path) -> Iterator[Row]:
    ours, kde = m.fit("ramachandran", train, result), m.yardstick("ramachandran_kde", train, test)
    score = float(m.franchise("score", result, test).output)
    yield Row(f"{name}, held-out nats per residue", f"{score:.4f}", f"KDE {kde.output}")
    yield m.time_row(f"{name}, wall time", ours.seconds, kde.seconds, "KDE")
    yield m.memory_row(f"{name}, peak memory", ours.gigabytes, kde.gigabytes, "KDE")


def numpy_sweep(rows: Residues, state: State) -> None:
    """Seat each triplet's rows in float32, at each dish's nearest image alone. It draws no more."""
    rng, (residue, left, right) = np.random.default_rng(0), state.hierarchy.weights
    mean = np.float32(state.dishes.mean)
    precision = np.float32(np.linalg.inv(state.dishes.covariance))
    (a, b), (_, c) = precision.transpose(1, 2, 0).copy()
    height, turn = np.sqrt(a * c - b * b), np.float32(2 * np.pi)
    groups = pd.DataFrame(dict(zip("lcr", rows[:3], strict=True))).groupby(list("lcr")).indices
    pieces = [
        (key, rows[i : i + 64]) for key, rows in groups.items() for i in range(0, len(rows), 64)
    ]
    for (before, center, after), members in pieces:  # small enough to stay in the cache
        x, y = (rows.angles[members, axis, None] - mean[:, axis] for axis in (0, 1))
        x, y = x - turn * np.rint(x / turn), y - turn * np.rint(y / turn)
        weights = np.float32(residue[center] * left[center, before] * right[center, after]) * height
        weights = np.maximum(weights, 1e-9)  # subnormal products would be slow
        exponent = np.maximum(-0.5 * (a * x * x + c * y * y) - b * x * y, -60)
        sums = np.cumsum(weights * np.exp(exponent), 1)
        targets = rng.random((len(sums), 1), np.float32) * sums[:, -1:]
        np.bincount((sums < targets).sum(1), minlength=len(mean))
