"""A network that reads a sentence, and says which of its spans are nodes, and with what labels.

    a token's vector      the sum of the embeddings of its features
    a boundary's vector   the states of two LSTM layers, added, on either side of it
    a span's units        h = max(0, left · its first boundary + right · its last + its width's)
    it is a node          with log odds  odds · h + FIRST_ODDS,  if it has several words
    its lower symbol      ~ softmax(labels[0] · h + label_biases[0]),  if it is a node or a word
    its upper symbol      ~ softmax(labels[1] · h + label_biases[1]),  NOTHING for no unary rule

It is conditional on the words, and has no part in the generative model or in its sampler.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.grammar import recurrent
from franchise.models.grammar.charts import SAME, WORD, Items
from franchise.models.grammar.layout import NOTHING, ROOT
from franchise.models.grammar.recurrent import Activations, Layer
from franchise.models.jit import float32, kernel

UNKNOWN, BORDER = 0, 1  # features: any that has no embedding, and that of a sentence's two ends
FIRST_ODDS = -2.0  # most spans are not nodes
NEGLIGIBLE = 1e-3  # an error in a span's chance that is not worth its gradient


class Network(NamedTuple):
    embeddings: np.ndarray  # (feature, 2 × unit)
    layer_inputs: np.ndarray  # (layer, ...): these three are the fields of `Layer`
    layer_loops: np.ndarray
    layer_biases: np.ndarray
    sides: np.ndarray  # (left or right, 2 × unit, hidden)
    widths: np.ndarray  # (width, hidden): the last serves all wider spans
    odds: np.ndarray  # (hidden,)
    labels: np.ndarray  # (lower or upper, hidden, symbol)
    label_biases: np.ndarray  # (lower or upper, 1, symbol)

    @classmethod
    def start(cls, rng: Generator, features: int, symbols: int, units: int = 64) -> "Network":
        def normal(scale: float, *shape: int) -> np.ndarray:
            return scale * rng.standard_normal(shape, np.float32)

        wide, scale = 2 * units, 0.5 / math.sqrt(units)
        biases = np.zeros((2, 2, 1, 4 * units), np.float32)
        biases[..., wide : wide + units] = 0.5  # so that cells begin by remembering
        return cls(
            normal(0.1, features, wide),
            normal(scale, 2, 2, wide, 4 * units),
            normal(scale, 2, 2, units, 4 * units),
            biases,
            normal(1 / math.sqrt(wide), 2, wide, wide),
            normal(0.1, 12, wide),
            normal(0.05, wide),
            normal(0.05, 2, wide, symbols),
            np.zeros((2, 1, symbols), np.float32),
        )

    def layers(self) -> list[Layer]:
        return list(map(Layer, self.layer_inputs, self.layer_loops, self.layer_biases))


class Batch(NamedTuple):
    features: np.ndarray  # (token, sentence, feature of the token), with a BORDER at both ends
    lengths: np.ndarray  # (sentence,): tokens, with those two

    @classmethod
    def of(cls, sentences: Sequence[np.ndarray]) -> "Batch":
        """From each sentence's (word, feature of the word)."""
        lengths = np.array([len(words) + 2 for words in sentences])
        features = np.full((lengths.max(), len(lengths), sentences[0].shape[1]), UNKNOWN)
        for number, words in enumerate(sentences):
            features[1 : len(words) + 1, number] = words
            features[[0, len(words) + 1], number, 0] = BORDER
        return cls(features, lengths)


def edge_scores(network: Network, words: np.ndarray, edges: np.ndarray, items: Items) -> np.ndarray:
    """Terms that add up, over a tree's edges, to its log probability and a constant.

    `words` are one sentence's features, and the rest is its pruned chart.
    """
    batch, (rule, parent, _, right) = Batch.of([words]), edges.T
    terms = _read(network, batch, np.ones(len(network.layer_loops) + 1, np.float32))[0]
    spans, span = np.unique(
        items.first[parent] * (len(words) + 1) + items.end[parent], return_inverse=True
    )
    places = _places(network, batch, 0, *np.divmod(spans, len(words) + 1))
    hidden = np.maximum(terms[places].sum(1), 0)
    symbol, binary = items.symbol[parent], right != 0
    upper = ~binary & (rule != WORD)
    logs = _label_logs(network, hidden)[upper * 1, span, np.where(rule == SAME, NOTHING, symbol)]
    return (logs + binary * (hidden @ network.odds + FIRST_ODDS)[span]) * (symbol != ROOT)


def gradient(network: Network, batch: Batch, nodes: np.ndarray, masks: np.ndarray) -> Network:
    """Of minus the log probability of a batch's trees.

    `nodes` are rows of (sentence, first word, end, lower symbol, upper symbol). `masks` multiply
    each layer's input, and then the sum of their states: (layer + 1, token, sentence, 2 × unit).
    """
    terms, boundaries, seen = _read(network, batch, masks)
    (sentence, first, end), (steps, size, _) = nodes.T[:3], batch.features.shape
    places = _places(network, batch, sentence, first, end)
    hidden = np.maximum(terms[places].sum(1), 0)
    errors = np.exp(_label_logs(network, hidden).clip(-25))  # subnormal numbers are slow
    errors[[[0], [1]], np.arange(len(nodes)), nodes.T[3:]] -= 1
    of_hidden = (errors @ network.labels.swapaxes(1, 2)).sum(0) * (hidden > 0)
    of_terms, of_odds = _gather(places, of_hidden, len(terms)), np.zeros_like(network.odds)

    is_node, step = np.zeros((size, steps, steps), bool), np.arange(steps)
    is_node[sentence, first, end] = True
    spans = np.nonzero((step[:, None] + 1 < step) & (step < batch.lengths[:, None, None] - 1))
    places = _places(network, batch, *spans)
    _add_span_slopes(terms, network.odds, places, is_node[spans], of_terms, of_odds)

    of_sides = of_terms[: 2 * len(boundaries)].reshape(2, len(boundaries), -1)
    of_boundaries = (of_sides @ network.sides.swapaxes(1, 2)).sum(0).reshape(steps - 1, size, -1)
    of_vectors, layers = _read_back(network, seen, masks, of_boundaries)
    features = batch.features.reshape(steps * size, -1)
    return Network(
        _gather(features, of_vectors.reshape(steps * size, -1), len(network.embeddings)),
        np.stack([layer.inputs for layer in layers]),
        np.stack([layer.loops for layer in layers]),
        np.stack([layer.biases for layer in layers]),
        boundaries.T @ of_sides,
        of_terms[2 * len(boundaries) :],
        of_odds,
        hidden.T @ errors,
        errors.sum(1, keepdims=True),
    )


def _read(
    network: Network, batch: Batch, masks: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[Activations]]:
    """The terms of spans' units, as `_places` numbers them; and what the gradient needs."""
    x = network.embeddings[np.moveaxis(batch.features, 2, 0)].sum(0)
    total, seen, units = np.zeros_like(x), [], network.layer_loops.shape[2]
    for layer, mask in zip(network.layers(), masks[:-1], strict=True):
        x, activations = recurrent.forward(layer, x * mask, batch.lengths)
        total += x
        seen.append(activations)
    total *= masks[-1]
    boundaries = np.dstack([total[:-1, :, :units], total[1:, :, units:]]).reshape(-1, 2 * units)
    return np.vstack([*(boundaries @ network.sides), network.widths]), boundaries, seen


def _read_back(
    network: Network, seen: list[Activations], masks: np.ndarray, of_boundaries: np.ndarray
) -> tuple[np.ndarray, list[Layer]]:
    """The gradients of the tokens' vectors, and of each layer."""
    (of_total, of_input), units = np.zeros_like(masks[:2]), network.layer_loops.shape[2]
    of_total[:-1, :, :units], of_total[1:, :, units:] = np.dsplit(of_boundaries, 2)
    of_total *= masks[-1]
    layers = network.layers()
    for i in reversed(range(len(layers))):
        of_input, layers[i] = recurrent.backward(layers[i], seen[i], of_total + of_input)
        of_input *= masks[i]
    return of_input, layers


def _places(
    network: Network, batch: Batch, sentence: np.ndarray | int, first: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """(span, 3): the rows of the terms for its first boundary, its last, and its width."""
    steps, size, _ = batch.features.shape
    side, width = (steps - 1) * size, np.minimum(end - first, len(network.widths)) - 1
    return np.column_stack(
        [first * size + sentence, side + end * size + sentence, 2 * side + width]
    )


def _label_logs(network: Network, hidden: np.ndarray) -> np.ndarray:
    """(lower or upper, span, symbol)"""
    logs = hidden @ network.labels + network.label_biases
    logs -= logs.max(2, keepdims=True)
    return logs - np.log(np.exp(logs.clip(-25)).sum(2, keepdims=True))


def _gather(places: np.ndarray, values: np.ndarray, rows: int) -> np.ndarray:
    """Add each row of values to all of its places."""
    starts = np.arange(len(places) + 1) * places.shape[1]
    ones = np.ones(places.size, np.float32)
    return sparse.csc_array((ones, places.ravel(), starts), (rows, len(places))) @ values


@kernel
def _add_span_slopes(
    terms: np.ndarray,
    odds: np.ndarray,
    places: np.ndarray,
    is_node: np.ndarray,
    of_terms: np.ndarray,
    of_odds: np.ndarray,
) -> None:
    """The gradient of whether each span is a node, without holding all the spans' units."""
    hidden, zero = np.empty_like(odds), float32(0)
    for span in range(len(places)):
        a, b, c, total = places[span, 0], places[span, 1], places[span, 2], float32(FIRST_ODDS)
        for k in range(len(odds)):
            hidden[k] = max(terms[a, k] + terms[b, k] + terms[c, k], zero)
            total += hidden[k] * odds[k]
        error = float32(1 / (1 + math.exp(-total)) - is_node[span])
        if abs(error) > NEGLIGIBLE:
            for k in range(len(odds)):
                of_odds[k] += error * hidden[k]
            for row in (a, b, c):
                for k in range(len(odds)):
                    of_terms[row, k] += error * odds[k] * (hidden[k] > zero)
