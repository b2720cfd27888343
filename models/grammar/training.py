"""Fitting the network of `spans` by Adam (Kingma and Ba 2015), with dropout and weight decay.

Each step has its own random stream, so that the steps can be cut into tasks in any way.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.grammar.spans import UNKNOWN, Batch, Network, gradient

BATCH = 32  # sentences
MOST_PASSES, WORDS = 20, 3_000_000  # there are as many passes as read about so many words
RATE, WARMING = 0.01, 30  # it rises for so many steps, and falls to 0 over the second half
DROPOUT, DECAY = 0.25, 0.1
MEMORY, SQUARES_MEMORY = 0.9, 0.99


class Sentence(NamedTuple):
    words: np.ndarray  # (word, feature of the word)
    nodes: np.ndarray  # rows of (first word, end, lower symbol, upper symbol)


class Schedule(NamedTuple):
    seed: int
    steps: int
    hidden_share: np.ndarray  # (feature,): how often it is shown as UNKNOWN


class Training(NamedTuple):
    network: Network
    means: Network  # running means of the gradients, and of their squares
    squares: Network
    step: int = 0

    @classmethod
    def start(cls, network: Network) -> "Training":
        means, squares = (Network(*map(np.zeros_like, network)) for _ in range(2))
        return cls(network, means, squares)


def passes(words: int) -> int:
    return min(MOST_PASSES, math.ceil(WORDS / words))


def batches(rng: Generator, lengths: np.ndarray) -> list[np.ndarray]:
    """The sentences of every step. Those of one step are of about one length, to save padding."""
    found = []
    for _ in range(passes(lengths.sum())):
        order = np.argsort(lengths + 3 * rng.random(len(lengths)))
        starts = rng.permutation(np.arange(0, len(order), BATCH))
        found += [order[start : start + BATCH] for start in starts]
    return found


def advance(
    training: Training, schedule: Schedule, steps: Sequence[Sequence[Sentence]]
) -> Training:
    """Take a step on each of some batches. `training` is left as it was, so a task can be rerun."""
    training = copy.deepcopy(training)
    for sentences in steps:
        training = training._replace(step=training.step + 1)
        rng = np.random.default_rng([schedule.seed, training.step])
        batch = Batch.of([sentence.words for sentence in sentences])
        features = batch.features
        features[rng.random(features.shape) < schedule.hidden_share[features]] = UNKNOWN
        nodes = np.vstack([np.insert(one.nodes, 0, i, axis=1) for i, one in enumerate(sentences)])
        network = training.network
        shape = len(network.layer_loops) + 1, *features.shape[:2], network.embeddings.shape[1]
        masks = (rng.integers(256, size=shape, dtype=np.uint8) >= 256 * DROPOUT).astype(np.float32)
        slopes = gradient(network, batch, nodes, masks / (1 - DROPOUT))
        share = min(training.step / WARMING, 1, 2 * (1 - training.step / (schedule.steps + 1)))
        _descend(training, slopes, np.unique(features), RATE * share)
    return training


def _descend(training: Training, slopes: Network, used: np.ndarray, rate: float) -> None:
    """In place. Of the embeddings, only the used ones move, though all decay."""
    unbiased = 1 / (1 - SQUARES_MEMORY**training.step)
    for name, weights, means, squares, slope in zip(
        Network._fields, *training[:3], slopes, strict=True
    ):
        at = used if name == "embeddings" else slice(None)
        own = slope[at] + 1e-15  # which keeps the running means from becoming subnormal
        means[at] = mean = MEMORY * means[at] + (1 - MEMORY) * own
        squares[at] = square = SQUARES_MEMORY * squares[at] + (1 - SQUARES_MEMORY) * own * own
        weights *= 1 - rate * DECAY
        weights[at] -= rate * mean / (np.sqrt(square * unbiased) + 1e-6)
