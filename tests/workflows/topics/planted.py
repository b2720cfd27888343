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


LIVES = [(0, 11), (0, 11), (0, 11), (0, 4), (0, 7), (3, 11), (8, 11), (5, 11), (2, 6), (6, 8)]
DRIFTING = 0, 1, 5  # these change half of their 40 words, all of them, and half


def history(seed, per_epoch=100, length=60):
    """Texts of 12 years, whose topics have the `LIVES`. Topic k's words begin with t{k}x."""
    rng, rows = np.random.default_rng(seed), []
    for epoch in range(12):
        alive = [k for k, (birth, death) in enumerate(LIVES) if birth <= epoch <= death]
        chances = []
        for k in alive:
            age = (epoch - LIVES[k][0]) / (LIVES[k][1] - LIVES[k][0])
            center = 20 + age * dict(zip(DRIFTING, (20, 40, 20), strict=True)).get(k, 0)
            chances.append(np.exp(-(((np.arange(80) - center) / 10) ** 2) / 2))
        for _ in range(per_epoch):
            counts = rng.multinomial(length, rng.dirichlet(np.full(len(alive), 0.3)))
            words = [f"common{w}" for w in rng.integers(30, size=length // 10)]
            for k, count, chance in zip(alive, counts, chances, strict=True):
                words += [f"t{k}x{w}" for w in rng.choice(80, count, p=chance / chance.sum())]
            rows.append((2000 + epoch, " ".join(words)))
    return pd.DataFrame(rows, columns=["year", "text"])


def life_errors(fit):
    """For a fit to a `history`: the most epochs by which each planted topic's life is missed.

    A topic with over 0.5% of the tokens is of the planted one that its first word is of. One that
    is planted must have exactly one such, or its error is infinite.
    """
    lives = fit.lives().query("share > 0.005")
    errors = []
    for k, life in enumerate(LIVES):
        own = lives[lives["words"].str.startswith(f"t{k}x")][["birth", "death"]].to_numpy()
        errors.append(np.abs(own[0] - 2000 - life).max() if len(own) == 1 else np.inf)
    return errors
