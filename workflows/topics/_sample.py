"""The documents that themes are made from. A result keeps them, to make any other number."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from franchise._formats.corpus.divided import DividedCorpus
from franchise.models.topics.themes import place_topics
from franchise.pipeline.blas import one_blas_thread
from franchise.pipeline.pieces import Pieces, rows_in_piece

MOST_DOCUMENTS, MOST_TOKENS = 20_000, 2_000_000  # that the driver is sent


class Sample(NamedTuple):
    documents: np.ndarray
    present: sparse.csr_array  # (document, word), of which only the places of entries matter
    tokens: sparse.csr_array  # (document, topic), for every chain's topics
    places: np.ndarray  # (topic, axis)

    @classmethod
    def of(cls, corpus: DividedCorpus, rows: Pieces) -> "Sample":
        """`rows` has the documents' tokens in every chain's topics."""
        share = min(MOST_DOCUMENTS / len(rows), MOST_TOKENS / corpus.frequency.sum(), 1)
        size = int(np.ceil(share * len(rows)))
        documents = np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))
        counts, (tokens, _) = (x.fetch(corpus.readers, documents) for x in (corpus.counts, rows))
        tokens.sort_indices()
        with one_blas_thread():
            return cls(documents, counts, tokens, place_topics(counts, tokens))

    @classmethod
    def open(cls, components: Any, words: int) -> "Sample":
        documents, sizes, entries, places = (
            components[name].to_numpy()
            for name in ("sample_document", "sample_entries", "sample_word", "topic_place")
        )
        rows = np.ones(len(entries), bool), entries, np.r_[0, np.cumsum(sizes)]
        dense, pieces = components["document_tokens"], documents // rows_in_piece(len(places))
        tokens = [
            sparse.csr_array(dense[run[0] : run[-1] + 1].to_numpy()[run - run[0]])
            for run in np.split(documents, np.flatnonzero(np.diff(pieces)) + 1)
        ]
        present = sparse.csr_array(rows, (len(documents), words))
        return cls(documents, present, sparse.vstack(tokens, "csr"), places)

    def stored(self) -> dict[str, Any]:
        return {
            "sample_document": self.documents,
            "sample_entries": np.diff(self.present.indptr),
            "sample_word": self.present.indices.astype(np.int32),
            "topic_place": self.places,
        }
