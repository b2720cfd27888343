"""The grammar job with word context and without, and beside NLTK's parser."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import nltk
import numpy as np

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from franchise.grammar import Fit
from franchise.grammar._trees import Tree, bracket_counts, read_trees

DATA = m.SHARED / "data" / "trees"
EXAMPLE = m.ROOT / "examples" / "trees.txt.gz"  # from CRAFT
FEW = 100  # trees


def measure(scratch: Path) -> Iterator[Row]:
    example, few = list(map(str, read_trees(EXAMPLE))), scratch / "few.txt"
    few.write_text("\n".join(example[:: len(example) // FEW]), encoding="utf-8")
    craft, masc = (read_trees(DATA / f"{name}_test.trees.gz") for name in ("craft", "masc"))
    seen = set(example)
    unseen = [tree for tree in craft if str(tree) not in seen]
    for name, train, trees in [
        (f"{FEW} of the example's trees", few, unseen),
        ("The example", EXAMPLE, unseen),
        ("CRAFT", DATA / "craft_train.trees.gz", craft),
        ("MASC", DATA / "masc_train.trees.gz", masc),  # speed is measured on the last
    ]:
        test = [tree for tree in trees if len(tree.words()) <= 20][:1_000]
        run = m.fit("grammar", train, scratch / "fit.nc", "--workers=1")
        fit = franchise.load(scratch / "fit.nc")
        yield from compare(f"{name}, bracket F1", fit, test)
        if train.parent == DATA:
            longer = [tree for tree in trees if 20 < len(tree.words()) <= 40][:200]
            yield from compare(f"{name}, {len(longer)} sentences of 21 to 40 tokens", fit, longer)
        yield Row("Its fit on one core", f"{run.seconds:.3g} s, {run.gigabytes:.2f} GB")
    sentences = [tree.words() for tree in test[::60]]
    parser, known = plain_parser(read_trees(train))
    ours = m.median_seconds(lambda: fit.predict(sentences, workers=1), 3)
    began = time.perf_counter()
    for words in sentences:
        list(parser.parse([word if word in known else "(rare)" for word in words]))
    measure = f"Parsing {len(sentences)} of its sentences on one core"
    yield m.speed_row(measure, ours, time.perf_counter() - began, "NLTK")


def compare(name: str, fit: Fit, test: list[Tree]) -> Iterator[Row]:
    """With word context and without. `--no-word-context` fits this grammar, less the network."""
    tree = fit.tree.copy()
    components = tree["components"].to_dataset()
    tree["components"] = components.drop_vars([x for x in components if x.startswith("context_")])
    (ours, seconds), (theirs, fewer) = (count_brackets(one, test) for one in (fit, Fit(tree)))
    resampled = np.random.default_rng(0).integers(len(test), size=(2_000, len(test)))
    low, high = np.percentile(f1(ours[resampled]) - f1(theirs[resampled]), [2.5, 97.5])
    gain = f"{f1(ours) - f1(theirs):+.2f} ({low:+.1f} to {high:+.1f})"
    yield Row(name, f"{f1(ours):.2f}", f"without word context {f1(theirs):.2f}", gain)
    yield m.time_row("Parsing them on one core", seconds, fewer, "without")


def count_brackets(fit: Fit, test: list[Tree]) -> tuple[np.ndarray, float]:
    """Each sentence's matched brackets and those of both trees, and the seconds to parse all."""
    sentences = [tree.words() for tree in test]
    fit.predict(sentences[:1], workers=1)  # which loads the grammar
    began = time.perf_counter()
    parsed = fit.predict(sentences, workers=1)
    seconds = time.perf_counter() - began
    return np.array(list(map(bracket_counts, test, read_trees(parsed)))), seconds


def f1(counts: np.ndarray) -> np.ndarray:
    return 200 * counts[..., 0].sum(-1) / counts[..., 1].sum(-1)


def plain_parser(trees: list[Tree]) -> tuple[nltk.ViterbiParser, set[str]]:
    known = {
        word for word, n in Counter(w for tree in trees for w in tree.words()).items() if n > 1
    }
    rules = []
    for tree in map(str, trees):
        tree = nltk.Tree.fromstring(
            tree, read_leaf=lambda word: word if word in known else "(rare)"
        )
        rules += tree.productions()
    return nltk.ViterbiParser(
        nltk.induce_pcfg(nltk.Nonterminal("ROOT"), rules), max_time=None
    ), known
