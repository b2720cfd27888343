"""The documents' epochs, and what a chain of a fit with --time says of them."""

import functools
import json
from functools import partial
from operator import add, itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._core.problem import Outcome
from franchise._formats.clock import Clock
from franchise._formats.collections import is_collection
from franchise._formats.corpus.corpus import read_metadata
from franchise._formats.corpus.divided import DividedCorpus
from franchise._formats.measurements import thin
from franchise._formats.tables import read_table
from franchise.models.consensus import membership
from franchise.models.topics.succession import find_stages
from franchise.models.topics.usage import MOVING, Usage
from franchise.pipeline.errors import InputError, collected_warnings
from franchise.pipeline.pieces import Pieces
from franchise.pipeline.staging import Deferred
from franchise.topics._chains import ChainMeans
from franchise.topics._evaluate import Drift, rank

MOST_EPOCHS = 2_000
MOST_DOCUMENTS = 50_000  # on which stages are judged
LEAST_TOKENS = 0.1  # in an entry of the usage. A token that a topic seldom had is let go


class Times(NamedTuple):
    clock: Clock
    epochs: np.ndarray  # (document,)
    starts: np.ndarray  # (epoch,)

    @classmethod
    def read(cls, corpus: DividedCorpus, options: dict[str, Any]) -> "Times":
        column, source = options["time"], corpus.source
        if options["metadata"] is None and is_collection(source.items) and corpus.metadata:
            cells = corpus.metadata.cells.fetch(corpus.readers, np.arange(len(corpus.lengths)))
            table = read_table(pd.DataFrame(cells, columns=corpus.metadata.columns), [column])
        else:
            with collected_warnings():  # the reading of the corpus gave them
                table = read_metadata(source, len(corpus.lengths), options["metadata"], column)
        clock, epochs = Clock.fitted(table, column, options["epoch"])
        if (number := int(epochs.max()) + 1) > MOST_EPOCHS:
            raise InputError(
                f"{table.name}: the column '{column}' makes {number:,} epochs, and the limit is "
                f"{MOST_EPOCHS:,}; use a longer --epoch"
            )
        return cls(clock, epochs.astype(np.int32), clock.starts(number))

    def stored(self) -> dict[str, Any]:
        return {"clock": json.dumps(self.clock), "document_group": self.epochs}

    def open_chain(
        self, chain: Outcome, corpus: DividedCorpus, sizes: list[int], order: np.ndarray
    ) -> tuple[ChainMeans, Pieces]:
        """Its means and its (document, slot) counts, with each topic's stages added up.

        The shards have `sizes` documents, and the sampler has the words in `order`.
        """
        slots, means = chain.record.means()
        alpha, eta, kappa, nu = (
            float(np.mean(chain.record.traces[name])) for name in ("alpha", "eta", "kappa", "nu")
        )
        counts = means["counts"].tocsr()[slots][:, np.argsort(order)]
        weights, fresh = means["group_weight"][slots].T, means["weight"][slots]
        mass = alpha * weights / weights.sum(1, keepdims=True)
        seated = Pieces.of(zip([x.then(itemgetter(0)) for x in chain.rows], sizes, strict=True))
        some = thin(np.arange(len(seated)), MOST_DOCUMENTS)
        documents = seated.fetch(corpus.readers, some)[:, slots]
        heads, topic = np.unique(
            find_stages(counts, documents, self.epochs[some], mass), return_inverse=True
        )
        weight = np.bincount(topic, np.bincount(self.epochs, minlength=len(mass)) @ mass)
        ranked = rank(weight)
        heads, topic, weight = heads[ranked], np.argsort(ranked)[topic], weight[ranked]

        joined, capacity = membership(topic).astype(np.float32), means["counts"].shape[0]
        (counts := (joined @ counts).astype(np.float32)).sort_indices()
        cells = np.ones(len(slots), np.float32), (slots, slots[heads][topic])
        to_heads = sparse.csr_array(cells, (capacity, capacity))
        dated = corpus.readers.apply(partial(_dated, slots, topic), zip(chain.rows))
        usage = _usage(functools.reduce(add, dated), order, len(mass))
        moving = np.where(np.bincount(topic) > 1, 1.0, MOVING)
        drift = Drift(usage, moving, joined @ (alpha * fresh / fresh.sum()), kappa / (kappa + nu))
        found = slots[heads], counts, weight / weight.sum(), alpha, eta, mass @ joined.T, drift
        return ChainMeans(*found), seated.then(partial(_times, to_heads))


def _dated(slots: np.ndarray, topic: np.ndarray, output: Deferred) -> sparse.csr_array:
    """A shard's counts by topic. A product would need scratch as long as words times epochs."""
    own = output.get()[1][slots].tocoo()
    return sparse.csr_array((own.data, (topic[own.row], own.col)), (topic.max() + 1, own.shape[1]))


def _times(matrix: sparse.csr_array, rows: sparse.csr_array) -> sparse.csr_array:
    return rows @ matrix


def _usage(dated: sparse.csr_array, order: np.ndarray, epochs: int) -> Usage:
    entries = dated.tocoo()
    word, epoch = np.divmod(entries.col, epochs)
    usage = Usage(
        entries.row.astype("i4"), order[word].astype("i4"), epoch.astype("i2"), dated.data
    )
    return usage.only(usage.tokens >= LEAST_TOKENS)
