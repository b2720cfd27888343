import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.special import gammaln

from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import Rows, moments_of
from franchise.models.hierarchy import Concentration, Hierarchy
from franchise.models.images.model import Scene, Segments
from franchise.models.images.neighbors import Graph
from franchise.models.images.words import PSEUDO_COUNT, Vocabularies
from franchise.models.mixture.model import count_seats
from tests.exactness import LIMIT, canonical, frequency_error, walk

COLORS = np.float32([[0], [0.4], [0.9], [0.5], [0.1]])
WORDS = np.float32([[2, 0, 1, 0, 0], [1, 1, 1, 0, 0], [0, 2, 0, 1, 1]])[[0, 1, 2, 2, 0]] * 0.3
IMAGES = np.array([0, 0, 0, 1, 1])
PAIRS, PULLS = np.array([[0, 1], [1, 2], [3, 4]]), np.array([1.0, 0.3, 0.8])
PRIOR, ALPHA, GAMMA = Prior.usual(1), 1.5, 3.0
SEATINGS = [(0, *rest) for rest in itertools.product([0, 1], repeat=4)]


def word_evidence(words):
    """Of one segment, with a vocabulary of two words and one of three."""
    return sum(
        (gammaln(PSEUDO_COUNT + n) - gammaln(PSEUDO_COUNT)).sum()
        - gammaln(PSEUDO_COUNT * len(n) + n.sum())
        + gammaln(PSEUDO_COUNT * len(n))
        for n in np.split(words.sum(0), [2])
    )


def posterior():
    sticks, found = np.random.default_rng(0).dirichlet([GAMMA / 2] * 2, 50_000), []
    for seats in map(np.array, SEATINGS):
        terms = gammaln(ALPHA * sticks + count_seats(IMAGES, seats, 2, 2)[:, None]) - gammaln(
            ALPHA * sticks
        )
        pull = PULLS @ (seats[PAIRS[:, 0]] == seats[PAIRS[:, 1]])
        evidence = PRIOR.log_evidence(moments_of(COLORS, seats, 2)).sum()
        evidence += sum(word_evidence(WORDS[seats == k]) for k in (0, 1))
        found.append(np.exp(terms.sum((0, 2)) + pull + evidence).mean())
    return found


@pytest.mark.parametrize(
    ("shards", "pull", "said"),
    [(2, 1, 1), *(pytest.param(1, *x, marks=pytest.mark.slow) for x in [(1, 1), (2, 1), (1, 0)])],
)
def test_seatings_have_their_enumerated_posterior_unless_a_part_is_miscounted(shards, pull, said):
    words = sparse.csr_array(said * WORDS)
    scenes = [
        Scene(Rows.of(COLORS[:3]), Graph.of(PAIRS[:2], pull * PULLS[:2], 3), words[:3]),
        Scene(Rows.of(COLORS[3:]), Graph.of(PAIRS[2:] - 3, pull * PULLS[2:], 2), words[3:]),
    ]
    levels = Hierarchy(Concentration(fixed=ALPHA), Concentration(fixed=GAMMA))
    chain = walk(
        Segments(levels, PRIOR, 2, COLORS, words, Vocabularies((2, 3))),
        [scenes] if shards == 1 else [scenes[:1], scenes[1:]],
        3_000,
    )
    seen = [
        SEATINGS.index(canonical(np.concatenate([*itertools.chain(*local)]))) for _, local in chain
    ]
    assert (frequency_error(seen, posterior()) < LIMIT) == (pull == said == 1)


def test_the_evidence_of_words_is_that_of_each_vocabulary():
    found = Vocabularies((2, 3)).log_evidence(WORDS.sum(0))
    assert found == pytest.approx(word_evidence(WORDS), rel=1e-5)
