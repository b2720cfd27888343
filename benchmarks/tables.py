"""`mixture` on tables of numbers, categories and counts, beside StepMix and `IterativeImputer`."""

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import adjusted_rand_score as ari

import franchise
from benchmarks import measure as m
from benchmarks.latent_classes import best_stepmix
from benchmarks.measure import Row
from tests.planted import gaussian_clusters, latent_classes

NMES = m.SHARED / "data" / "mixtures" / "nmes.csv.gz"


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore")  # that a peer has not converged
    yield from planted(1_000)
    yield from planted(20_000)
    yield from survey()
    yield from hidden_cells()
    yield small_groups()
    yield from million(scratch)


def fit(table: pd.DataFrame, **options: object) -> franchise.mixture.Fit:
    return franchise.mixture.fit(table, quiet=True, **options)


def planted(rows: int) -> Iterator[Row]:
    """Each table has a seed of its own, which is also its fit's."""
    tables, truths, likeliest = zip(*(latent_classes(rows, seed) for seed in range(3)), strict=True)
    fits = [fit(table, seed=seed) for seed, table in enumerate(tables)]
    found = [one.tree["summary"]["row_cluster"] for one in fits]
    ours, best = (", ".join(f"{x:.3f}" for x in map(ari, truths, y)) for y in (found, likeliest))
    yield Row(f"4 planted classes in {rows:,} rows, ARI by seed", ours, f"true parameters {best}")
    yield m.mixing_row(f"Those {rows:,} rows", fits)


def folds_of(table: pd.DataFrame) -> Iterator[tuple[np.ndarray, franchise.mixture.Fit]]:
    """The rows held out, and a fit to the others whose seed is the fold's number."""
    for fold in range(5):
        held = table.index % 5 == fold
        yield held, fit(table[~held], group="region", seed=fold)


def survey() -> Iterator[Row]:
    folds = list(folds_of(table := pd.read_csv(NMES)))
    densities = [
        [found.score(table[held]), *best_stepmix(table[~held], table[held], found._kinds)]
        for held, found in folds
    ]
    ours, *peers = np.mean(densities, 0)
    peer = "StepMix {:.3f}; with negative binomials {:.3f}".format(*peers)
    yield Row("Health survey, held-out nats", f"{ours:.3f}", peer)
    yield m.mixing_row("Health survey", (found for _, found in folds[:3]))


def hidden_cells() -> Iterator[Row]:
    table = pd.read_csv(NMES)
    hidden = (np.random.default_rng(0).random(table.shape) < 0.1) & (table.columns != "region")
    folds = list(folds_of(holed := table.mask(hidden)))
    ours = pd.concat(found.predict(holed[held], fill=True) for held, found in folds).sort_index()
    peer = pd.concat(impute(holed, held) for held, _ in folds).sort_index()
    for name, columns in (
        ("categories right", table.drop(columns="region").select_dtypes(exclude="number")),
        ("error of counts", folds[0][1]._kinds.counts),
        ("error of numbers", ["age", "income"]),
        ("error of years of school", ["school"]),
    ):
        own, other = (filling_score(table[list(columns)], holed, one) for one in (ours, peer))
        yield Row(f"Its hidden cells, {name}", f"{own:.3f}", f"IterativeImputer {other:.3f}")


def impute(holed: pd.DataFrame, held: np.ndarray) -> pd.DataFrame:
    """Categories are columns of zeros and ones, of which the largest wins."""
    numbers, text = holed.select_dtypes("number"), holed.select_dtypes(exclude="number")
    parts = {n: pd.get_dummies(text[n], dtype=float).mask(text[n].isna(), axis=0) for n in text}
    wide = pd.concat([numbers, *(part.iloc[:, 1:] for part in parts.values())], axis=1).to_numpy()
    values = IterativeImputer(random_state=0).fit(wide[~held]).transform(wide[held])
    edges = np.cumsum([numbers.shape[1], *(part.shape[1] - 1 for part in parts.values())])
    found = pd.DataFrame(values[:, : edges[0]], holed.index[held], numbers.columns)
    for (name, part), (first, end) in zip(parts.items(), itertools.pairwise(edges), strict=True):
        own = values[:, first:end]
        found[name] = part.columns[np.c_[1 - own.sum(1), own].argmax(1)]
    return found


def filling_score(truth: pd.DataFrame, holed: pd.DataFrame, filled: pd.DataFrame) -> float:
    """The share that is right, or the RMSE in standard deviations, averaged over the columns."""
    scores = []
    for name, own in truth.items():
        right, found = own[hidden := holed[name].isna()], filled[name][hidden]
        numeric = own.dtype.kind in "if"
        scores.append(
            np.sqrt(np.mean((found - right) ** 2)) / own.std()
            if numeric
            else np.mean(found == right)
        )
    return float(np.mean(scores))


def small_groups() -> Row:
    """Each of 20 groups has 10 rows to fit, and 10 that are held out."""
    table = latent_classes(400, groups=20)[0]
    train, test = (table[table.index % 2 == half] for half in range(2))
    kinds = {
        "columns": "x0,x1",
        "counts": list(table.filter(regex="^n")),
        "categorical": list(table.filter(regex="^c")),
    }
    ours, pooled = fit(train, group="group", **kinds).score(test), fit(train, **kinds).score(test)
    apart = [fit(own, **kinds).score(test[test["group"] == g]) for g, own in train.groupby("group")]
    return Row(
        "Planted groups of 10 rows, held-out nats",
        f"{ours:.3f}",
        f"pooled {pooled:.3f}, separate {np.mean(apart):.3f}",
    )


def million(scratch: Path) -> Iterator[Row]:
    path, result = scratch / "million.parquet", scratch / "fit.nc"
    pd.DataFrame(gaussian_clusters(20, 10**6, 20)[1]).add_prefix("x").to_parquet(path)
    plain = m.fit("mixture", path, result)
    table, truth, likeliest = latent_classes(10**6, 0, 20, numbers=6, categories=8, counts=6)
    table.to_parquet(path)
    mixed, found = m.fit("mixture", path, result), franchise.load(result).tree["summary"]
    outcome = f"{found.sizes['cluster']} found, ARI {ari(truth, found['row_cluster']):.3f}"
    yield Row(
        "A million rows of 20 classes in 20 mixed columns",
        outcome,
        f"true parameters {ari(truth, likeliest):.3f}",
    )
    yield m.time_row("Its wall time", mixed.seconds, plain.seconds, "20 numeric columns")
