"""A fit from pdb30 beside the two other choices, and how often `compare` is wrong."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from tests.workflows.ramachandran.peptide import trajectory

DATA = m.SHARED / "data" / "ramachandran"
BRIEF = {"chains": 1, "tune": 0, "draws": 1}  # intervals from blocks do not depend on the sampler
SPLITS = 10


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore", franchise.InputWarning)
    yield from adapting()
    yield from comparing()


def fit(rows: pd.DataFrame, **options: Any) -> tuple[franchise.ramachandran.Fit, float]:
    began = time.process_time()
    made = franchise.ramachandran.fit(rows, quiet=True, workers=1, **options)
    return made, time.process_time() - began


def adapting() -> Iterator[Row]:
    family = pd.read_csv(DATA / "trypsins.csv.gz")
    tests = {"trypsins": family[family["part"] == "test"], "loops": DATA / "loops_test.csv.gz"}
    ready = {name: franchise.load("pdb30").score(rows) for name, rows in tests.items()}
    fit(family[:100], from_="pdb30", **BRIEF)  # compiles
    for parts in (["few"], ["few", "more"]):
        rows = family[family["part"].isin(parts)]
        (adapted, ours), (alone, theirs) = fit(rows, from_="pdb30"), fit(rows)
        size = f"`--from pdb30` on {rows['structure'].nunique()} chains"
        for name, test in tests.items():
            peers = f"from nothing {alone.score(test):.3f}, pdb30 {ready[name]:.3f}"
            yield Row(f"{size}, nats per residue of {name}", f"{adapted.score(test):.3f}", peers)
        yield m.time_row(f"{size}, processor time", ours, theirs, "from nothing")


def halves(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    names = np.random.default_rng(seed).permutation(rows["structure"].unique())
    return rows.assign(half=np.where(rows["structure"].isin(names[::2]), "a", "b"))


def comparing() -> Iterator[Row]:
    example, family = (pd.read_csv(DATA / f"{name}.csv.gz") for name in ("example", "trypsins"))
    for name, rows in {"the example": example, "the trypsins": family}.items():
        tables = [by_groups(halves(rows, seed), "half") for seed in range(SPLITS)]
        yield wrong_row(f"Halves of {name}, as groups", tables)
    runs = (
        pd.concat([trajectory("a", seed, 2000), trajectory("b", SPLITS + seed, 2000)])
        for seed in range(SPLITS)
    )
    yield wrong_row("Two runs of a peptide", [by_groups(one, "field", "position") for one in runs])

    found = []
    for seed in range(SPLITS):
        table = by_groups(planted(halves(example, seed)), "half").query("differs")
        hits = "residue == 'LEU' and measure == 'phi'", "residue == 'ASP' and measure == 'share'"
        found.append([(table.query(hit)["basin"] == "alpha").any() for hit in hits])
    for what, times in zip(("LEU's φ by 5°", "a third of ASP"), np.sum(found, 0), strict=True):
        yield Row(f"Planted in the alpha basin: a shift of {what}", f"found in {times} of {SPLITS}")

    tables = []
    for seed in range(3):
        split = halves(example, seed).groupby("half")
        first, second = (fit(rows, chains=1, tune=72, draws=40)[0] for _, rows in split)
        tables.append(first.compare(second))
    yield wrong_row("Halves of the example, as two results without blocks", tables)


def by_groups(rows: pd.DataFrame, group: str, by: str = "residue") -> pd.DataFrame:
    return fit(rows, group=group, **BRIEF)[0].compare(by=by)


def planted(rows: pd.DataFrame) -> pd.DataFrame:
    helical = (rows["half"] == "b") & (rows["phi"] < 0) & rows["psi"].between(-120, 50)
    rows.loc[helical & (rows["residue"] == "LEU"), "phi"] -= 5
    rows.loc[helical & (rows["residue"] == "ASP") & (rows.index % 3 == 0), "psi"] = 140
    return rows


def wrong_row(name: str, tables: list[pd.DataFrame]) -> Row:
    """The peer is the usual test of two proportions, which takes rows as independent."""
    table = pd.concat(tables)
    shares = table[table["measure"] == "share"]
    variance = sum(
        shares[f"{side}_value"] * (1 - shares[f"{side}_value"]) / shares[f"{side}_rows"]
        for side in ("first", "second")
    )
    naive = (shares["difference"].abs() > 1.96 * np.sqrt(variance)).mean()
    ours = (
        f"{table['differs'].mean():.1%} of {len(table):,}; of shares {shares['differs'].mean():.1%}"
    )
    return Row(f"{name}: intervals that exclude 0", ours, f"independent rows {naive:.1%}")
