"""Setting up the sampler for a corpus, and labeling what it returns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._core.problem import (
    Contents,
    Outcome,
    Part,
    Pool,
    Readers,
    Setup,
    records_of,
)
from franchise._formats.checksums import checksum
from franchise._formats.corpus.corpus import read_metadata, read_training_corpus
from franchise._formats.corpus.words import read_stop_words
from franchise._formats.prose import count
from franchise.models.topics.documents import Tokens
from franchise.models.topics.model import Topics, usual_capacity, word_order
from franchise.pipeline.errors import InputError
from franchise.pipeline.record import Record
from franchise.pipeline.shards import balance, default_shards
from franchise.topics._chains import (
    CONCENTRATIONS,
    ChainMeans,
    Probes,
    as_one_topic,
    shows_structure,
)
from franchise.topics._evaluate import rank

EXAMPLES = 5  # documents of each topic whose excerpts are stored
SMALL = 250_000  # tokens. On more, `lp` creeps up for thousands of sweeps, and is not waited for
MOST_CELLS = 2**31  # of the summary's dense tables


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        if options["metadata"] is not None and not options["group"]:
            raise InputError("--metadata needs --group, to name the column to use")
        self.corpus = corpus = read_training_corpus(data, options)
        self.groups, self.stop_words = None, sorted(read_stop_words(options["stop_words"]))
        if column := options["group"]:
            labels = read_metadata(corpus, options["metadata"], column).labels(column)
            self.groups = np.array(labels, object)
        self.description, self.checksum = str(corpus), checksum((corpus.content(), self.groups))
        self.lengths = corpus.counts.sum(1)
        tokens = int(self.lengths.sum())
        sweeps = int(np.clip(50 * round(8e5 / tokens), 100, 400))  # more where they are cheap
        self.defaults = {
            "chains": 2,
            "tune": sweeps,
            "most_tune": 2 * sweeps if tokens < SMALL else sweeps,
            "draws": sweeps,
            "shards": default_shards((tokens / 80_000) ** 0.5, least=1),
            "capacity": usual_capacity(tokens),
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        counts = self.corpus.counts
        _check_size(counts.shape, options["capacity"], self.corpus.source.name)
        runs = balance(self.lengths + 1, min(options["shards"], counts.shape[1]))
        self.order, edges = word_order(counts.sum(0), len(runs))
        priors = {x: getattr(Topics, x)._replace(fixed=options[x]) for x in CONCENTRATIONS}
        tokens, length = int(self.lengths.sum()), float(np.median(self.lengths[self.lengths > 0]))
        model = Topics(edges, tokens, options["capacity"], length=length, **priors)
        self.learned = all(options[name] is None for name in CONCENTRATIONS)
        return Setup([Part(model, [Tokens.of(counts[run], self.order) for run in runs])], kept=1)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        chains = next(outcomes)
        means = [self._means(chain.record) for chain in chains]
        probes = Probes(self.corpus.counts)
        seated = [sparse.vstack(chain.rows, "csr") for chain in chains]
        comparison = probes.compare(means, seated)
        if self.learned and not shows_structure(comparison):
            means = [as_one_topic(chain, probes.frequency) for chain in means]
            comparison = probes.compare(means, seated)
        summary = self._summarize(means[0], seated[0])
        return Contents(
            records_of(chains),
            _pool(means),
            self._data(summary["document_topic"]),
            summary,
            comparison,
        )

    def _means(self, record: Record) -> ChainMeans:
        slots, means = record.means()
        slots = slots[rank(means["weight"][slots])]
        counts = means["counts"].tocsr()[slots][:, np.argsort(self.order)].astype(np.float32)
        counts.eliminate_zeros()
        counts.sort_indices()
        weight = means["weight"][slots]
        alpha, eta = (float(np.mean(record.traces[name])) for name in ("alpha", "eta"))
        return ChainMeans(slots, counts, weight / weight.sum(), alpha, eta)

    def _summarize(self, chain: ChainMeans, seated: sparse.csr_array) -> dict[str, Any]:
        topics = chain.topics()
        proportions = seated[:, chain.slots].toarray()
        proportions *= (self.lengths / np.maximum(proportions.sum(1), 1))[:, None]
        proportions += topics.mass
        proportions /= proportions.sum(1, keepdims=True, dtype=float)
        sizes = chain.counts.sum(1, dtype=float)
        summary = {
            "topic": range(len(sizes)),
            "word": self.corpus.vocabulary,
            "document": self.corpus.labels(),
            "weight": chain.weight,
            "share": sizes / sizes.sum(),
            "alpha": chain.alpha,
            "topic_word": topics.word_topic.T,
            "document_topic": proportions,
        }
        if self.groups is not None:
            by_group = pd.DataFrame(proportions, copy=False).groupby(self.groups, sort=False).mean()
            summary |= {
                "group": by_group.index.to_numpy(object),
                "group_topic": by_group.to_numpy(),
            }
        return summary

    def _data(self, proportions: np.ndarray) -> dict[str, Any]:
        excerpts = np.full(len(proportions), "", object)
        for d in np.unique([rank(column, EXAMPLES) for column in proportions.T]):
            excerpts[d] = self._excerpt(d)
        return self.corpus.stored() | {
            "document": self.corpus.labels(),
            "length": self.lengths,
            "excerpt": excerpts,
            "stop_word": np.array(self.stop_words, str),
        }

    def _excerpt(self, d: int) -> str:
        counts, vocabulary = self.corpus.counts, self.corpus.vocabulary
        if self.corpus.excerpts:
            return self.corpus.excerpts[d]
        row = slice(*counts.indptr[d : d + 2])
        return " ".join(
            vocabulary[word] for word in counts.indices[row][rank(counts.data[row], 15)]
        )


def _check_size(shape: tuple[int, int], capacity: int, name: str) -> None:
    if capacity * sum(shape) > MOST_CELLS:
        raise InputError(
            f"{name}: {count(shape[0], 'document')} and {count(shape[1], 'word')}, times a "
            f"capacity of {capacity:,}, is over {MOST_CELLS:,} cells of summary; lower --capacity"
        )


def _pool(chains: list[ChainMeans]) -> dict[str, Any]:
    counts = sparse.vstack([chain.counts for chain in chains], "csr")
    sizes = [len(chain.slots) for chain in chains]
    return {
        "topic_chain": np.repeat(range(len(chains)), sizes),
        "topic_eta": np.repeat([chain.eta for chain in chains], sizes),
        "topic_mass": np.concatenate([chain.alpha * chain.weight for chain in chains]),
        "topic_entries": np.diff(counts.indptr),
        "entry_word": counts.indices,
        "entry_count": counts.data,
    }
