import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy

from franchise.models.topics import themes
from franchise.models.topics.coherence import coherence
from franchise.models.topics.tree import Tree
from tests.exactness import canonical


def test_a_weighted_point_joins_as_its_copies_do_in_scipys_tree():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(40, 3)), rng.integers(1, 5, 40)
    tree, theirs = Tree.grow(points, weights), hierarchy.ward(np.repeat(points, weights, 0))
    np.testing.assert_allclose(tree.costs, theirs[-39:, 2] ** 2 / 2)
    for count in (1, 7, 40):
        labels = hierarchy.fcluster(theirs, count, "maxclust")[np.cumsum(weights) - 1]
        assert canonical(tree.cut(count)) == canonical(labels)


def test_a_step_of_em_is_that_of_plain_numpy():
    rng = np.random.default_rng(1)
    amounts, shares, chances = rng.poisson(1, (9, 7)) / 2, rng.random((9, 3)), rng.random((7, 3))
    parts = shares[:, None] * chances * (amounts / (shares @ chances.T))[..., None]
    rows = sparse.csr_array(amounts)
    edges, topics = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
    drawn = themes._em_step(edges, topics, rows.data, shares, chances)
    np.testing.assert_allclose(drawn, parts.sum(0))
    np.testing.assert_allclose(shares, parts.sum(1))


@pytest.fixture(scope="module")
def mixing():
    """Three subjects have two topics each, and all documents use topic 6. Each has one word."""
    rng, subject = np.random.default_rng(2), np.arange(300) % 3
    means = np.column_stack([8 * (np.arange(6) // 2 == subject[:, None]), np.full(300, 6)])
    tokens = sparse.csr_array(rng.poisson(means).astype(np.float32))
    sizes = tokens.sum(0)
    members = themes.find_themes(themes.place_topics(tokens, tokens), sizes, tokens, 3)
    members = members[members[:, [0, 2, 4]].argmax(0)]
    return themes.Mixing(members, members @ sizes / sizes.sum())


def test_a_subjects_topics_make_a_theme_and_a_general_topic_is_shared(mixing):
    np.testing.assert_array_equal(mixing.members[:, :6], np.repeat(np.eye(3), 2, 1))
    np.testing.assert_allclose(mixing.members[:, 6], 1 / 3, atol=0.15)


def test_general_words_count_for_the_theme_of_their_document(mixing):
    shares = mixing.proportions(np.array([[5, 5, 0, 0, 0, 0, 10], [0, 0, 3, 0, 3, 0, 6], [0] * 7]))
    np.testing.assert_allclose(shares, [[1, 0, 0], [0, 0.5, 0.5], [0, 0, 0]], atol=0.03)


def test_a_shared_topic_counts_for_less_among_a_themes_words():
    members, counts = np.array([[1, 0, 0.5], [0, 1, 0.5]]), sparse.csr_array(np.diag([10, 10, 20]))
    np.testing.assert_allclose(themes.theme_words(members, counts)[0], [40 / 3, 0, 20 / 3])


def test_support_is_low_for_a_theme_that_only_one_chain_has():
    words = np.array([[1.0, 0, 0, 0], [0, 1, 0, 0]])
    other = np.array([[0, 0.6, 0.8, 0], [5, 0, 0, 0]])
    np.testing.assert_allclose(themes.support(words, [words, other]), [1, 0.6])
    assert np.isnan(themes.support(words, [words])).all()


def test_coherence_runs_from_words_never_together_to_words_never_apart():
    present = np.array([[1, 1, 0, 1], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 0]] * 3)
    lists = [np.array(words) for words in ([0, 1], [0, 2], [0, 3], [0, 1, 3], [2])]
    np.testing.assert_allclose(
        coherence(sparse.csr_array(present), lists), [1, -1, 0, 1 / 3, np.nan]
    )
