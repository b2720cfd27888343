"""Setting up the sampler for a treebank, and describing its subsymbols."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from franchise._core.problem import (
    Comparison,
    Contents,
    Outcome,
    Part,
    Pool,
    Readers,
    Setup,
    records_of,
)
from franchise._formats.checksums import checksum
from franchise._formats.measurements import thin
from franchise._formats.prose import count
from franchise.grammar import _context, _schema
from franchise.grammar._parser import LONGEST
from franchise.grammar._treebank import Treebank
from franchise.grammar._trees import read_trees
from franchise.models.grammar import merging
from franchise.models.grammar.layout import NOTHING, ROOT, Layout, unravel
from franchise.models.grammar.model import Refinement
from franchise.models.grammar.predictive import left_out, plain_weights, restored
from franchise.models.hierarchy import Concentration
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import map_tasks
from franchise.pipeline.results import kept_draws, pool_draws
from franchise.pipeline.shards import balance, default_shards
from franchise.pipeline.stderr import tell

MOST_CELLS, MOST_SYMBOLS = 2**27, 2_000
COMPARED = 200  # trees


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        bank = Treebank(read := read_trees(data))
        self.sentences = [tree.words() for tree in read]
        (self.forest, self.heads), self.rules = bank.forest(options["head_words"]), bank.rules
        self.tagged, trees = bank.tagged, len(self.forest.edges) - 1
        self.checksum = checksum((self.forest, self.rules, sorted(self.tagged.items())))
        self.description = f"{count(trees, 'tree')} of {count(self.tagged.total(), 'word')}"
        shards = default_shards(len(self.forest.rule), least=20_000)
        self.defaults = {"chains": 4, "tune": 160, "draws": 10, "shards": shards, "capacity": 16}
        self.defaults["word_context"] = True

    def set_up(self, options: dict[str, Any]) -> Setup:
        self.options, (symbols, parts, _, times) = options, self.rules
        uses = np.bincount(parts[:, 0], times, len(symbols))
        free = np.clip(
            2 ** np.floor(np.log2(uses.clip(1) ** 0.5 / 2)), 1, options["capacity"]
        ).astype(int)
        free[[NOTHING, ROOT]], heads = 1, np.array(list(map(len, self.heads)))
        if len(symbols) > MOST_SYMBOLS or Layout.of(parts, heads + free).cells[-1] > MOST_CELLS:
            raise InputError(
                f"the trees have {len(symbols):,} labels and {len(parts):,} rules; the limits are "
                f"{MOST_SYMBOLS:,} labels, and {MOST_CELLS:,} refined rules at the --capacity"
            )
        model = Refinement(parts, heads, free, Concentration(rate=0.1, fixed=options["gamma"]))
        cuts = balance(np.diff(self.forest.edges), options["shards"])
        return Setup([Part(model, list(map(self.forest.part, cuts)))], kept=8)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        draws = kept_draws(records)
        pooled = pool_draws(_schema.COMPONENTS, draws)
        pooled |= {
            name: pooled[name].astype(np.float32) for name in ("pair_weights", "rule_weights")
        }
        numbers = {label: number for number, label in enumerate(self.rules.symbol)}
        tagged = {
            "tagged_word": [word for word, _ in self.tagged],
            "tagged_tag": [numbers[tag] for _, tag in self.tagged],
            "tagged_count": list(self.tagged.values()),
        }
        comparison, variants = self._compare([kept_draws([one])[0] for one in records], pool)
        summary = self._summarize(draws[0], variants)
        pooled |= self._train_context(pool) if self.options["word_context"] else {}
        return Contents(records, pooled, self.rules._asdict() | tagged, summary, comparison)

    def _train_context(self, pool: Pool) -> dict[str, Any]:
        """The network's variables. It learns from the trees that are short enough to parse."""
        pairs = zip(self.sentences, self.rules.spans(self.forest), strict=True)
        if not (trees := [(words, spans) for words, spans in pairs if len(words) <= LONGEST]):
            return {}
        if not self.options["quiet"]:
            tell(f"Training the network for word context on {count(len(trees), 'tree')}.")
        return _context.train(trees, len(self.rules.symbol), self.options["seed"], pool).stored()

    def _compare(self, draws: list[Mapping[str, Any]], pool: Pool) -> tuple[Comparison, np.ndarray]:
        """One draw of each chain and the plain grammar, and the first draw's variants."""
        size, (_, parts, _, times) = len(self.forest.edges) - 1, self.rules
        trees = [self.forest.part(slice(i, i + 1)) for i in thin(np.arange(0, size, 10), COMPARED)]
        heads, plain = np.array(list(map(len, self.heads))), np.log(plain_weights(parts, times))
        found = map_tasks(pool, _examine, (trees, heads, parts), [(draw,) for draw in draws])
        densities, variants, counts = zip(*found, strict=True)
        baseline, words = [plain[tree.rule].sum() for tree in trees], self.tagged.total() / size
        return Comparison(densities, baseline, counts=counts, item_size=words), variants[0]

    def _summarize(self, draw: Mapping[str, Any], variants: np.ndarray) -> dict[str, Any]:
        labels, parts, text, _ = self.rules
        layout = Layout.of(parts, draw["sizes"])
        (rule, parent), (symbol, own) = layout.row_parents(), unravel(layout.subsymbols)
        children = np.array([f"{labels[b]} {labels[c]}".strip() for _, b, c in parts], object)
        spelled = np.where(parts[:, 1] == NOTHING, np.array(text, object), children)
        rows = pd.DataFrame({"parent": parent, "text": spelled[rule]})
        rows["times"] = np.bincount(layout.split(draw["cell"])[0], draw["times"], len(rows))
        rows = rows.query("times > 0").sort_values("times", ascending=False, kind="stable")
        examples = rows.groupby("parent").head(6).groupby("parent")["text"].agg(" | ".join)
        used = np.argsort(-draw["uses"], kind="stable")[: np.count_nonzero(draw["uses"])]
        used = used[symbol[used] != ROOT]
        return {
            "subsymbol": [f"{labels[symbol[i]]}^{own[i]}" for i in used],
            "label": [labels[symbol[i]] for i in used],
            "variant": variants[used],
            "size": draw["uses"][used].astype(int),
            "head_word": ["".join(self.heads[symbol[i]][own[i] : own[i] + 1]) for i in used],
            "examples": examples[used].tolist(),
        }


def _examine(known: Any, draw: Mapping[str, Any]) -> tuple[list[float], np.ndarray, int]:
    """A draw's fit to some trees, its subsymbols' variants, and their number."""
    trees, heads, parts = known
    layout, priors, counts = restored(parts, draw)
    variants, symbol = merging.variants(layout, heads, counts), unravel(layout.subsymbols)[0]
    used = (draw["uses"] > 0) & (symbol != ROOT)
    number = len(np.unique((layout.subsymbols[symbol] + variants)[used]))
    return left_out(trees, heads, layout, priors, counts), variants, number
