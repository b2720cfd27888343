"""The mixture job beside scikit-learn's."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from tests.planted import gaussian_clusters
from tests.starts import fit_from

DATA = m.SHARED / "data" / "mixtures"

_BGM = """
import sys, pandas, sklearn.mixture
model = sklearn.mixture.BayesianGaussianMixture(n_components=40, max_iter=30, random_state=0)
model.fit(pandas.read_parquet(sys.argv[1]))
print(f"{model.n_iter_} steps, {'done' if model.converged_ else 'not done'},")
"""


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore")  # that a peer has not converged
    for name in ("galaxies", "faithful", "penguins"):
        values = pd.read_csv(DATA / f"{name}.csv").select_dtypes("number").to_numpy(float)
        folds = [np.arange(len(values)) % 5 == fold for fold in range(5)]
        ours, bgm, em = (
            np.concatenate([method(values[~held], values[held]) for held in folds]).mean()
            for method in (our_density, bgm_density, em_density)
        )
        yield Row(f"{name.title()}, held-out nats", f"{ours:.3f}", f"BGM {bgm:.3f}, EM {em:.3f}")

    table = pd.read_csv(DATA / "penguins.csv")
    values = table.select_dtypes("number").to_numpy()
    worst = min(ari(table["species"], clusters(values, seed=seed)) for seed in range(5))
    peer = ari(table["species"], best_em(values).predict(values))
    yield Row("Penguins, ARI, worst of 5 seeds", f"{worst:.3f}", f"EM {peer:.3f}")

    yield cytometry()
    yield from mixing(scratch)
    yield planted_counts()
    yield from million(scratch)


def cytometry() -> Row:
    cells = pd.read_csv(DATA / "gvhd.csv.gz").groupby("sample").head(1000)
    found = (clusters(cells.drop(columns="gate"), group="sample", seed=seed) for seed in range(3))
    ours = ", ".join(f"{f_measure(cells, one):.3f}" for one in found)
    peer = f_measure(cells, KMeans(4, n_init=10, random_state=0).fit_predict(cells.iloc[:, 2:]))
    return Row("GvHD, F-measure, by seed", ours, f"k-means told the number {peer:.3f}")


def mixing(scratch: Path) -> Iterator[Row]:
    tables = {name.title(): pd.read_csv(DATA / f"{name}.csv") for name in ("galaxies", "penguins")}
    tables["Wine (178 × 13)"] = load_wine(as_frame=True).data
    tables["Diabetes (442 × 10)"] = load_diabetes(as_frame=True).data
    tables["Breast cancer (569 × 15)"] = load_breast_cancer(as_frame=True).data.iloc[:, :15]
    tables["5 planted clusters (1,000 × 15)"] = pd.DataFrame(gaussian_clusters(5, 1000, 15)[1])
    seconds, path, result = [], scratch / "table.csv", scratch / "fit.nc"

    def fit(seed: int) -> franchise.mixture.Fit:
        seconds.append(m.fit("mixture", path, result, "--seed", seed, "--no-infer-kinds").seconds)
        return franchise.load(result)

    for name, table in tables.items():
        table.rename(columns="x {}".format).to_csv(path, index=False)
        yield m.mixing_row(name, map(fit, range(3)))
    yield Row("The longest of those fits", f"{max(seconds):.3g} s")


def planted_counts() -> Row:
    values = gaussian_clusters(12, 100_000, 10)[1]
    found = [
        [fit_from("mixture", first, values, seed=seed, capacity=64) for seed in range(3)]
        for first in (1, 64)
    ]
    return m.counts_row("12 planted clusters in 100,000 rows", found, "cluster")


def clusters(table: pd.DataFrame | np.ndarray, **options: object) -> np.ndarray:
    return franchise.mixture.fit(table, quiet=True, **options).tree["summary"]["row_cluster"].values


def our_density(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    return franchise.mixture.fit(train, quiet=True).predict(test)["log_density"]


def bgm_density(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """By its Student-t predictive, which is better than its own `score_samples`."""
    model = BayesianGaussianMixture(n_components=10, max_iter=1000, random_state=0).fit(train)
    freedom = model.degrees_of_freedom_ - train.shape[1] + 1
    factor = model.degrees_of_freedom_ * (1 + 1 / model.mean_precision_) / freedom
    parts = zip(model.means_, model.covariances_ * factor[:, None, None], freedom, strict=True)
    return logsumexp(
        [stats.multivariate_t.logpdf(test, *p) for p in parts], 0, model.weights_[:, None]
    )


def best_em(train: np.ndarray) -> GaussianMixture:
    models = (GaussianMixture(k, n_init=5, random_state=0).fit(train) for k in range(1, 9))
    return min(models, key=lambda model: model.bic(train))


def em_density(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    return best_em(train).score_samples(test)


def f_measure(cells: pd.DataFrame, cluster: np.ndarray) -> float:
    scores = []
    for _, sample in cells.assign(cluster=cluster).query("gate > 0").groupby("sample"):
        counts = pd.crosstab(sample["gate"], sample["cluster"]).to_numpy()
        f1 = 2 * counts / (counts.sum(1)[:, None] + counts.sum(0))
        scores.append(np.average(f1.max(1), weights=counts.sum(1)))
    return float(np.mean(scores))


def million(scratch: Path) -> Iterator[Row]:
    table, result = scratch / "million.parquet", scratch / "fit.nc"
    truth, values = gaussian_clusters(20, 10**6, 10)
    pd.DataFrame(values).add_prefix("x").to_parquet(table)
    ours, found = m.fit("mixture", table, result), franchise.load(result).tree["summary"]
    agreement = ari(truth, found["row_cluster"])
    yield Row(
        "A million rows of 20 clusters", f"{found.sizes['cluster']} found, ARI {agreement:.3f}"
    )
    peer = m.run(sys.executable, "-W", "ignore", "-c", _BGM, table)
    yield m.time_row("Its wall time", ours.seconds, peer.seconds, f"BGM, {peer.output}")
    yield m.memory_row("Its peak memory", ours.gigabytes, peer.gigabytes, "BGM")
