import numpy as np
import pytest
from scipy import sparse

from franchise.models.draws import new_key
from franchise.models.topics import documents, folding, merging, seating
from tests.exactness import LIMIT, frequency_error
from tests.models.topics.states import block_of, shard_of, topics_of


@pytest.mark.parametrize("grouped", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_token_is_seated_as_the_dense_formula_says(grouped):
    """Its document's list spans several lanes, and the topics span several runs."""
    rng, capacity, eta = np.random.default_rng(0), 75, 0.3
    word, topic = np.r_[0, np.full(40, 2)], rng.choice(rng.permutation(capacity)[:25], 41)
    others = rng.poisson(1.0, (2, capacity))  # other shards' tokens of the block's two words
    prior = seating.Prior(rng.gamma(1, 0.4, capacity), rng.uniform(0.2, 0.8, capacity), eta)
    phi = prior.block_mass * (others[0] + eta) / (others.sum(0) + 2 * eta)
    exact = (np.bincount(topic[1:], minlength=capacity) + prior.mass) * phi

    tokens, lists = shard_of(np.zeros(41, int), word, topic, 3, capacity)
    if grouped:
        masses = np.array([rng.gamma(1, 0.4, capacity), prior.mass])
        tokens = tokens._replace(group=np.array([1]))
        prior = prior._replace(mass=masses[0].copy(), group_mass=masses)
    block, seen = block_of(others), []
    for turn in range(30_000):
        block = seating.seat(new_key(rng), tokens, lists, 0, block, prior, turn > 0)
        seen.append(topics_of(tokens, lists)[0])
    assert frequency_error(seen, exact) < LIMIT
    others[0, seen[-1]] += 1
    np.testing.assert_array_equal(merging.as_matrix(block).toarray(), others)
    np.testing.assert_array_equal(block.total, others.sum(0))


def test_tidying_renames_topics_and_keeps_the_counts():
    rng = np.random.default_rng(1)
    document, topic, rename = (rng.integers(0, n, m) for n, m in ((5, 200), (30, 200), (9, 30)))
    tokens, lists = shard_of(document, np.zeros(200, int), topic, 1, 30)
    documents.tidy(tokens, lists, rename)
    expected = np.zeros((5, 30))
    np.add.at(expected, (document, rename[topic]), 1)
    np.testing.assert_array_equal(topics_of(tokens, lists), rename[topic])
    np.testing.assert_array_equal(documents.document_counts(lists, 30).toarray(), expected)
    np.testing.assert_array_equal(lists.size, np.count_nonzero(expected, 1))


def test_folding_in_reaches_the_fixed_point_that_numpy_does():
    rng = np.random.default_rng(2)
    word_topic, mass = rng.dirichlet(np.full(30, 0.2), 6).T, rng.gamma(2, 0.5, 6)
    counts = rng.poisson(1.0, 30)
    phi = word_topic[np.repeat(np.arange(30), counts)]
    shares = np.zeros_like(phi)
    for _ in range(500):
        shares = phi * (mass + shares.sum(0) - shares)
        shares /= shares.sum(1, keepdims=True)
    expected = (mass + shares.sum(0)) / (mass.sum() + counts.sum())
    found = folding.proportions(sparse.csr_array(counts[None]), word_topic, mass)
    np.testing.assert_allclose(found[0], expected, atol=1e-3)


@pytest.mark.parametrize("bold", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_twins_are_merged_and_distinct_topics_are_not(bold):
    rng = np.random.default_rng(3)
    words = rng.poisson(20 * np.repeat(np.eye(2), 15, 1)[[0, 0, 1]])
    by_document = rng.poisson(15 * np.repeat(np.eye(2), 20, 0)[:, [0, 0, 1]])
    rename = merging.choose_merges(
        sparse.csr_array(by_document), sparse.csr_array(words), np.full(3, 0.3), 0.1, bold
    )
    assert rename[0] == rename[1] != rename[2]
