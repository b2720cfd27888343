"""Setting up the sampler for a corpus, and labeling what it returns."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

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
from franchise._formats.corpus.divided import read_divided_corpus
from franchise._formats.corpus.words import read_stop_words
from franchise._formats.prose import count
from franchise.models.topics.documents import NO_GROUPS, Tokens
from franchise.models.topics.dynamic import DynamicTopics
from franchise.models.topics.groups import overall_alpha
from franchise.models.topics.model import Topics, usual_capacity, word_order
from franchise.models.topics.usage import lives, usual_decay
from franchise.pipeline.errors import InputError, warn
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
from franchise.topics._documents import dense_tokens, first_chain, pool_documents, survey
from franchise.topics._evaluate import rank
from franchise.topics._pooled import Pooled, proportions, store_drifts
from franchise.topics._sample import Sample
from franchise.topics._themes import make_themes, mixing_of
from franchise.topics._times import Times

SMALL = 250_000  # tokens. On more, `lp` creeps up for thousands of sweeps, and is not waited for
MOST_CELLS = 2**31  # of the summary's table of topics and words
USUAL_GROUPS = 2_000  # the most that get weights of their own unasked
MOST_WEIGHTS = 2**24  # of all groups. Every shard is sent them in every sweep


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        _check_options(options)
        self.corpus = corpus = read_divided_corpus(data, options, readers)
        self.stop_words = sorted(read_stop_words(options))
        self.description, self.checksum = str(corpus), corpus.checksum
        if corpus.metadata:
            self.checksum = checksum([corpus.checksum, corpus.metadata.checksum])
        self.groups, self.names = np.full(len(corpus.lengths), -1, np.int32), pd.Index([])
        if corpus.groups is not None:
            self.groups[:], self.names = pd.factorize(corpus.groups)
        self.times = Times.read(corpus, options) if options["time"] else None
        if self.times:
            self.description += f", in {count(len(self.times.starts), 'epoch')}"
        if options["group_weights"] is None and len(self.names) > USUAL_GROUPS:
            warn(
                f"the {len(self.names):,} groups of '{options['group']}' will have no weights of "
                "their own, which would be slow; --group-weights asks for them all the same"
            )
        tokens = int(corpus.frequency.sum())
        sweeps = int(np.clip(50 * round(8e5 / tokens), 100, 400))  # more where they are cheap
        self.defaults = {
            "chains": 2,
            "tune": sweeps,
            "most_tune": 2 * sweeps if tokens < SMALL else sweeps,
            "draws": sweeps,
            "shards": usual_shards(tokens),
            "capacity": usual_capacity(tokens),
            "group_weights": 1 < len(self.names) <= USUAL_GROUPS,
            "decay": usual_decay(len(self.times.starts)) if self.times else None,
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        corpus, words = self.corpus, len(self.corpus.vocabulary)
        self.themes, groups = options["themes"], len(self.names) * options["group_weights"]
        if self.times:
            self.groups, groups = self.times.epochs, len(self.times.starts)
        _check_size(words, groups, options["capacity"], corpus.source.name)
        readers, shards = corpus.readers, min(options["shards"], words)
        [(self.runs, length)] = readers.apply(_cut, [(corpus.lengths, shards)])
        self.order, edges = word_order(corpus.frequency, len(self.runs))
        priors = {x: getattr(Topics, x)._replace(fixed=options[x]) for x in CONCENTRATIONS}
        tokens = int(corpus.frequency.sum())
        kind = DynamicTopics if self.times else Topics
        model = kind(edges, tokens, options["capacity"], length=length, groups=groups, **priors)
        self.learned = all(options[name] is None for name in CONCENTRATIONS)
        calls = [
            (corpus.counts.only(r), self.groups[r] if groups else NO_GROUPS) for r in self.runs
        ]
        shards = readers.map(partial(_shard, self.order), calls)
        return Setup([Part(model, list(shards), readers.scratch.put)], kept=1)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        chains, corpus = next(outcomes), self.corpus
        means, seated = map(list, zip(*map(self._open, chains), strict=True))
        probes = Probes(corpus)
        comparison = probes.compare(means, seated)
        if self.learned and not shows_structure(comparison):
            means = [as_one_topic(chain, probes.frequency) for chain in means]
            comparison = probes.compare(means, seated)
        return Contents(records_of(chains), *self._contents(means, seated), comparison)

    def _open(self, chain: Outcome) -> tuple[ChainMeans, Pieces]:
        """Its means, and its (document, slot) counts."""
        sizes = [run.stop - run.start for run in self.runs]
        if self.times:
            return self.times.open_chain(chain, self.corpus, sizes, self.order)
        return self._means(chain.record), Pieces.of(zip(chain.rows, sizes, strict=True))

    def _contents(
        self, chains: list[ChainMeans], seated: list[Pieces]
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """The components, the constant data and the summary."""
        corpus, pooled = self.corpus, Pooled.of(chains)
        rows = pool_documents(corpus, seated, [chain.slots for chain in chains], self.groups)
        sample = Sample.of(corpus, rows)
        themes = make_themes(sample, pooled, self.themes)
        mixing = mixing_of(themes)
        found = survey(corpus, rows, pooled, mixing, self.groups.max() + 1, sample.documents)
        shares = rows.then(partial(proportions, pooled.mass, pooled.runs))
        summary = self._topics(chains[0], found.by_group) | themes
        summary["document_topic"] = shares.then(partial(first_chain, pooled.runs[0]))
        summary["document_theme"] = shares.then(mixing.proportions)
        components = (
            pooled.stored() | sample.stored() | {"document_tokens": rows.then(dense_tokens)}
        )
        data = self._data() | {"excerpt": found.excerpts}
        if self.times:
            drifts = [chain.drift for chain in chains if chain.drift]
            sizes = drifts[0].usage.sizes(len(chains[0].slots), len(self.times.starts))
            summary["birth"], summary["death"] = lives(sizes)
            summary |= {"epoch": self.times.starts, "epoch_tokens": sizes.T.astype(np.float32)}
            components, data = components | store_drifts(drifts), data | self.times.stored()
        return components, data, summary

    def _data(self) -> dict[str, Any]:
        corpus = self.corpus
        data = {
            "word": corpus.vocabulary,
            "counted": corpus.counted,
            "document": corpus.labels,
            "length": corpus.lengths,
            "stop_word": np.array(self.stop_words, str),
        }
        if corpus.phrases:
            data["phrase"] = corpus.phrases
        if corpus.metadata:
            data |= {"column": corpus.metadata.columns, "metadata": corpus.metadata.cells}
        return data | ({"document_group": self.groups} if len(self.names) else {})

    def _means(self, record: Record) -> ChainMeans:
        slots, means = record.means()
        slots = slots[rank(means["weight"][slots])]
        counts = means["counts"].tocsr()[slots][:, np.argsort(self.order)].astype(np.float32)
        counts.eliminate_zeros()
        counts.sort_indices()
        weight = means["weight"][slots]
        alpha, eta = (float(np.mean(record.traces[name])) for name in ("alpha", "eta"))
        group_mass = np.zeros((0, len(slots)))
        if "group_weight" in means:
            own = means["group_weight"][slots].T
            group_mass = alpha * own / own.sum(1, keepdims=True)
            alpha = overall_alpha(alpha, float(np.mean(record.traces["kappa"])))
        return ChainMeans(slots, counts, weight / weight.sum(), alpha, eta, group_mass)

    def _topics(self, chain: ChainMeans, by_group: np.ndarray) -> dict[str, Any]:
        corpus, sizes = self.corpus, chain.counts.sum(1, dtype=float)
        summary = {
            "topic": range(len(sizes)),
            "word": corpus.vocabulary,
            "document": corpus.labels,
            "weight": chain.weight,
            "share": sizes / sizes.sum(),
            "alpha": chain.alpha,
            "topic_word": chain.topics().word_topic.T,
        }
        if len(self.names):
            means = (by_group / np.bincount(self.groups)[:, None]).astype(np.float32)
            summary |= {"group": np.array(self.names, object), "group_topic": means}
        return summary


def usual_shards(tokens: float) -> int:
    """Each shard goes through all the (word, topic) counts, so they grow fewer than the tokens."""
    return default_shards(min(tokens / 150_000, (tokens / 15_000) ** 0.5), least=1)


def _cut(pieces: Pieces, shards: int) -> tuple[list[slice], float]:
    """Each shard's documents, and the length of a typical one."""
    lengths = pieces.get()
    return balance(lengths + 1, shards), float(np.median(lengths[lengths > 0]))


def _shard(order: np.ndarray, scratch: Scratch, counts: Pieces, groups: np.ndarray) -> Deferred:
    return scratch.put(Tokens.of(counts.get(), order, groups))


def _check_options(options: dict[str, Any]) -> None:
    for name, needed in (("group_weights", "group"), ("epoch", "time"), ("decay", "time")):
        if options[name] and not options[needed]:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} needs --{needed}, to name the column to use")
    if options["time"] and options["group"]:
        raise InputError(
            "give --time or --group, not both; `compare --by` compares groups after any fit"
        )


def _check_size(words: int, groups: int, capacity: int, name: str) -> None:
    if capacity * groups > MOST_WEIGHTS:
        raise InputError(
            f"{name}: {count(groups, 'group')}, times a capacity of {capacity:,}, is over "
            f"{MOST_WEIGHTS:,} weights; lower --capacity, or use --no-group-weights"
        )
    if capacity * words > MOST_CELLS:
        raise InputError(
            f"{name}: {count(words, 'word')}, times a capacity of {capacity:,}, is over "
            f"{MOST_CELLS:,} cells of summary; lower --capacity or --max-words"
        )
