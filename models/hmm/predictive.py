"""What one kept draw says of sequences, a chunk of steps at a time."""

import collections
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag

from franchise.models.discrete.codes import Dishes
from franchise.models.discrete.conjugate import draw_counts
from franchise.models.gaussian.conjugate import Gaussians
from franchise.models.gaussian.rows import Rows, log_densities
from franchise.models.hmm import paths
from franchise.models.hmm.dynamics import step_fits
from franchise.models.hmm.emissions import Steps, symbol_fits, symbol_logs
from franchise.models.hmm.switching import Belief, switching_filter

CHUNK = 32_768
BY_STATE = "initial", "coefficients", "covariance", "probability", "rate"


class Machine:
    """`draw` is what the model's method of that name gave."""

    def __init__(self, draw: Mapping[str, Any]) -> None:
        self.draw, self.size = draw, len(draw["initial"])
        self.transition = draw["transition"].reshape(self.size, self.size)
        self.weights = paths.floored(np.vstack([self.transition, draw["initial"]]))
        self.symbolic = "probability" in draw
        if not self.symbolic:
            self.dishes = Gaussians(
                *(np.array(draw[name], order="C") for name in Gaussians._fields)
            )
        self.dynamic = not self.symbolic and self.dishes.coefficients.shape[1] > 1

    @property
    def covariance(self) -> np.ndarray:
        """(state, column, column), with any counts."""
        if "rate" not in self.draw:
            return self.dishes.covariance
        rate = self.draw["rate"]
        variances = rate + rate**2 / self.draw["dispersion"]
        return np.array(list(map(block_diag, self.dishes.covariance, map(np.diag, variances))))

    def only(self, states: np.ndarray) -> "Machine":
        own = {name: self.draw[name][states] for name in BY_STATE if name in self.draw}
        kept = self.transition[states][:, states]
        own["initial"], own["transition"] = (
            x / x.sum(-1, keepdims=True) for x in (own["initial"], kept)
        )
        return Machine({**self.draw, **own, "transition": own["transition"].ravel()})

    def log_densities(self, steps: Steps) -> np.ndarray:
        """Of each step, given those before it."""
        return np.concatenate([logs for _, _, logs in self._filter_all(steps)])

    def posteriors(self, steps: Steps) -> Iterator[tuple[slice, np.ndarray]]:
        """Chunks with their (step, state) probabilities, last first. Each is filtered twice."""
        starts = [(cut, carried) for cut, carried, _ in self._filter_all(steps)]
        ends, later = np.append(steps.begins[1:], True), np.zeros(self.size, np.float32)
        for cut, carried in reversed(starts):
            chances = self._filter(steps, cut, carried)[0]
            paths.smooth_backward(chances, self.weights, ends[cut], later)
            later = chances[0].copy()
            yield cut, chances

    def end_of(self, steps: Steps) -> Belief:
        """What is known at a sequence's last step. Only dynamics have a mean and a covariance."""
        cut, carried, _ = collections.deque(self._filter_all(steps), 1)[0]
        if isinstance(last := self._filter(steps, cut, carried)[2], Belief):
            return last
        known = Belief.blank(self.size, steps.values.shape[1] * self.dynamic)
        known.chance[:], known.mean[:] = last, steps.values[-1, : known.mean.shape[1]]
        return known

    def _filter_all(self, steps: Steps) -> Iterator[tuple[slice, Any, np.ndarray]]:
        carried: Any = np.zeros(self.size, np.float32)
        if self.dynamic and ("noise" in self.draw or np.isnan(steps.values).any()):
            carried = Belief.blank(self.size, steps.values.shape[1])
        for first in range(0, len(steps.values), CHUNK):
            _, logs, after = self._filter(steps, cut := slice(first, first + CHUNK), carried)
            yield cut, carried, logs
            carried = after

    def _filter(self, steps: Steps, cut: slice, carried: Any) -> tuple[np.ndarray, np.ndarray, Any]:
        values, begins = steps.part(cut)
        if isinstance(carried, Belief):
            belief = Belief(*(array.copy() for array in carried))
            noise = np.array(self.draw.get("noise", np.zeros(values.shape[1])))
            found = switching_filter(values, begins, self.weights, *self.dishes, noise, belief)
            return *found, belief
        if self.symbolic:
            log_fit = symbol_fits(symbol_logs(self.draw["probability"]), values)
        elif self.dynamic:
            longer = steps.part(slice(max(cut.start - 1, 0), cut.stop))
            log_fit = step_fits(self.dishes, *longer)[-len(values) :]
        else:
            numbers, counts = np.hsplit(values, [self.dishes.mean.shape[1]])
            log_fit = log_densities(Rows.of(numbers), self.dishes.mean, self.dishes.covariance)
            if counts.size:
                others = Dishes.of_counts(self.draw["rate"], self.draw["dispersion"])
                log_fit += others.log_likelihoods(np.nan_to_num(counts, nan=-1), self.size)
        fits, top = paths.relative(log_fit)
        return fits, paths.forward(fits, self.weights, begins, carried) + top, fits[-1].copy()

    def simulate(self, rng: Generator, length: int, edges: Any) -> tuple[np.ndarray, np.ndarray]:
        """A path and its values. `edges` part the columns' symbols."""
        sums, path, state = self.weights.cumsum(1, float), np.empty(length, np.int64), -1
        for t, chance in enumerate(rng.random(length)):
            path[t] = state = int(sums[state].searchsorted(chance * sums[state, -1]))
        if self.symbolic:
            values = np.empty((length, len(edges) - 1), np.int64)
            for k, i in np.ndindex(self.size, values.shape[1]):
                own = self.draw["probability"][k, edges[i] : edges[i + 1] - 1]
                values[path == k, i] = edges[i] + rng.choice(
                    len(own), (path == k).sum(), p=own / own.sum()
                )
            return path, values
        noise = rng.standard_normal((length, self.dishes.mean.shape[1]))
        values = self.dishes.mean[path]
        for k, root in enumerate(np.linalg.cholesky(self.dishes.covariance)):
            values[path == k] += noise[path == k] @ root.T
        if self.dynamic:
            values[:1] = noise[:1]
            for t in range(1, length):
                values[t] += values[t - 1] @ self.dishes.coefficients[path[t], 1:]
        return path, self.observe(rng, path, values)

    def observe(self, rng: Generator, states: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Steps' values, from their Gaussian part: with any noise, and with any counts after it."""
        values = hidden + np.sqrt(self.draw.get("noise", 0)) * rng.standard_normal(hidden.shape)
        if "rate" not in self.draw:
            return values
        return np.hstack(
            [values, draw_counts(rng, self.draw["rate"][states], self.draw["dispersion"])]
        )
