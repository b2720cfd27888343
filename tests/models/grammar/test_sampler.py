import itertools

import numpy as np
import pytest

from franchise.models import hierarchy
from franchise.models.grammar import charts, rules
from franchise.models.grammar.layout import Layout, unravel
from franchise.models.grammar.model import FREE, Forest, sample_trees
from franchise.models.grammar.rules import Counts, Priors
from franchise.models.hierarchy import Concentration
from tests.exactness import LIMIT, frequency_error, geweke

# ROOT → A, A → A B | B A | B, and B → one of two words.
RULES = [[1, 2, 0], [2, 2, 3], [2, 3, 2], [2, 3, 0], [3, 0, 0], [3, 0, 0]]
LAYOUT, WIDE = Layout.of(RULES, [1, 1, 3, 2]), Concentration(6.0, 2.0)
PARENT = LAYOUT.row_parents()[1][LAYOUT.split(np.arange(LAYOUT.cells[-1]))[0]]
WEIGHTS = np.random.default_rng(0).gamma(0.5, size=LAYOUT.cells[-1]).astype("f4")


def tensor(rule):
    return WEIGHTS[LAYOUT.cells[rule] : LAYOUT.cells[rule + 1]].reshape(LAYOUT.sizes[RULES[rule]])


def test_a_trees_subsymbols_have_their_enumerated_posterior():
    """Of (ROOT (A (A (B w)) (B v))), whose inner A is owned by its head word."""
    nodes = [[4, 3, 5, 1, 0], [0, 1, 0, 2, 4], [0, 0, 0, 3, 0], [FREE, 0, FREE, FREE, FREE]]
    forest = Forest(np.arange(20_001) * 5, *np.tile(nodes, 20_000))
    cells, total = sample_trees(np.uint64(1), forest, np.array([0, 0, 1, 0]), LAYOUT, WEIGHTS)
    first, _, second, top, _ = LAYOUT.parts(cells)[1][:, 0].reshape(-1, 5).T
    exact = [
        tensor(0)[0, a, 0]
        * tensor(1)[a, 0, c]
        * tensor(3)[0, b, 0]
        * tensor(4)[b, 0, 0]
        * tensor(5)[c, 0, 0]
        * (a > 0)
        for a, b, c in itertools.product(range(3), range(2), range(2))
    ]
    assert frequency_error(4 * top + 2 * first + second, exact) < LIMIT
    assert total / 20_000 == pytest.approx(np.log(sum(exact)), rel=1e-5)


def prior(rng, layout=LAYOUT):
    gamma, looseness, closeness, *alpha = rng.gamma(WIDE.shape, 1 / WIDE.rate, 7)
    symbol, (rule, left, right) = unravel(layout.subsymbols)[0], layout.pair_children()
    beta = rules._shares(rng, gamma / layout.sizes[symbol], symbol)
    theta = rules._shares(rng, np.ones(len(layout.rules)), layout.rules[:, 0])
    psi = rules._shares(rng, looseness * beta[left] * beta[right], rule)
    return Priors(beta, theta, psi, np.array(alpha), gamma, looseness, closeness)


def hierarchy_error(steps):
    none = Counts.of(np.zeros(0, int))

    def weighed(rng, priors, counts):
        return priors, rules.weigh(rng, LAYOUT, priors, counts).astype(float)

    def step(rng, state):
        own = (np.flatnonzero(x == PARENT) for x in np.unique(PARENT))
        cells = [rng.choice(at, 4, p=state[1][at] / state[1][at].sum()) for at in own]
        counts = Counts.of(np.concatenate(cells))
        return weighed(rng, rules.update(rng, LAYOUT, state[0], counts, WIDE)[0], counts)

    def measure(state):
        (beta, theta, psi, alpha, *rest), weights = state
        return [beta @ beta, theta @ theta, psi @ psi, weights @ weights, *alpha, *rest]

    return geweke(lambda rng: weighed(rng, prior(rng), none), step, measure, steps)


def test_the_hierarchy_passes_a_geweke_test_but_not_with_wrong_tables(monkeypatch):
    monkeypatch.setattr(rules, "VAGUE", WIDE)
    assert hierarchy_error(800) < LIMIT
    monkeypatch.setattr(
        rules, "table_counts", lambda rng, n, x: hierarchy.table_counts(rng, n, 4 * x)
    )
    assert hierarchy_error(300) > LIMIT


def test_edges_have_their_enumerated_posteriors():
    fits = np.random.default_rng(1).random((3, LAYOUT.subsymbols[-1])) * (np.arange(7) > 4)

    def trees(i, j):
        """Each A over these words, as its rules and its inside scores."""
        if j == i + 1:
            yield [3], tensor(3)[:, :, 0] @ fits[i, 5:]
            return
        yield from (([1, *r], tensor(1) @ fits[j - 1, 5:] @ x) for r, x in trees(i, j - 1))
        yield from (([2, *r], tensor(2) @ x @ fits[i, 5:]) for r, x in trees(i + 1, j))

    uses, chances = zip(
        *((np.bincount(r, minlength=4), tensor(0).ravel() @ x) for r, x in trees(0, 3)), strict=True
    )
    plain = charts.Plain.of(charts.Grammar(Layout.of(RULES, np.ones(4)), np.ones(6)))
    edges, items = charts.renumber(charts._prune(plain, np.eye(4)[[3, 3, 3]], 1e-9), 3, 4)
    found = charts._posteriors(LAYOUT, WEIGHTS, edges, items.first, items.symbol, fits)
    by_rule = np.bincount(edges[:, 0].clip(0), found)
    assert by_rule[1:] == pytest.approx(np.average(uses, 0, chances)[1:], rel=1e-5)
