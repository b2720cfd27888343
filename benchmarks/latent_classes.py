"""StepMix on a mixed table. It has no likelihood for counts, so it is given two here."""

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import gammaln
from stepmix.emission.build_emission import EMISSION_DICT
from stepmix.emission.emission import Emission
from stepmix.stepmix import StepMix
from stepmix.utils import get_mixed_descriptor

from franchise._formats.kinds import Kinds


class Poisson(Emission):
    def m_step(self, X: np.ndarray, resp: np.ndarray) -> None:
        self.parameters["means"] = (resp.T @ X + 1e-3) / (resp.sum(0)[:, None] + 1e-3)

    def log_likelihood(self, X: np.ndarray) -> np.ndarray:
        means = self.parameters["means"]
        return X @ np.log(means).T - means.sum(1) - gammaln(X + 1).sum(1, keepdims=True)

    def sample(self, class_no: int, n_samples: int) -> np.ndarray:
        means = self.parameters["means"][class_no]
        return self.random_state.poisson(means, (n_samples, len(means)))

    @property
    def n_parameters(self) -> int:
        return self.parameters["means"].size


class NegativeBinomial(Poisson):
    """With one dispersion for each column, as ours has."""

    def m_step(self, X: np.ndarray, resp: np.ndarray) -> None:
        super().m_step(X, resp)
        sizes, sums = resp.sum(0), resp.T @ X

        def best(i: int) -> float:
            values, times = np.unique(X[:, i], return_counts=True)
            means = self.parameters["means"][:, i]

            def loss(log_size: float) -> float:
                r = np.exp(log_size)
                own = sizes @ (r * np.log1p(means / r)) + sums[:, i] @ np.log1p(r / means)
                return own - times @ (gammaln(values + r) - gammaln(r))

            return np.exp(optimize.minimize_scalar(loss, bounds=(-5, 9), options={"xatol": 0.01}).x)

        self.parameters["sizes"] = np.array([best(i) for i in range(X.shape[1])])

    def log_likelihood(self, X: np.ndarray) -> np.ndarray:
        means, r = self.parameters["means"], self.parameters["sizes"]
        bases = (gammaln(X + r) - gammaln(r) - gammaln(X + 1)).sum(1, keepdims=True)
        return bases - X @ np.log1p(r / means).T - np.log1p(means / r) @ r

    def sample(self, class_no: int, n_samples: int) -> np.ndarray:
        means, r = self.parameters["means"][class_no], self.parameters["sizes"]
        return self.random_state.negative_binomial(r, r / (r + means), (n_samples, len(r)))

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + len(self.parameters["sizes"])


EMISSION_DICT.update(poisson=Poisson, negative_binomial=NegativeBinomial)
CLASSES = 4, 6, 8, 10, 12, 15, 18, 22, 26, 30, 35, 40


def best_stepmix(train: pd.DataFrame, test: pd.DataFrame, kinds: Kinds) -> list[float]:
    """Held-out nats with Poisson counts and with negative binomial ones, each chosen by BIC."""
    codes = {name: pd.factorize(pd.concat([train, test])[name])[0] for name in kinds.levels}
    table, found = pd.concat([train, test], ignore_index=True).assign(**codes), []
    binary = [name for name, levels in kinds.levels.items() if len(levels) == 2]
    others = [name for name in kinds.levels if name not in binary]
    for counts in ("poisson", "negative_binomial"):
        columns = {"continuous": kinds.numbers, "binary": binary, "categorical": others}
        values, described = get_mixed_descriptor(table, **columns, **{counts: kinds.counts})
        known, new = np.split(values.to_numpy(float), [len(train)])
        how = {"measurement": described, "abs_tol": 1e-4, "progress_bar": 0, "random_state": 0}
        bics, scores = [], []
        for size in CLASSES:
            model = StepMix(size, n_init=2, **how).fit(known)
            bics, scores = [*bics, model.bic(known)], [*scores, model.score(new)]
            if np.argmin(bics) < len(bics) - 2:  # two larger models have done no better
                break
        found.append(scores[np.argmin(bics)])
    return found
