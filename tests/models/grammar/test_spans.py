import numpy as np
import pytest
from scipy.special import expit, log_expit, log_softmax

from franchise.models.grammar import charts, recurrent, spans, training
from franchise.models.grammar.layout import NOTHING, Layout
from franchise.models.grammar.spans import BORDER, UNKNOWN, Batch, Network
from franchise.models.grammar.training import Schedule, Sentence, Training

RNG, UNITS = np.random.default_rng(0), 3
NETWORK = Network(
    *(RNG.normal(0, 0.5, x.shape).astype("f4") for x in Network.start(RNG, 7, 4, UNITS))
)
NETWORK = NETWORK._replace(widths=NETWORK.widths[:3])  # so that some spans are wider
WORDS = [RNG.integers(2, 7, (length, 2)) for length in (4, 1, 2)]
NODES = [
    [[0, 1, 3, 0], [1, 2, 3, 2], [2, 3, 3, 0], [3, 4, 3, 0],
     [1, 3, 2, 0], [0, 3, 2, 3], [0, 4, 2, 0]],
    [[0, 1, 3, 2]],
    [[0, 1, 3, 2], [1, 2, 3, 0], [0, 2, 2, 0]],
]  # fmt: skip


def plain_lstm(xs, inputs, loops, biases):
    state = cell = np.zeros(UNITS)
    for x in xs:
        new, *gates = np.split(x @ inputs + state @ loops + biases[0], 4)
        enter, keep, show = expit(2 * np.array(gates))
        cell = keep * cell + enter * np.tanh(new)
        yield (state := show * np.tanh(cell))


def plain_log_probability(network, words, nodes, masks=(1, 1, 1)):
    """Of one tree, a token and a span at a time."""
    x = network.embeddings[[[BORDER, UNKNOWN], *words, [BORDER, UNKNOWN]]].sum(1)
    states = 0
    for layer, mask in zip(network.layers(), masks, strict=False):
        there, back = zip(*layer, strict=True)
        x = x * mask
        x = np.hstack([list(plain_lstm(x, *there)), list(plain_lstm(x[::-1], *back))[::-1]])
        states = states + x * masks[-1]
    sides = np.hstack([states[:-1, :UNITS], states[1:, UNITS:]]) @ network.sides
    labels, total = {(i, j): own for i, j, *own in nodes}, 0
    for i, j in zip(*np.triu_indices(len(words) + 1, 1), strict=True):
        hidden = (sides[0, i] + sides[1, j] + network.widths[min(j - i, 3) - 1]).clip(0)
        odds = hidden @ network.odds + spans.FIRST_ODDS
        total += log_expit(odds if (i, j) in labels else -odds) * (j > i + 1)
        if (i, j) in labels:
            logs = log_softmax(hidden @ network.labels + network.label_biases[:, 0], 1)
            total += logs[[0, 1], labels[i, j]].sum()
    return total


def gradient_error():
    """The worst of all the arrays, along a random direction in each, with dropout and padding."""
    rng = np.random.default_rng(1)
    masks = 2 * (rng.random((3, 6, 3, 2 * UNITS)) < 0.7).astype("f4")
    nodes = np.array([[i, *node] for i, own in enumerate(NODES) for node in own])
    found, errors = spans.gradient(NETWORK, Batch.of(WORDS), nodes, masks), []

    def loss(name, change):
        network = Network(*(x.astype(float) for x in NETWORK))
        network = network._replace(**{name: getattr(network, name) + change})
        return -sum(
            plain_log_probability(network, words, NODES[i], masks[:, : len(words) + 2, i])
            for i, words in enumerate(WORDS)
        )

    for name, slopes in found._asdict().items():
        step = rng.normal(0, 1e-6, slopes.shape)
        exact = (loss(name, step) - loss(name, -step)) / 2
        errors.append(abs((slopes * step).sum() - exact) / np.linalg.norm(slopes * step))
    return max(errors)


def test_the_gradient_is_that_of_plain_numpy_but_not_if_padding_is_read(monkeypatch):
    assert gradient_error() < 0.01
    monkeypatch.setattr(recurrent, "_reversed", lambda x, lengths: x[::-1])
    assert gradient_error() > 0.1


def test_a_trees_edges_add_up_to_its_log_probability_and_a_constant():
    rules = [[1, 2, 0], [2, 2, 3], [2, 3, 2], [2, 2, 2], [2, 3, 0], [3, 0, 0]]
    plain = charts.Plain.of(charts.Grammar(Layout.of(rules, np.ones(4)), np.ones(6)))
    edges, items = charts.renumber(charts._prune(plain, np.eye(4)[[3] * 4], 1e-9), 4, 4)
    scores = spans.edge_scores(NETWORK, WORDS[0], edges, items)

    def trees(item):
        if not item:
            yield []
        for e in np.flatnonzero(edges[:, 1] == item):
            yield from ([e, *a, *b] for a in trees(edges[e, 2]) for b in trees(edges[e, 3]))

    def nodes(tree):
        found = {}
        for rule, item, _, right in edges[tree[:0:-1]]:
            own = found.setdefault((items.first[item], items.end[item]), [NOTHING, NOTHING])
            if rule != charts.SAME:
                own[int(rule >= 0 and not right)] = items.symbol[item]
        return [[*span, *own] for span, own in found.items()]

    every = list(trees(edges[0, 1]))
    gaps = [scores[x].sum() - plain_log_probability(NETWORK, WORDS[0], nodes(x)) for x in every]
    assert np.ptp([scores[x].sum() for x in every]) > 1
    assert gaps == pytest.approx([gaps[0]] * len(every), abs=1e-4)


def test_training_learns_the_trees_however_its_steps_are_cut_into_tasks():
    steps = [list(map(Sentence, WORDS, map(np.array, NODES)))] * 80
    start, schedule = Training.start(NETWORK), Schedule(0, len(steps), np.full(7, 0.05))
    whole = training.advance(start, schedule, steps)
    cut = training.advance(training.advance(start, schedule, steps[:7]), schedule, steps[7:])
    assert all(map(np.array_equal, whole.network, cut.network))
    before, after = (plain_log_probability(x.network, WORDS[0], NODES[0]) for x in (start, whole))
    assert after > before / 2
