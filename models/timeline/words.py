"""One topic's path: each word's log weight x takes a Gaussian random walk.

Given one auxiliary rate for each epoch, words are independent, with the log density

    Σ over epochs of  counts · x − rate · exp(x) − (step / drift)² / 2

The base, under which exp(x) is Gamma(mass, 1) at birth, only adds to the first counts and rate.
Arrays are (epoch, word).
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import log_gamma

NEWTON_STEPS = 3


class Target(NamedTuple):
    counts: np.ndarray
    rates: np.ndarray  # (epoch, 1)
    stiffness: float  # 1 / drift²

    @classmethod
    def of(cls, counts: np.ndarray, rates: np.ndarray, mass: np.ndarray, drift: float) -> "Target":
        counts, rates = counts.astype(np.float32), rates.astype(np.float32)[:, None]
        counts[0] += mass
        rates[0] += 1
        return cls(counts, rates, float(drift) ** -2 if drift else 0.0)

    @property
    def moves(self) -> bool:
        return len(self.counts) > 1 and self.stiffness > 0

    def at(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The expected counts, each word's roughness, and the gradient."""
        expected, steps = np.exp(np.minimum(x, 40)) * self.rates, x[1:] - x[:-1]
        gradient, pull = self.counts - expected, steps * self.stiffness
        gradient[:-1] += pull
        gradient[1:] -= pull
        return expected, _dots(steps, pull) / 2, gradient


class Curvature(NamedTuple):
    """The bidiagonal Cholesky factor of the walk's precision plus a diagonal."""

    inverse: np.ndarray  # of its diagonal
    stiffness: float

    @classmethod
    def of(cls, diagonal: np.ndarray, stiffness: float) -> "Curvature":
        pivots = diagonal.copy()
        for t in range(1, len(pivots)):
            pivots[t] += pivots[t - 1] * stiffness / (pivots[t - 1] + stiffness)
        pivots[:-1] += stiffness
        return cls(1 / np.sqrt(pivots), stiffness)

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Solve by the factor, in place."""
        for t in range(len(values)):
            if t:
                values[t] += self.stiffness * self.inverse[t - 1] * values[t - 1]
            values[t] *= self.inverse[t]
        return values

    def backward(self, values: np.ndarray) -> np.ndarray:
        """And by its transpose."""
        values = values * self.inverse
        for t in range(len(values) - 2, -1, -1):
            values[t] += self.stiffness * np.square(self.inverse[t]) * values[t + 1]
        return values


def draw_path(
    rng: Generator, x: np.ndarray, counts: np.ndarray, mass: np.ndarray, drift: float
) -> np.ndarray:
    """The rates, then each word's whole walk by Metropolis–Hastings, and then its level."""
    rates = rng.gamma(counts.sum(1)) / np.exp(x).sum(1, dtype=float)
    target = Target.of(counts, rates, mass, drift)
    if target.moves:
        x = _newton_proposal(rng, x, target)
    x = x - x[0]
    exposure = (np.exp(x) * target.rates).sum(0)
    return x + (log_gamma(rng, target.counts.sum(0)) - np.log(exposure)).astype(np.float32)


def _newton_proposal(rng: Generator, x: np.ndarray, target: Target) -> np.ndarray:
    """The curvature is guessed from the counts alone, so it is the same on the way back."""
    guess = (target.counts + target.rates / target.rates.sum() * target.counts.sum(0)) / 2
    guess[0] += 1  # a rare word's level is too wide for one step, and has its own draw
    curvature = Curvature.of(guess, target.stiffness)
    noise = rng.standard_normal(x.shape, np.float32)
    expected, roughness, gradient = target.at(x)
    out = curvature.forward(gradient) + noise
    move = curvature.backward(out)
    then_expected, then_roughness, gradient = target.at(x + move)
    back = (curvature.forward(gradient) + out).clip(-1e9, 1e9)
    gain = (
        _dots(target.counts, move) - (then_expected - expected).sum(0) - then_roughness + roughness
    )
    gain += (_dots(noise, noise) - _dots(back, back)) / 2
    return x + move * (gain > -rng.standard_exponential(len(gain)))


def smooth(
    counts: np.ndarray, rates: np.ndarray, mass: np.ndarray, drift: float
) -> tuple[np.ndarray, float]:
    """About the likeliest path, and by Laplace's method what drift adds to the log evidence."""
    target = Target.of(counts, rates, mass, drift)
    totals = target.counts.sum(0)
    x = flat = np.tile(np.log(totals / target.rates.sum()), (len(counts), 1))
    if not target.moves:
        return x, 0.0
    for _ in range(NEWTON_STEPS):
        expected, _, gradient = target.at(x)
        curvature = Curvature.of(expected, target.stiffness)
        x = x + curvature.backward(curvature.forward(gradient)).clip(-2, 1.5)
    expected, roughness, _ = target.at(x)
    fit = _dots(target.counts, x - flat) - expected.sum(0) + totals - roughness
    width = Curvature.of(expected, target.stiffness).inverse
    width[:-1] /= drift
    width[-1] *= np.sqrt(totals)
    return x, float(fit.sum(dtype=float) + np.log(width).sum(dtype=float))


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("tw,tw->w", a, b)
