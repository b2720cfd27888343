"""Setting up the sampler for a corpus, and labeling what it returns."""

from collections.abc import Iterator
from functools import partial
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
from franchise._formats.corpus.divided import read_divided_corpus
from franchise._formats.corpus.words import read_stop_words
from franchise._formats.prose import count
from franchise.models.topics.documents import Tokens
from franchise.models.topics.model import Topics, usual_capacity, word_order
from franchise.pipeline.errors import InputError
from franchise.pipeline.pieces import Pieces
from franchise.pipeline.record import Record
from franchise.pipeline.shards import balance, default_shards
from franchise.pipeline.staging import Deferred, Scratch
from franchise.topics._chains import (
    CONCENTRATIONS,
    ChainMeans,
    Probes,
    as_one_topic,
    shows_structure,
)
from franchise.topics._documents import describe_documents
from franchise.topics._evaluate import rank

SMALL = 250_000  # tokens. On more, `lp` creeps up for thousands of sweeps, and is not waited for
MOST_CELLS = 2**31  # of the summary's table of topics and words


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        if options["metadata"] is not None and not options["group"]:
            raise InputError("--metadata needs --group, to name the column to use")
        self.corpus = corpus = read_divided_corpus(data, options, readers)
        self.stop_words = sorted(read_stop_words(options["stop_words"]))
        self.description, self.checksum = str(corpus), corpus.checksum
        tokens = int(corpus.frequency.sum())
        sweeps = int(np.clip(50 * round(8e5 / tokens), 100, 400))  # more where they are cheap
        self.defaults = {
            "chains": 2,
            "tune": sweeps,
            "most_tune": 2 * sweeps if tokens < SMALL else sweeps,
            "draws": sweeps,
            "shards": usual_shards(tokens),
            "capacity": usual_capacity(tokens),
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        corpus, words = self.corpus, len(self.corpus.vocabulary)
        _check_size(words, options["capacity"], corpus.source.name)
        readers, shards = corpus.readers, min(options["shards"], words)
        [(self.runs, length)] = readers.apply(_cut, [(corpus.lengths, shards)])
        self.order, edges = word_order(corpus.frequency, len(self.runs))
        priors = {x: getattr(Topics, x)._replace(fixed=options[x]) for x in CONCENTRATIONS}
        tokens = int(corpus.frequency.sum())
        model = Topics(edges, tokens, options["capacity"], length=length, **priors)
        self.learned = all(options[name] is None for name in CONCENTRATIONS)
        shards = readers.map(partial(_shard, self.order), zip(map(corpus.counts.only, self.runs)))
        return Setup([Part(model, list(shards), readers.scratch.put)], kept=1)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        chains, corpus = next(outcomes), self.corpus
        means, probes = [self._means(chain.record) for chain in chains], Probes(corpus)
        sizes = [run.stop - run.start for run in self.runs]
        seated = [Pieces.of(zip(chain.rows, sizes, strict=True)) for chain in chains]
        comparison = probes.compare(means, seated)
        if self.learned and not shows_structure(comparison):
            means = [as_one_topic(chain, probes.frequency) for chain in means]
            comparison = probes.compare(means, seated)
        summary, excerpts = self._summarize(means[0], seated[0])
        data = {
            "word": corpus.vocabulary,
            "counted": corpus.counted,
            "document": corpus.labels,
            "length": corpus.lengths,
            "excerpt": excerpts,
            "stop_word": np.array(self.stop_words, str),
        }
        return Contents(records_of(chains), _pool(means), data, summary, comparison)

    def _means(self, record: Record) -> ChainMeans:
        slots, means = record.means()
        slots = slots[rank(means["weight"][slots])]
        counts = means["counts"].tocsr()[slots][:, np.argsort(self.order)].astype(np.float32)
        counts.eliminate_zeros()
        counts.sort_indices()
        weight = means["weight"][slots]
        alpha, eta = (float(np.mean(record.traces[name])) for name in ("alpha", "eta"))
        return ChainMeans(slots, counts, weight / weight.sum(), alpha, eta)

    def _summarize(self, chain: ChainMeans, seated: Pieces) -> tuple[dict[str, Any], Pieces]:
        """With the documents' excerpts."""
        corpus, topics, sizes = self.corpus, chain.topics(), chain.counts.sum(1, dtype=float)
        groups, names = pd.factorize(pd.Categorical([]) if corpus.groups is None else corpus.groups)
        documents = describe_documents(corpus, seated, chain.slots, topics.mass, groups)
        summary = {
            "topic": range(len(sizes)),
            "word": corpus.vocabulary,
            "document": corpus.labels,
            "weight": chain.weight,
            "share": sizes / sizes.sum(),
            "alpha": chain.alpha,
            "topic_word": topics.word_topic.T,
            "document_topic": documents.proportions,
        }
        if len(names):
            means = documents.by_group / np.bincount(groups)[:, None]
            summary |= {"group": np.array(names, object), "group_topic": means.astype(np.float32)}
        return summary, documents.excerpts


def usual_shards(tokens: float) -> int:
    """Each shard goes through all the (word, topic) counts, so they grow fewer than the tokens."""
    return default_shards(min(tokens / 150_000, (tokens / 15_000) ** 0.5), least=1)


def _cut(pieces: Pieces, shards: int) -> tuple[list[slice], float]:
    """Each shard's documents, and the length of a typical one."""
    lengths = pieces.get()
    return balance(lengths + 1, shards), float(np.median(lengths[lengths > 0]))


def _shard(order: np.ndarray, scratch: Scratch, counts: Pieces) -> Deferred:
    return scratch.put(Tokens.of(counts.get(), order))


def _check_size(words: int, capacity: int, name: str) -> None:
    if capacity * words > MOST_CELLS:
        raise InputError(
            f"{name}: {count(words, 'word')}, times a capacity of {capacity:,}, is over "
            f"{MOST_CELLS:,} cells of summary; lower --capacity or --max-words"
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
