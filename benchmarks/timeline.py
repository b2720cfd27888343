"""The timeline job beside scikit-learn's mixture and tomotopy's dynamic topics."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score as ari

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from benchmarks.mixture import DATA, bgm_density
from franchise.timeline._sections import sections
from tests.planted import life_errors, tracks

NIPS = m.SHARED / "data" / "topics" / "nips"

_DTM = """
import gzip, sys, pandas, tomotopy
years = pandas.read_csv(sys.argv[2])["year"] - 1987
model = tomotopy.DTModel(k=30, t=13, seed=1)
for line, year in zip(gzip.open(sys.argv[1], "rt"), years):
    pairs = [pair.split(":") for pair in line.split()[1:]]
    model.add_doc([word for word, count in pairs for _ in range(int(count))], timepoint=year)
model.train(300, workers=2)
"""


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore")  # that a peer has not converged
    scores = []
    for seed in range(5):
        table = tracks(seed)
        found = franchise.timeline.fit(table, columns="x,y", quiet=True).tree["summary"]
        scores.append((ari(table["track"], found["row_cluster"]), max(life_errors(table, found))))
    worst, late = min(score for score, _ in scores), max(error for _, error in scores)
    yield Row("Planted tracks, worst of 5", f"ARI {worst:.3f}; births and deaths off by {late}")
    for name, (table, held, options) in forecasts().items():
        ours, previous, every = np.mean(np.hstack([forecast(table, t, options) for t in held]), 1)
        peers = f"BGM on the previous epoch {previous:.3f}, on all {every:.3f}"
        yield Row(f"{name} forecasts, nats a row", f"{ours:.3f}", peers)
    yield from papers(scratch)

    runs = []
    for repeats in (4, 40):
        table = pd.concat(tracks(i).eval(f"time = time + {25 * i}") for i in range(repeats))
        table[["time", "x", "y"]].to_csv(scratch / "tracks.csv", index=False)
        runs.append(m.fit("timeline", scratch / "tracks.csv", scratch / "fit.nc"))
    yield m.time_row("1,000 epochs, wall time", runs[1].seconds, runs[0].seconds, "a tenth")
    yield m.memory_row("Its peak memory", runs[1].gigabytes, runs[0].gigabytes, "a tenth")


def forecasts() -> dict[str, tuple[pd.DataFrame, np.ndarray, dict]]:
    world, days = (pd.read_csv(DATA / f"{name}.csv") for name in ("gapminder", "seattle_weather"))
    world = world.assign(time=world["year"], income=np.log(world["gdpPercap"]))
    days = days.assign(time=days["date"].str[:7])
    return {
        "Gapminder": (world[["time", "lifeExp", "income"]], np.unique(world["time"])[-6:], {}),
        "Seattle": (
            days[["time", "temp_max", "temp_min", "wind"]],
            np.unique(days["time"])[-12:],
            {},
        ),
    }


def forecast(table: pd.DataFrame, epoch: object, options: dict) -> np.ndarray:
    train, test = table[table["time"] < epoch], table[table["time"] == epoch]
    ours = franchise.timeline.fit(train, quiet=True, **options).predict(test)["log_density"]
    parts = train[train["time"] == train["time"].max()], train
    return np.array(
        [ours, *(bgm_density(x.iloc[:, 1:].values, test.iloc[:, 1:].values) for x in parts)]
    )


def papers(scratch: Path) -> Iterator[Row]:
    train, years, result = NIPS / "train.ldac.gz", NIPS / "train_metadata.csv", scratch / "nips.nc"
    flags = "--vocabulary", NIPS / "vocab.txt", "--metadata", years, "--time", "year"
    runs, scores = [], []
    for limit in ([], ["--window=13", "--decay=inf", "--drift=0"], ["--window=0"]):
        runs.append(m.fit("timeline", train, result, *flags, *limit))
        fit = franchise.load(result)
        if not limit:
            sections(fit)[1].figure.savefig(m.ROOT / "docs" / "images" / "timeline.png", dpi=90)
        scores.append(fit.score(NIPS / "test.ldac.gz", metadata=NIPS / "test_metadata.csv"))
    limits = "one mixture {1:.4f}, one for each year {2:.4f}".format(*scores)
    yield Row("NIPS, held-out nats a token", f"{scores[0]:.4f}", limits)
    peer = m.run(sys.executable, "-W", "ignore", "-c", _DTM, train, years)
    yield m.time_row("Its wall time", runs[0].seconds, peer.seconds, "DTModel")
    yield m.memory_row("Its peak memory", runs[0].gigabytes, peer.gigabytes, "DTModel")
