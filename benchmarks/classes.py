"""The classes job beside scikit-learn's classifiers, each tuned on the training rows."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from franchise._formats.corpus.numbered import reader_for

NEWS = m.SHARED / "data" / "topics" / "20news"
SOYBEAN = m.SHARED / "data" / "features" / "soybean_binary.csv"
SMOOTHING = {"alpha": np.geomspace(1e-3, 1, 7)}


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore")  # that a peer has not converged
    yield from accuracy("Soybean", soybean())
    yield from accuracy("Unbalanced 20 Newsgroups", newsgroups())
    table = pd.read_csv(m.ROOT / "examples" / "speeches.csv.gz")
    found = pd.concat(
        franchise.classes.fit(table.drop(held.index), label="president", quiet=True).predict(held)
        for held in (table[fold::5] for fold in range(5))
    )
    right, sure = (found["predicted"] == found["president"]).mean(), found["probability"].mean()
    yield Row("Speeches, accuracy and mean probability", f"{right:.3f}, {sure:.3f}")
    fits = (franchise.classes.fit(SOYBEAN, label="Class", seed=s, quiet=True) for s in range(3))
    yield m.mixing_row("Soybean", fits)
    flags = "--vocabulary", NEWS / "vocab.20news.txt", "--metadata", NEWS / "metadata.csv.gz"
    run = m.fit("classes", NEWS / "docword.20news.txt.gz", scratch / "fit.nc", *flags)
    yield Row("All of 20 Newsgroups", f"{run.gigabytes:.2f} GB, {run.seconds:.3g} s")


def accuracy(name: str, splits: Iterator[tuple]) -> Iterator[Row]:
    sure, ours, *peers = np.mean(np.hstack([compare(*split) for split in splits]), 1)
    found = "Bernoulli {:.3f}, multinomial {:.3f}, logistic {:.3f}".format(*peers)
    yield Row(f"{name}, accuracy", f"{ours:.3f}", found)
    yield Row("The mean probability of its predictions", f"{sure:.3f}")


def soybean() -> Iterator[tuple]:
    table = pd.read_csv(SOYBEAN)
    values, labels = sparse.csr_array(table.iloc[:, 1:].to_numpy()), table["Class"].to_numpy(object)
    fold = table.groupby("Class").cumcount().to_numpy() % 5
    return (
        (values, labels, np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(5)
    )


def newsgroups() -> Iterator[tuple]:
    path = NEWS / "docword.20news.txt.gz"
    counts, labels = reader_for(path)(path, None), pd.read_csv(NEWS / "metadata.csv.gz")["label"]
    for rng in map(np.random.default_rng, range(10)):
        train, test = [], []
        for name, size in zip(
            rng.permutation(np.unique(labels)), np.linspace(100, 2, 20), strict=True
        ):
            rows = rng.choice(np.flatnonzero(labels == name), round(size), replace=False)
            test, train = [*test, *rows[: round(0.4 * size)]], [*train, *rows[round(0.4 * size) :]]
        yield counts, labels.to_numpy(object), train, test


def compare(values: sparse.csr_array, labels: np.ndarray, train: list, test: list) -> np.ndarray:
    folds = KFold(5, shuffle=True, random_state=0)
    logistic = make_pipeline(TfidfTransformer(sublinear_tf=True), LogisticRegression(max_iter=30))
    models = [
        franchise.classes.BetaProcessClassifier(),
        GridSearchCV(BernoulliNB(), SMOOTHING, cv=folds),
        GridSearchCV(MultinomialNB(), SMOOTHING, cv=folds),
        GridSearchCV(logistic, {"logisticregression__C": [10, 300, 10_000]}, cv=folds),
    ]
    right = [
        x.fit(values[train], labels[train]).predict(values[test]) == labels[test] for x in models
    ]
    return np.array([models[0].predict_proba(values[test]).max(1), *right])
