"""Corpora whose topics are known."""

import numpy as np
import pandas as pd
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


def planted_groups(sizes, length, seed, count=6, kappa=15):
    """Counts, each document's group, the groups' (group, topic) mean shares, and the topics."""
    rng = np.random.default_rng(seed)
    truth = rng.dirichlet(np.full(WORDS, 0.03), count)
    weights = rng.dirichlet(np.full(count, kappa / count), len(sizes))
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    shares = np.array([rng.dirichlet(2 * weights[group]) for group in groups])
    counts = rng.multinomial(length, shares @ truth * (1 - 1e-12))
    return counts, pd.DataFrame({"group": [f"g{group}" for group in groups]}), weights, truth


def covered(fit, weights, truth):
    """Whether each interval of a difference from the first group holds the planted one."""
    table = fit.compare(by="group", reference="g0").dropna()
    topic = (normalize(fit.tree["summary"]["theme_word"]) @ normalize(truth).T).argmax(1)
    true = (weights - weights[0])[table["group"].str[1:].astype(int), topic[table["theme"]]]
    return ((table["low"] <= true) & (true <= table["high"])).to_numpy()
