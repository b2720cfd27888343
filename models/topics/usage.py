"""When each topic used each word: a topic's life, and its words in any one epoch.

The sampler holds a topic's words fixed. Their drift is estimated here, from its mean counts: in
an epoch, most of a topic's counts are those of all epochs weighted by exp(−distance / decay).
"""

from typing import NamedTuple

import numpy as np

USUAL_DECAY = 0.12  # of the span of the epochs
MOVING = 0.7  # the most of a topic's counts that follow the epoch
FEW = 10.0  # tokens near an epoch, from which half of that follows
LEAST_SHARE, LEAST_TOKENS = 0.1, 3.0  # of a topic's usual share of an epoch, to be alive in it


class Usage(NamedTuple):
    """Entries of a (topic, word, epoch) table of mean counts."""

    topic: np.ndarray
    word: np.ndarray
    epoch: np.ndarray
    tokens: np.ndarray

    def only(self, entries: np.ndarray | slice) -> "Usage":
        return Usage(*(column[entries] for column in self))

    def sizes(self, topics: int, epochs: int) -> np.ndarray:
        """(topic, epoch)"""
        cells = self.topic.astype(np.int64) * epochs + self.epoch
        return np.bincount(cells, self.tokens, topics * epochs).reshape(topics, epochs)


def usual_decay(epochs: int) -> float:
    return round(max(USUAL_DECAY * epochs, 1.0), 2)


def token_weights(sizes: np.ndarray, moving: np.ndarray, decay: float, epoch: int) -> np.ndarray:
    """(topic, epoch): what a token counts for in a topic's words in one epoch.

    `sizes` are the (topic, epoch) tokens, and each topic keeps their sum. `moving` is by topic.
    """
    pull = np.exp(-np.abs(np.arange(sizes.shape[1]) - epoch) / decay)
    near = sizes @ pull
    share = moving / (near + FEW)
    return (1 - share * near)[:, None] + np.outer(share * sizes.sum(1), pull)


def lives(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each topic's first and last epoch, from (topic, epoch) tokens. Stray ones do not count."""
    shares = sizes / np.maximum(sizes.sum(0), 1)
    usual = (shares * sizes).sum(1, keepdims=True) / np.maximum(sizes.sum(1, keepdims=True), 1e-9)
    alive = (shares >= LEAST_SHARE * usual) & (sizes >= LEAST_TOKENS)
    alive[range(len(sizes)), sizes.argmax(1)] = True
    return alive.argmax(1), sizes.shape[1] - 1 - alive[:, ::-1].argmax(1)
