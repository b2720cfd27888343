"""Word context: the features of words, and training and storing the network that reads them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from franchise.grammar._lexicon import shape
from franchise.models.grammar import training
from franchise.models.grammar.charts import Items
from franchise.models.grammar.spans import UNKNOWN, Network, edge_scores
from franchise.models.grammar.training import Schedule, Sentence, Training
from franchise.pipeline.pools import Pool, map_tasks

WEIGHT = 0.7  # of the network's log probability, beside the mean of the grammars' log posteriors
RESERVED = "(unknown)", "(border)"  # the names of UNKNOWN and BORDER
STEPS = 100  # in a task


def features(word: str) -> list[str]:
    """A rare word borrows from the words that share its shape, its ending or its beginning."""
    lower = word.lower()
    endings = (f"last{n} {lower[-n:]}" for n in range(1, 5))
    return [f"word {lower}", f"shape {shape(word)}", *endings, f"first3 {lower[:3]}"]


class Context:
    def __init__(self, names: Sequence[str], network: Network) -> None:
        self.numbers, self.network = {name: number for number, name in enumerate(names)}, network

    @classmethod
    def restore(cls, components: Any) -> "Context | None":
        """From that group of a result, if it was fitted with word context."""
        if "context_feature" not in components:
            return None
        weights = (components[f"context_{name}"].to_numpy() for name in Network._fields)
        return cls(components["context_feature"].to_numpy().tolist(), Network(*weights))

    def stored(self) -> dict[str, Any]:
        own = {"feature": list(self.numbers), **self.network._asdict()}
        return {f"context_{name}": value for name, value in own.items()}

    def encode(self, words: Sequence[str]) -> np.ndarray:
        """(word, feature of the word)"""
        return np.array([[self.numbers.get(x, UNKNOWN) for x in features(w)] for w in words])

    def scores(self, words: Sequence[str], edges: np.ndarray, items: Items) -> np.ndarray:
        """What the words add to each edge of their chart."""
        return WEIGHT * edge_scores(self.network, self.encode(words), edges, items)

    def alike(self, words: Sequence[str], most: int) -> list[list[str]]:
        """For each word, those of the others whose vectors are nearest in angle."""
        vectors = self.network.embeddings[self.encode(words)].sum(1)
        vectors -= vectors.mean(0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        order = np.argsort(-vectors @ vectors.T, axis=1, kind="stable")[:, : most + 1]
        return [[words[j] for j in row if j != i][:most] for i, row in enumerate(order)]


def train(
    trees: Sequence[tuple[list[str], np.ndarray]], symbols: int, seed: int, pool: Pool
) -> Context:
    """From each tree's words and spans. The steps follow one another, on one worker."""
    counts = Counter[str]()
    for word, times in Counter(word for words, _ in trees for word in words).items():
        counts.update(dict.fromkeys(features(word), times))
    known = {name: times for name, times in counts.items() if times > 1}
    names, rng = [*RESERVED, *known], np.random.default_rng([seed, 0])
    context = Context(names, Network.start(rng, len(names), symbols))
    sentences = [Sentence(context.encode(words), spans) for words, spans in trees]
    batches = training.batches(rng, np.array([len(words) for words, _ in trees]))
    # Rare features are often hidden, so that the network learns what to do with new words.
    hidden_share = 1 / (1 + np.array([np.inf] * len(RESERVED) + list(known.values())))
    schedule, state = Schedule(seed, len(batches), hidden_share), Training.start(context.network)
    for first in range(0, len(batches), STEPS):
        steps = [[sentences[i] for i in batch] for batch in batches[first : first + STEPS]]
        [state] = map_tasks(pool, training.advance, state, [(schedule, steps)])
    return Context(names, state.network)
