"""Growing a fit's tree of themes from some of its documents, and judging every theme in it."""

from typing import Any

import numpy as np
from scipy import sparse

from franchise._formats.corpus.divided import DividedCorpus
from franchise.models.topics import themes
from franchise.models.topics.coherence import coherence
from franchise.pipeline.blas import one_blas_thread
from franchise.pipeline.pieces import Pieces
from franchise.topics._evaluate import rank
from franchise.topics._pooled import Pooled
from franchise.topics._themes import WORDS

MOST_DOCUMENTS, MOST_TOKENS = 20_000, 2_000_000  # that the driver is sent
FEWEST_THEMES, MOST_THEMES = 15, 40  # unless their number is given


def describe_tree(corpus: DividedCorpus, rows: Pieces, pooled: Pooled) -> dict[str, Any]:
    """Its stored variables. `rows` has the documents' tokens in every chain's topics."""
    share = min(MOST_DOCUMENTS / len(rows), MOST_TOKENS / corpus.frequency.sum(), 1)
    size = int(np.ceil(share * len(rows)))
    sample = np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))
    counts, (tokens, _) = (own.fetch(corpus.readers, sample) for own in (corpus.counts, rows))
    sizes = pooled.sizes
    leaves = max(themes.covering(sizes[own], themes.COUNTED) for own in pooled.runs)
    with one_blas_thread():
        tree = themes.grow(themes.place_topics(counts, tokens), sizes, leaves)
    members = tree.members()
    return {
        "topic_leaf": tree.leaf,
        "node_parent": tree.parent,
        "node_height": tree.height,
        "node_support": np.zeros(len(tree.parent)),
        "node_coherence": coherence(counts, _likeliest_words(members @ pooled.counts)),
    }


def _likeliest_words(counts: sparse.csr_array) -> list[np.ndarray]:
    counts.sort_indices()
    rows = map(slice, counts.indptr[:-1], counts.indptr[1:])
    return [counts.indices[row][rank(counts.data[row], WORDS)] for row in rows]


def usual_count(tree: dict[str, Any]) -> int:
    return min((len(tree["node_parent"]) + 1) // 2, MOST_THEMES)
