"""What a kept draw says of rows in any epoch.

Past the last epoch, clusters keep the weights that they have for the next one, and their walks go
on. Before the first, they have its weights.
"""

import abc
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import softmax

from franchise.models.counts import log_polya
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import log_densities
from franchise.models.simulating import choose, normal
from franchise.models.timeline import themes, tracks
from franchise.models.timeline.lives import Lives


class Forecast(abc.ABC):
    """`draw` is what the model's method of that name gave."""

    def __init__(self, draw: Mapping[str, Any]) -> None:
        self.draw, self.order = draw, np.argsort(draw["cell_epoch"], kind="stable")
        self.last = int(draw["cell_epoch"].max())
        self.edges = np.searchsorted(draw["cell_epoch"][self.order], np.arange(self.last + 2))

    def cells(self, epoch: int) -> np.ndarray:
        nearest = min(max(epoch, 0), self.last)
        return self.order[self.edges[nearest] : self.edges[nearest + 1]]

    def explain(self, epoch: int, block: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log density, and (row, cell) probabilities given that it joins a cluster."""
        cells, beyond = self.cells(epoch), epoch - min(max(epoch, 0), self.last)
        weights = self.draw["next_weight" if beyond > 0 else "weight"][cells]
        new = self._weigh_new(block) + np.log(max(1 - weights.sum(), 1e-300))
        if not weights.any():
            return new, np.zeros((len(new), len(cells)))
        with np.errstate(divide="ignore"):
            found = self._weigh(cells, beyond, block) + np.log(weights)
        top = found.max(1)
        fits = np.exp(found - top[:, None])
        total = fits.sum(1)
        return np.logaddexp(top + np.log(total), new), fits / total[:, None]

    @abc.abstractmethod
    def _weigh(self, cells: np.ndarray, beyond: int, block: Any) -> np.ndarray:
        """(row, cell), so many epochs beyond the cells' own."""

    @abc.abstractmethod
    def _weigh_new(self, block: Any) -> np.ndarray: ...


class TrackForecast(Forecast):
    def simulate(self, rng: Generator, epoch: int, size: int) -> np.ndarray:
        """New rows of an epoch after the last. Some found a cluster, and so come from the prior."""
        cells, scale = self.cells(epoch), self.draw["scale"]
        weights = self.draw["next_weight"][cells]
        mean, covariance = self._at(cells, epoch - self.last)
        seats = choose(rng, np.tile(np.append(weights, max(1 - weights.sum(), 0)), (size, 1)))
        prior = Prior.usual(len(scale))._replace(scale=scale)
        new = np.flatnonzero(seats == len(cells))
        born = prior.given(np.zeros((len(new), len(scale) + 1, len(scale) + 1))).draw(rng)
        seats[new] += np.arange(len(new))
        return normal(
            rng, np.vstack([mean, born.mean]), np.vstack([covariance, born.covariance]), seats
        )

    def _weigh(self, cells: np.ndarray, beyond: int, block: tracks.Block) -> np.ndarray:
        return log_densities(block.rows, *self._at(cells, beyond))

    def _at(self, cells: np.ndarray, beyond: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of a row."""
        draw = self.draw
        mean, covariance = draw["mean"][cells], draw["covariance"][draw["cell_cluster"][cells]]
        if beyond:
            carried, spread = _walk_on(float(draw["persistence"]), abs(beyond))
            if beyond < 0 or not self.last:  # the last step is not known
                carried, spread = 0.0, spread + carried**2
            mean = mean + carried * draw["step"][cells]
            covariance = covariance + spread * draw["step_covariance"]
        return mean, covariance

    def _weigh_new(self, block: tracks.Block) -> np.ndarray:
        return tracks.log_student(block.values, self.draw["scale"])


def _walk_on(phi: float, steps: int) -> tuple[float, float]:
    """The sum of some more steps: its mean over the last step, and its variance over Q."""
    carried = phi * (1 - phi**steps) / (1 - phi)
    echoes = phi**2 * (1 - phi ** (2 * steps)) / (1 - phi**2)
    return carried, (steps - 2 * carried + echoes) * (1 + phi) / (1 - phi)


class ThemeForecast(Forecast):
    """Topics stand at their likeliest paths, and stay where those end."""

    def __init__(self, draw: Mapping[str, Any], background: np.ndarray) -> None:
        super().__init__(draw)
        self.background = background

    @functools.cached_property
    def topics(self) -> np.ndarray:
        """(cell, word) probabilities."""
        draw = self.draw
        edges = np.append(0, np.cumsum(draw["cell_entries"]))
        shape = len(edges) - 1, len(self.background)
        totals = sparse.csr_array((draw["entry_count"], draw["entry_word"], edges), shape)
        lives = Lives.of(draw["cell_cluster"], draw["cell_epoch"])
        mass = draw["tightness"] * self.background
        return softmax(themes.smooth(mass, draw["drift"], lives, totals)[0], 1)

    def _weigh(self, cells: np.ndarray, beyond: int, block: sparse.csr_array) -> np.ndarray:
        return log_polya(block, self.draw["fidelity"] * self.topics[cells])

    def _weigh_new(self, block: sparse.csr_array) -> np.ndarray:
        """One urn, with the variance that the topic's and the document's have together."""
        loose, near = self.draw["tightness"], self.draw["fidelity"]
        return log_polya(block, loose * near / (loose + near + 1) * self.background)
