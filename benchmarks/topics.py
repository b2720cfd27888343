"""The topics job beside tomotopy's LDA and HDP."""

import gzip
import json
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tomotopy
from scipy import sparse

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from franchise._formats.corpus.numbered import read_uci
from tests.workflows.topics.planted import planted_topics, recovery

DATA = m.SHARED / "data" / "topics"
HDP_PERPLEXITY = 2201  # what tomotopy's HDP reaches on AP, at its best settings


def measure(scratch: Path) -> Iterator[Row]:
    result = scratch / "fit.nc"
    fit("ap", result, "--tune", 25, "--draws", 2)  # compiles
    for name in ("ap", "nips"):
        ours, lda = fit(name, result), scored(name, "lda", "--workers", 2)
        title, perplexity = name.upper(), scored(name, result)["perplexity"]
        yield Row(f"{title}, perplexity", f"{perplexity:.0f}", f"LDA {lda['perplexity']:.0f}")
        pooled = float(m.franchise("score", result, DATA / name / "test.ldac.gz").output)
        yield Row(f"{title}, `score`, which pools the chains", f"{pooled:.0f}")
        yield m.time_row(f"{title}, wall time", ours.seconds, lda["seconds"], "LDA")
    yield race(result)
    yield from sweeps(scratch)
    yield from newsgroups()
    yield titles(scratch)
    yield from planted()


def titles(scratch: Path) -> Row:
    table, results = DATA / "titles.csv.gz", [scratch / f"{seed}.nc" for seed in range(2)]
    for seed, result in enumerate(results):
        m.fit("topics", table, result, "--seed", seed)
    ours, lda = (
        json.loads(m.yardstick("topic_quality", table, *given).output)["nmi"]
        for given in (results, ("--lda", 20))
    )
    return Row("20,000 titles, NMI with their tags", f"{ours:.3f}", f"LDA told 20 {lda:.3f}")


def planted() -> Iterator[Row]:
    speeches = m.ROOT / "examples" / "speeches.csv.gz"
    fits = (franchise.topics.fit(speeches, capacity=20, seed=i, quiet=True) for i in range(3))
    largest = ", ".join(f"{float(fit.tree['summary']['share'].max()):.0%}" for fit in fits)
    yield Row("The speeches at `--capacity 20`, the largest topic's tokens, by seed", largest)
    for count, length, documents in ((10, 6, 4000), (30, 6, 15_000), (10, 80, 400), (30, 80, 1500)):
        counts, truth = planted_topics(count, length, documents)
        found, extra = zip(
            *(
                recovery(franchise.topics.fit(counts, capacity=k, seed=i, quiet=True), truth)
                for i, k in enumerate((2 * count, None, 1000))
            ),
            strict=True,
        )
        yield Row(
            f"{count} planted topics in {documents:,} documents of {length} words",
            f"{', '.join(map(str, found))} found; the largest other has {max(extra):.1%}",
        )


def fit(name: str, result: Path, *flags: object, train: Path | None = None) -> m.Run:
    flags = "--vocabulary", DATA / name / "vocab.txt", "--workers", 2, *flags
    return m.fit("topics", train or DATA / name / "train.ldac.gz", result, *flags)


def scored(name: str, *arguments: object) -> dict[str, float]:
    return json.loads(m.yardstick("perplexity", DATA / name, *arguments).output)


def race(result: Path) -> Row:
    for count in range(20, 100, 5):
        ours = fit("ap", result, "--chains", 1, "--tune", count, "--draws", count)
        if scored("ap", result)["perplexity"] <= HDP_PERPLEXITY:
            hdp = scored("ap", "hdp", "--workers", 2)
            measure = f"AP, time to {HDP_PERPLEXITY} (one chain, {count} + {count} sweeps)"
            peer = f"HDP, to {hdp['perplexity']:.0f},"
            return m.time_row(measure, ours.seconds, hdp["seconds"], peer)
    raise RuntimeError(f"no short fit reached {HDP_PERPLEXITY}")


def sweeps(scratch: Path) -> Iterator[Row]:
    def seconds(name: str, train: Path, tune: int) -> float:
        part = m.first_part("topics", train, vocabulary=DATA / name / "vocab.txt")
        return m.sweep_seconds(part, tune)[0]

    ours = seconds("ap", DATA / "ap" / "train.ldac.gz", 100)
    lda = scored("ap", "lda", "--sweeps", 50)["seconds"] / 50
    yield m.speed_row("AP, a sweep on one core", ours, lda, "LDA")

    nips, tenfold = DATA / "nips" / "train.ldac.gz", scratch / "tenfold.ldac"
    tenfold.write_bytes(10 * gzip.decompress(nips.read_bytes()))
    small, large = (seconds("nips", train, 12) for train in (nips, tenfold))
    yield m.time_row("NIPS ten times over, a sweep on one core", large, small, "NIPS")
    run = fit("nips", scratch / "fit.nc", "--tune", 22, "--draws", 12, train=tenfold)
    yield Row("NIPS ten times over, peak memory (22 + 12 sweeps)", f"{run.gigabytes:.2f} GB")


def training_posts() -> sparse.csr_array:
    folder = DATA / "20news"
    training = pd.read_csv(folder / "metadata.csv.gz")["split"].eq("train").to_numpy()
    return read_uci(folder / "docword.20news.txt.gz", None)[training]


def add_documents(lda: tomotopy.LDAModel, counts: sparse.csr_array) -> None:
    for words, times in zip(
        *(np.split(x, counts.indptr[1:-1]) for x in (counts.indices, counts.data)), strict=True
    ):
        lda.add_doc(np.repeat(words, times).astype(str).tolist())


def likeliest_words(lda: tomotopy.LDAModel, topics: Iterable[int]) -> list[list[int]]:
    return [[int(word) for word, _ in lda.get_topic_words(k)] for k in topics]


def newsgroups() -> Iterator[Row]:
    counts = training_posts()
    warnings.simplefilter("ignore")  # of empty posts, and that tomotopy's threads ignore its seed

    began = time.perf_counter()
    found = franchise.topics.fit(counts, workers=2, quiet=True)
    seconds, share = time.perf_counter() - began, found.tree["summary"]["share"].to_numpy()
    ours = [found.top_words(k)["word"].astype(int) for k in np.argsort(-share)[:50]]

    lda = tomotopy.LDAModel(k=300, alpha=0.03, eta=0.02, seed=1)
    add_documents(lda, counts)
    began = time.perf_counter()
    lda.train(300, workers=2)
    lda_seconds, sizes = time.perf_counter() - began, np.array(lda.get_count_by_topics(), float)
    theirs = likeliest_words(lda, np.argsort(-sizes)[:50])

    yield Row("20 Newsgroups, NPMI", f"{npmi(counts, ours):.3f}", f"LDA {npmi(counts, theirs):.3f}")
    largest = f"{share.max():.1%}", f"LDA {sizes.max() / sizes.sum():.1%}"
    yield Row("20 Newsgroups, the largest topic's tokens", *largest)
    yield m.time_row("20 Newsgroups, time in Python", seconds, lda_seconds, "LDA")


def npmi(counts: sparse.csr_array, topics: list) -> float:
    """The mean over each topic's pairs of words, by the documents that have both."""
    present, scores = (counts > 0).astype(float).tocsc(), []
    for words in topics:
        both = (present[:, words].T @ present[:, words]).toarray() / counts.shape[0]
        first, second = np.triu_indices(len(words), 1)
        joint, alone = both[first, second], both.diagonal()
        log_joint = np.log(np.maximum(joint, 1e-300))
        pointwise = log_joint - np.log(alone[first] * alone[second])
        scores.append(np.where(joint > 0, pointwise / -log_joint, -1).mean())
    return float(np.mean(scores))
