"""Topics with times beside topics without, on the year that follows the fit."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from franchise._formats.corpus.numbered import read_ldac
from tests.workflows.topics.planted import history, life_errors

NIPS = m.SHARED / "data" / "topics" / "nips"


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore", franchise.InputWarning)
    errors = [
        max(life_errors(franchise.topics.fit(history(seed, *shape), time="year", quiet=True)))
        for seed, shape in enumerate([(400, 10), (100, 60), (30, 400)], 10)
    ]
    yield Row("Planted births and deaths, worst error in epochs", f"{max(errors):g}")
    yield from papers(scratch)
    yield from speeches(scratch)


def papers(scratch: Path) -> Iterator[Row]:
    words, parts = len((NIPS / "vocab.txt").read_text().split()), ("train", "test")
    counts = sparse.vstack([read_ldac(NIPS / f"{part}.ldac.gz", words) for part in parts], "csr")
    table = pd.concat([pd.read_csv(NIPS / f"{part}_metadata.csv") for part in parts])
    years, data, result = table["year"].to_numpy(), scratch / "nips.mtx", scratch / "nips.nc"

    def fit(rows: np.ndarray, *flags: str) -> m.Run:
        io.mmwrite(data, counts[rows])
        table[rows].to_csv(metadata := scratch / "years.csv", index=False)
        files = "--vocabulary", NIPS / "vocab.txt", "--metadata", metadata
        return m.fit("topics", data, result, *files, *flags)

    for year in (1997, 1998, 1999):
        test = counts[years == year]
        run = fit(years < year, "--time", "year")
        ours = franchise.load(result).score(test, metadata=table[years == year])
        plain, every = fit(years < year), franchise.load(result).score(test)
        _, last = fit(years == year - 1), franchise.load(result).score(test)
        peers = f"without times {every:.0f}, on {year - 1} alone {last:.0f}"
        yield Row(
            f"NIPS {year}, perplexity", f"{ours:.0f}", peers, f"{ours / min(every, last):.3f}"
        )
    yield m.time_row("The last fit's wall time", run.seconds, plain.seconds, "without times")
    yield m.memory_row("Its peak memory", run.gigabytes, plain.gigabytes, "without times")


def speeches(scratch: Path) -> Iterator[Row]:
    table, result = pd.read_csv(m.ROOT / "examples" / "speeches.csv.gz"), scratch / "speeches.nc"
    table.query("date < '2015'").to_csv(train := scratch / "speeches.csv", index=False)
    test, found = table.query("'2015' < date < '2017'"), []
    for flags in (["--time=date", "--epoch=year"], []):
        run = m.fit("topics", train, result, *flags)
        found.append((franchise.load(result).score(test), run.seconds))
    (ours, plain), seconds = zip(*found, strict=True)
    name = "The speeches of 2015 and 2016, perplexity"
    yield Row(name, f"{ours:.0f}", f"without times {plain:.0f}", f"{ours / plain:.3f}")
    yield m.time_row("That fit's wall time, with 68 epochs", *seconds, "without times")
