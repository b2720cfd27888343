"""Beta process factor analysis (after Paisley and Carin 2009).

    a row = Σ over the features that it has of  weight · pattern  + Normal(0, noise · I)
    whether it has one   ~ its group's probability (`beta`)
    a pattern            ~ Normal(0, PATTERN · I)
    a feature's weights  ~ Normal(mean, variance)
    variance ~ InverseGamma(*WEIGHTS),  mean ~ Normal(0, variance / MEAN_PRECISION)
    noise    ~ InverseGamma(*NOISE), and at least a floor

Empty cells are integrated out when a row chooses, and drawn before the patterns are.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import linalg

from franchise.models.beta import Presences, Process, draw_log_odds, masses
from franchise.models.consensus import membership
from franchise.models.draws import gamma_between, new_key
from franchise.models.features.choosing import Buffet, choose
from franchise.models.features.pruning import beats_noise, needless
from franchise.models.features.starting import first_patterns
from franchise.models.features.unmixing import unmixed, weights_in
from franchise.models.hierarchy import Concentration
from franchise.models.tags import stored

PATTERN, WEIGHTS, MEAN_PRECISION, NOISE = 1.0, (2.0, 0.2), 0.2, (1.0, 0.001)
GROWING, UNMIXING, PRUNING = (0.1, 0.6), 0.7, 0.8  # of tuning
SHARED_STEPS = 4  # of the shared probabilities and their process, which hold each other back
DOUBT = 1.5  # a further margin for reporting a feature, since some rows' noise is always alike
REST = 6  # sweeps between prunings, each followed by births while growing


class Shard(NamedTuple):
    values: np.ndarray  # (row, column), float32 with NaN
    groups: np.ndarray


class Tally(NamedTuple):
    gram: np.ndarray  # (feature, feature): of the weights
    cross: np.ndarray  # (feature, column): of the weights and the completed rows
    sums: np.ndarray  # (feature,): of the weights
    counts: np.ndarray  # (group, feature): rows that have it
    misfit: float  # the squared residuals of the cells that are not empty
    imputed: float  # and of the others
    leftovers: list[np.ndarray]  # some rows' residuals, while growing


@stored("features/state", 1)
class State(NamedTuple):
    buffet: Buffet
    process: Process
    alpha: float
    log_odds: np.ndarray  # (feature,): shared
    group_odds: np.ndarray  # (group, feature)
    counts: np.ndarray
    strong: np.ndarray  # (feature,): whether it explains more than a fit to noise would
    cleared: np.ndarray  # (feature,): whether the rows must forget their weights for it
    sweeps: int = 0
    log_likelihood: float = 0.0
    growing: bool = False


class View(NamedTuple):
    buffet: Buffet
    group_odds: np.ndarray
    cleared: np.ndarray
    growing: bool


@dataclass(frozen=True)
class Features:
    capacity: int
    group_sizes: np.ndarray
    cells: int  # that are not empty
    floor: float
    alpha: Concentration | None  # None without groups
    mass: Concentration
    examples: np.ndarray

    rounds = 1

    def start(self, rng: Generator) -> State:
        return self.start_from(*first_patterns(rng, self.examples, self.capacity))

    def start_from(self, found: np.ndarray, noise: float) -> State:
        norms = np.sqrt(np.square(found).mean(1)).clip(1e-6)
        weights = weights_in(found / norms[:, None], self.examples)
        weights[np.abs(weights) < np.median(np.abs(weights), 0)] = np.nan
        size, used = self.capacity, np.arange(self.capacity) < len(found)
        patterns = np.zeros((size, found.shape[1]), np.float32)
        mean = np.zeros(size)
        variance = np.ones(size)
        patterns[used], mean[used] = found / norms[:, None], np.nanmean(weights, 0)
        variance[used] = np.nanvar(weights, 0) + np.nanmean(weights**2, 0) / 10 + 1e-6
        log_odds, groups = np.where(used, 0.0, -20.0), len(self.group_sizes)
        return State(
            Buffet(patterns, mean, variance, max(noise, self.floor)),
            Process(self.mass.start(len(found) / 2), 1.0),
            (self.alpha or self.mass).start(10.0),
            log_odds,
            np.tile(log_odds, (groups, 1)),
            np.zeros((groups, size), np.int64),
            used,
            np.zeros(size, bool),
        )

    def share(self, state: State, shard: int) -> View:
        return View(state.buffet, state.group_odds, state.cleared, state.growing)

    def sweep(
        self, rng: Generator, shard: Shard, weights: Any, view: View
    ) -> tuple[np.ndarray, Tally]:
        (values, groups), buffet, heats = shard, view.buffet, np.ones(1)
        if weights is None or view.cleared.all():
            weights, heats = np.zeros((len(values), self.capacity), np.float32), np.ones(5)
        weights[:, view.cleared] = 0
        misfit = choose(
            new_key(rng), 1, values, groups, view.group_odds, buffet, heats, weights
        ).misfit
        empty = np.isnan(values)
        if len(misses := rng.normal(0, buffet.noise**0.5, np.count_nonzero(empty))):
            values = np.where(empty, weights @ buffet.patterns, values)
            values[empty] += misses
        chosen = rng.integers(len(values), size=8 * view.growing)
        leftovers = values[chosen] - weights[chosen] @ buffet.patterns
        counts = membership(groups, len(self.group_sizes)) @ (weights != 0)
        exact = weights.astype(float)
        return weights, Tally(
            exact.T @ exact,
            exact.T @ values,
            exact.sum(0),
            counts.astype(np.int64),
            misfit.sum(),
            float(misses @ misses),
            [leftovers],
        )

    def update(self, rng: Generator, state: State, tally: Tally, tuned: float) -> State:
        old, sizes = state.buffet, tally.counts.sum(0)
        evidence = old.patterns, tally.gram.diagonal() / old.noise, sizes
        pruning = 0 < tuned < PRUNING and state.sweeps % REST == 0
        cleared = needless(*evidence, sparing=True) if pruning else np.zeros(self.capacity, bool)
        kept, cells = ~cleared, self.group_sizes.sum() * old.patterns.shape[1]
        rate = NOISE[1] + (tally.misfit + tally.imputed) / 2
        noise = 1 / float(gamma_between(rng, NOISE[0] + cells / 2, rate, high=1 / self.floor))
        buffet = Buffet(
            _draw_patterns(
                rng, tally.gram * np.outer(kept, kept), tally.cross * kept[:, None], noise
            ),
            *_draw_weight_laws(rng, sizes * kept, tally.sums * kept, tally.gram.diagonal() * kept),
            noise,
        )
        misfit = self.cells * np.log(2 * np.pi * old.noise) + tally.misfit / old.noise
        state = self._draw_odds(rng, state, tally.counts * kept)._replace(
            buffet=buffet,
            strong=beats_noise(*evidence),
            cleared=cleared,
            sweeps=state.sweeps + 1,
            log_likelihood=-misfit / 2,
            growing=GROWING[0] < tuned < GROWING[1] and state.sweeps % REST == REST - 1,
        )
        if 0 < tuned < UNMIXING and state.sweeps % (4 * REST) == 1 and (new := self._unmix(state)):
            return new
        return _give_birth(state, np.concatenate(tally.leftovers))

    def _unmix(self, state: State) -> State | None:
        """Start again from sparser patterns, if there are any."""
        patterns, noise = state.buffet.patterns[~state.cleared], state.buffet.noise
        if (found := unmixed(patterns.astype(float), self.examples, noise)) is None:
            return None
        fresh, every = self.start_from(found, noise), np.ones(self.capacity, bool)
        return state._replace(
            buffet=fresh.buffet, log_odds=fresh.log_odds, group_odds=fresh.group_odds, cleared=every
        )

    def _draw_odds(self, rng: Generator, state: State, on: np.ndarray) -> State:
        counts, alpha = Presences(on, self.group_sizes[:, None] - on), state.alpha
        if self.alpha is None:
            process = state.process.given_counts(rng, on[0], counts.off[0], self.mass)
            has, lacks = process.shapes(self.capacity)
            log_odds = draw_log_odds(rng, has + on, lacks + counts.off)
            return state._replace(
                process=process, log_odds=log_odds[0], group_odds=log_odds, counts=on
            )
        log_odds, process = state.log_odds, state.process
        for _ in range(SHARED_STEPS):
            log_odds = counts.step(rng, log_odds, alpha, process.shapes(self.capacity))[0]
            process = process.given_odds(rng, log_odds, self.mass)
        alpha = self.alpha.step(rng, alpha, lambda x: counts.log_likelihood(log_odds, x).sum())
        yes, no = masses(log_odds, alpha)
        return state._replace(
            process=process,
            alpha=alpha,
            log_odds=log_odds,
            group_odds=draw_log_odds(rng, yes + on, no + counts.off),
            counts=on,
        )

    def sizes(self, state: State) -> np.ndarray:
        return state.counts.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        own = {"lp": state.log_likelihood, "noise": state.buffet.noise, **state.process._asdict()}
        return own | ({"alpha": state.alpha} if self.alpha else {})

    def draw(self, state: State) -> dict[str, Any]:
        """The features that some row has. The last log odds are for rows of no known group."""
        slots, on = np.flatnonzero(self.sizes(state)), state.counts
        prior = (
            masses(state.log_odds, state.alpha)
            if self.alpha
            else state.process.shapes(self.capacity)
        )
        own = np.log(prior[0] + on) - np.log(prior[1] + (self.group_sizes[:, None] - on))
        (patterns, mean, variance, noise), sizes = state.buffet, on.sum(0)
        uses = sizes * (mean**2 + variance) / noise
        strong = state.strong & ~needless(patterns, uses / DOUBT, sizes)
        return {
            **{name: getattr(state.buffet, name)[slots] for name in Buffet._fields[:3]},
            "noise": noise,
            "log_odds": np.vstack([own, state.log_odds if self.alpha else own]).T[slots],
            "strong": strong[slots],
        }


def _draw_patterns(rng: Generator, gram: np.ndarray, cross: np.ndarray, noise: float) -> np.ndarray:
    root = np.linalg.cholesky(gram / noise + np.eye(len(gram)) / PATTERN)
    white = linalg.solve_triangular(root, cross / noise, lower=True) + rng.standard_normal(
        cross.shape
    )
    return np.array(linalg.solve_triangular(root.T, white), np.float32, order="C")


def _draw_weight_laws(
    rng: Generator, sizes: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    precision = MEAN_PRECISION + sizes
    variance = (WEIGHTS[1] + (squares - sums**2 / precision) / 2) / rng.gamma(
        WEIGHTS[0] + sizes / 2
    )
    return rng.normal(sums / precision, np.sqrt(variance / precision)), variance


def _give_birth(state: State, leftovers: np.ndarray) -> State:
    """Put residuals in empty slots, with odds that let rows try them. This does not sample."""
    slots = np.flatnonzero(~state.counts.any(0))[: len(leftovers)]
    norms = np.sqrt(np.square(leftovers).mean(1)).clip(1e-9)
    chosen = np.argsort(-norms, kind="stable")[: len(slots)]
    state.buffet.patterns[slots] = leftovers[chosen] / norms[chosen, None]
    state.buffet.mean[slots] = norms[chosen] / 2
    state.buffet.variance[slots] = norms[chosen] ** 2 / 4
    state.log_odds[slots] = state.group_odds[:, slots] = -2.0
    return state
