"""Twenty themes beside the twenty topics of tomotopy, MALLET and NMF; and comparisons of groups."""

import itertools
import json
import resource
import shutil
import subprocess
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tomotopy
import xarray as xr
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from benchmarks.topics import add_documents, likeliest_words, npmi, training_posts
from tests.workflows.topics.planted import covered, planted_groups

COLUMNS = "Measure", "franchise", "Peers", "Ratio"
COUNT, SEEDS, PEER_SEEDS = 20, (4, 5, 6), (1, 2)
SPEECHES = m.ROOT / "examples" / "speeches.csv.gz"
CORPORA = {
    "Titles": (m.SHARED / "data" / "topics" / "titles.csv.gz", ("nmi", "stability")),
    "Speeches": (SPEECHES, ("stability", "coherence")),
}
QUIET = {"workers": 1, "quiet": True}
WORDS = {"stop_words": "english", "min_df": 2}

Found = tuple[pd.DataFrame, np.ndarray]  # (topic, word) weights, and (document, topic) ones


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore")  # of documents that have no words
    m.fit("topics", SPEECHES, scratch / "fit.nc", "--tune", 25, "--draws", 2)  # compiles
    for name, (table, measures) in CORPORA.items():
        yield from quality(name, table, measures, scratch)
    yield from newsgroups()
    yield from coverage()
    yield from small_groups()


def quality(name: str, table: Path, measures: tuple[str, ...], scratch: Path) -> Iterator[Row]:
    results, texts = [scratch / f"{seed}.nc" for seed in SEEDS], pd.read_csv(table)["text"]

    def scores(*arguments: object) -> dict[str, float]:
        return json.loads(m.yardstick("topic_quality", table, *arguments).output)

    def of_peer(fit: Callable[[pd.Series, int], Found]) -> dict[str, float]:
        for seed, result in zip(PEER_SEEDS, results, strict=False):
            save(*fit(texts, seed), result)
        return scores(*results[:2])

    began = children_seconds()
    for seed, result in zip(SEEDS, results, strict=True):
        m.fit("topics", table, result, "--themes", COUNT, "--seed", seed, "--workers", 1)
    seconds, lda = (children_seconds() - began) / len(SEEDS), lda_seconds(texts)
    ours = [scores(*pair, "--level", "theme") for pair in itertools.pairwise(results + results[:1])]
    peers = {"LDA": scores("--lda", COUNT), "NMF": of_peer(nmf)}
    if shutil.which("mallet"):
        peers["MALLET"] = of_peer(partial(mallet, scratch))
    for key in measures:
        theirs = "; ".join(f"{peer} {found[key]:.3f}" for peer, found in peers.items())
        yield Row(f"{name}, {key.replace('nmi', 'NMI')}", listed(x[key] for x in ours), theirs)
    yield m.time_row(f"{name}, processor time", seconds, lda, "LDA")


def listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.3f}" for value in values)


def newsgroups() -> Iterator[Row]:
    counts, began = training_posts(), time.process_time()
    fit = franchise.topics.fit(counts, themes=COUNT, seed=SEEDS[0], **QUIET)
    seconds = time.process_time() - began
    add_documents(lda := tomotopy.LDAModel(k=COUNT, seed=1), counts)
    peer_seconds = train(lda)
    theirs = f"LDA {npmi(counts, likeliest_words(lda, range(COUNT))):.3f}"
    for number, peer in ((COUNT, theirs), (50, "")):
        own = fit.themes(number)
        ours = npmi(counts, [own.top_words(theme=k)["word"].astype(int) for k in range(number)])
        yield Row(f"20 Newsgroups, NPMI of {number} themes", f"{ours:.3f}", peer)
    yield m.time_row("20 Newsgroups, processor time in Python", seconds, peer_seconds, "LDA")


def children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def lda_seconds(texts: pd.Series) -> float:
    lda = tomotopy.LDAModel(k=COUNT, min_df=2, seed=1)
    for words in map(CountVectorizer(stop_words="english").build_analyzer(), texts):
        lda.add_doc(words or ["?"])
    return train(lda)


def train(lda: tomotopy.LDAModel) -> float:
    began = time.process_time()
    lda.train(1000, workers=1)
    return time.process_time() - began


def nmf(texts: pd.Series, seed: int) -> Found:
    model, words = NMF(COUNT, random_state=seed, max_iter=500), TfidfVectorizer(**WORDS)
    shares = model.fit_transform(words.fit_transform(texts))
    return pd.DataFrame(model.components_, columns=words.get_feature_names_out()), shares


def mallet(scratch: Path, texts: pd.Series, seed: int) -> Found:
    """With its α optimized, on the words that NMF has."""
    counter = CountVectorizer(**WORDS).fit(texts)
    split = map(counter.build_analyzer(), texts)
    lines = (" ".join(filter(counter.vocabulary_.__contains__, words)) for words in split)
    (scratch / "texts").write_text("".join(f"{d} - {x}\n" for d, x in enumerate(lines)), "utf-8")
    for command in (
        r"import-file --input texts --output corpus --keep-sequence --token-regex \S+",
        f"train-topics --input corpus --num-topics {COUNT} --num-iterations 1000 --random-seed "
        f"{seed} --optimize-interval 10 --output-doc-topics shares --topic-word-weights-file words",
    ):
        subprocess.run(["mallet", *command.split()], cwd=scratch, check=True, capture_output=True)
    read = partial(pd.read_csv, sep="\t", header=None, keep_default_na=False)
    words = read(scratch / "words", dtype={1: str}).pivot(index=0, columns=1, values=2)
    return words, read(scratch / "shares").iloc[:, 2:].to_numpy()


def save(words: pd.DataFrame, shares: np.ndarray, path: Path) -> None:
    """As the scorer reads a result."""
    variables = {
        "topic_word": (("topic", "word"), normalize(words, "l1")),
        "document_topic": (("document", "topic"), normalize(shares, "l1")),
    }
    summary = xr.Dataset(variables, {"word": list(words.columns)})
    xr.DataTree.from_dict({"summary": summary}).to_netcdf(path, engine="h5netcdf")


def coverage(corpora: int = 8) -> Iterator[Row]:
    for length, sizes in ((50, [200, 100, 40, 10]), (8, [1000, 500, 200, 50])):
        shares = []
        for group in ("group", None):
            hits = []
            for seed in range(corpora):
                counts, metadata, weights, truth = planted_groups(sizes, length, seed)
                options = {"metadata": metadata, "group": group, **QUIET}
                hits.extend(covered(franchise.topics.fit(counts, **options), weights, truth))
            shares.append(f"{np.mean(hits):.1%} of {len(hits)}")
        measure = f"Planted differences that are covered, in documents of {length} words"
        yield Row(f"{measure}: with `--group`; without", "; ".join(shares))


def small_groups() -> Iterator[Row]:
    speeches = pd.read_csv(SPEECHES)
    held = np.arange(len(speeches)) % 5 == 0
    counts, metadata, *_ = planted_groups([12] * 100, 20, seed=0)
    cases = {
        "each address of the speeches": (speeches[~held], speeches[held], "date", None, None),
        "100 planted ones": (counts[:800], counts[800:], "group", metadata[:800], metadata[800:]),
    }
    for name, (training, test, group, known, new) in cases.items():
        fit = partial(franchise.topics.fit, training, **QUIET)
        own, shared = fit(group=group, metadata=known).score(test, metadata=new), fit().score(test)
        measure = f"Held-out perplexity with small groups, {name}"
        yield Row(measure, f"{own:.0f}", f"Without `--group` {shared:.0f}", f"{own / shared:.3f}")
