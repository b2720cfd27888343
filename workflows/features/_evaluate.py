"""Judging standardized rows by annealing from the prior, in each kept draw."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from franchise.models.features.choosing import Buffet, Choices, choose
from franchise.pipeline.pools import Pool, iterate_tasks

CHUNK = 256  # rows in a task
HEATS = np.r_[0, np.geomspace(1e-3, 1, 30)[:-1], np.ones(16)]
REPEATS = 3  # for the weights of the best draw

Draw = Mapping[str, Any]


class Predictions(NamedTuple):
    """By row."""

    filled: np.ndarray
    log_density: np.ndarray


def evaluate(
    draws: Sequence[Draw], values: np.ndarray, groups: np.ndarray, pool: Pool
) -> Predictions:
    pieces = zip(*iterate_tasks(pool, _evaluate, draws, _chunks(values, groups)), strict=True)
    return Predictions(*map(np.concatenate, pieces))


def weights_of(draw: Draw, values: np.ndarray, groups: np.ndarray, pool: Pool) -> np.ndarray:
    """(row, feature): the mean weight if the row more likely has the feature than not, or 0."""
    return np.concatenate(list(iterate_tasks(pool, _weights, draw, _chunks(values, groups))))


def _chunks(values: np.ndarray, groups: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(values[i : i + CHUNK], groups[i : i + CHUNK]) for i in range(0, len(values), CHUNK)]


def anneal(draw: Draw, values: np.ndarray, groups: np.ndarray, seed: int) -> Choices:
    patterns, mean, variance = (np.array(draw[name], order="C") for name in Buffet._fields[:3])
    buffet = Buffet(patterns, mean, variance, float(draw["noise"]))
    log_odds = np.array(draw["log_odds"].T, order="C")
    weights = np.zeros((len(values), len(buffet.mean)), np.float32)
    key = np.random.SeedSequence(seed)
    values, groups = np.array(values, np.float32, order="C"), np.array(groups, np.int64)
    return choose(
        key.generate_state(1, np.uint64)[0], 0, values, groups, log_odds, buffet, HEATS, weights
    )


def _evaluate(draws: Sequence[Draw], values: np.ndarray, groups: np.ndarray) -> Predictions:
    filled, logs = np.zeros(values.shape), []
    for seed, draw in enumerate(draws):
        found = anneal(draw, values, groups, seed)
        filled += found.weight.astype(float) @ draw["patterns"]
        logs.append(found.log_weight)
    return Predictions(filled / len(draws), logsumexp(logs, 0) - np.log(len(draws)))


def _weights(draw: Draw, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    presence, weight = np.sum(
        [anneal(draw, values, groups, seed)[2:] for seed in range(REPEATS)], 0
    )
    return np.where(presence > REPEATS / 2, weight / presence.clip(1), 0).astype(np.float32)
