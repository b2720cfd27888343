"""The features job beside scikit-learn's ways to fill empty cells."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from tests.planted import pattern_match, patterns


def measure(scratch: Path) -> Iterator[Row]:
    numbers, matches = set(), []
    for seed in range(5):
        truth, values = patterns(seed)
        found = franchise.features.fit(values, seed=seed, quiet=True).tree["summary"]["pattern"]
        numbers.add(str(len(found)))
        matches.append(pattern_match(truth, found))
    outcome = f"{' or '.join(sorted(numbers))} found, least cosine {min(matches):.2f}"
    yield Row("Four planted patterns in 100 rows, 5 seeds", outcome)

    digits = pd.read_csv(m.ROOT / "examples" / "digits.csv").iloc[:, 1:].to_numpy(float)
    held = np.arange(len(digits)) % 5 == 0
    train, test = digits[~held], digits[held]
    fit, peer = franchise.features.fit(train, quiet=True), tuned_neighbors(train)
    ours = [error(lambda x: fit.predict(x).to_numpy()[:, :64], test, seed) for seed in range(3)]
    theirs = [error(peer.transform, test, seed) for seed in range(3)]
    spans = [f"{min(errors):.2f}–{max(errors):.2f}" for errors in (ours, theirs)]
    yield Row("Digits, RMSE of hidden pixels", spans[0], f"nearest neighbors {spans[1]}")

    tables = np.tile(digits, (4, 1)), np.tile(digits, (40, 1))
    small, large = (m.sweep_seconds(m.first_part("features", x), 30)[0] for x in tables)
    yield m.time_row("A sweep of 71,880 rows", large, small, "a tenth")


def error(fill: object, rows: np.ndarray, seed: int) -> float:
    hidden = np.random.default_rng(seed).random(rows.shape) < 0.3
    return float(np.sqrt(np.mean((fill(np.where(hidden, np.nan, rows)) - rows)[hidden] ** 2)))


def tuned_neighbors(train: np.ndarray) -> KNNImputer:
    folds = [np.arange(len(train)) % 5 == fold for fold in range(5)]

    def misfit(model: KNNImputer) -> float:
        return sum(error(model.fit(train[~held]).transform, train[held], 9) for held in folds)

    return min((KNNImputer(n_neighbors=k, weights="distance") for k in (3, 5, 10)), key=misfit).fit(
        train
    )
