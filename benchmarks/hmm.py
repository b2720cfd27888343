"""The hmm job beside hmmlearn."""

import logging
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from sklearn.metrics import adjusted_rand_score

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from tests.planted import gaussian_chain, hamming, switching_dynamics
from tests.starts import fit_from

DATA = m.SHARED / "data" / "sequences"


def measure(scratch: Path) -> Iterator[Row]:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for states in (3, 10, 30):
        truth, values = gaussian_chain(states, 10_000)
        yield Row(f"{states} planted states", outcome(truth, path_of(values)))
    values = gaussian_chain(10, 10_000)[1]
    found = [[fit_from("hmm", k, values, seed=i, capacity=32) for i in range(3)] for k in (1, 32)]
    yield m.counts_row("10 planted states", found, "state")
    yield from weather()
    truth, values = switching_dynamics(4_000)
    ours, peer = (
        outcome(truth, path_of(values, emission=e)) for e in ("state-space", "autoregressive")
    )
    yield Row("3 planted dynamics in noise, `state-space`", ours, f"`autoregressive` {peer}")

    table = pd.read_csv(DATA / "mocap6.csv")
    truth = table["action_name"]
    values = table.iloc[:, 3:]
    sizes = table.groupby("seq_id").size().to_numpy()
    options = {"sequence": "seq_id", "columns": list(values), "emission": "autoregressive"}
    ours = statistics.median(hamming(truth, path_of(table, seed=i, **options)) for i in range(5))
    models = (
        GaussianHMM(12, "full", n_iter=50, random_state=i).fit(values, sizes) for i in range(5)
    )
    peer = statistics.median(hamming(truth, model.predict(values, sizes)) for model in models)
    yield Row(
        "mocap6, Hamming, median of 5 seeds", f"{ours:.3f}", f"hmmlearn told 12 states {peer:.3f}"
    )

    train, test = (pd.read_csv(DATA / f"alice_{name}.csv") for name in ("train", "test"))
    ours = franchise.hmm.fit(train, quiet=True).score(test)
    codes = np.unique(pd.concat([train, test]), return_inverse=True)[1].reshape(-1, 1)
    model = CategoricalHMM(
        48, 1, 1.01, emissionprob_prior=1.01, n_iter=200, random_state=0, implementation="scaling"
    )
    peer = model.fit(codes[: len(train)]).score(codes[len(train) :]) / len(test)
    yield Row("Alice, held-out nats a character", f"{ours:.3f}", f"hmmlearn, 48 states {peer:.3f}")

    truth, values = gaussian_chain(30, 10**6)
    model = GaussianHMM(30, "full", n_iter=1, random_state=0, implementation="scaling").fit(
        values[:20_000]
    )
    model.init_params = ""
    peer = m.median_seconds(lambda: model.fit(values), 3)
    ours = m.sweep_seconds(m.first_part("hmm", values), 30)[0]
    yield m.speed_row("A pass over a million steps of 30 states", ours, peer, "hmmlearn")
    pd.DataFrame(values).add_prefix("x").to_parquet(scratch / "steps.parquet")
    run = m.fit("hmm", scratch / "steps.parquet", scratch / "fit.nc")
    found = outcome(truth, franchise.load(scratch / "fit.nc").tree["summary"]["row_state"])
    yield Row("Their whole fit", f"{run.gigabytes:.2f} GB, {run.seconds:.3g} s, {found}")


def weather() -> Iterator[Row]:
    path = m.ROOT / "examples" / "seattle_weather.csv"
    for name, columns in (("3 columns", ["temp_max", "temp_min", "wind"]), ("all 4", None)):
        fits = [franchise.hmm.fit(path, columns=columns, seed=i, quiet=True) for i in range(3)]
        yield m.mixing_row(f"Seattle's weather, {name}", fits)
        first, second, _ = (fit.tree["summary"] for fit in fits)
        agreement = adjusted_rand_score(first["row_state"], second["row_state"])
        found = f"{float(first['row_certainty'].mean()):.2f}, {agreement:.2f}"
        yield Row("Its mean `certainty`, and the ARI of two seeds", found)


def path_of(data: object, **options: object) -> np.ndarray:
    return franchise.hmm.fit(data, quiet=True, **options).tree["summary"]["row_state"].to_numpy()


def outcome(truth: np.ndarray, path: np.ndarray) -> str:
    return f"{len(np.unique(path))} found, Hamming {hamming(truth, path):.3f}"
