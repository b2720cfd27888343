"""Corpora whose topics are known."""

import numpy as np
from sklearn.preprocessing import normalize

WORDS = 1000


def planted_topics(count, length, documents, seed=0):
    """(document, word) counts, and the (topic, word) chances behind them."""
    rng = np.random.default_rng(seed)
    truth, weights = rng.dirichlet(np.full(WORDS, 0.03), count), rng.dirichlet(np.full(count, 8))
    shares = rng.dirichlet(weights * (0.5 if length < 10 else 2), documents)
    return rng.multinomial(length, shares @ truth * (1 - 1e-12)), truth


def recovery(fit, truth):
    """How many planted topics have a match of their own, and the largest other topic's share."""
    summary = fit.tree["summary"]
    cosines = normalize(truth[:, summary["word"].astype(int)]) @ normalize(summary["topic_word"]).T
    matched = np.unique(cosines.argmax(1)[cosines.max(1) > 0.9])
    return len(matched), np.delete(summary["share"].to_numpy(), matched).max(initial=0)
