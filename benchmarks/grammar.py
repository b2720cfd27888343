"""The grammar job beside NLTK's parser with the plain grammar."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import nltk

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from franchise.grammar._trees import Tree, read_trees

DATA = m.SHARED / "data" / "trees"
TREEBANKS = "craft", "masc"  # speed is measured on the last


def measure(scratch: Path) -> Iterator[Row]:
    for name in TREEBANKS:
        train, test = DATA / f"{name}_train.trees.gz", read_trees(DATA / f"{name}_test.trees.gz")
        test = [tree for tree in test if len(tree.words()) <= 20][:1_000]
        run, fit = m.fit("grammar", train, scratch / "fit.nc"), franchise.load(scratch / "fit.nc")
        yield Row(f"{name.upper()}, bracket F1", f"{fit.score(map(str, test)):.1f}")
        yield Row("Its fit", f"{run.seconds:.3g} s, {run.gigabytes:.2f} GB")
    sentences = [tree.words() for tree in test[::60]]
    parser, known = plain_parser(read_trees(train))
    ours = m.median_seconds(lambda: fit.predict(sentences, workers=1), 3)
    began = time.perf_counter()
    for words in sentences:
        list(parser.parse([word if word in known else "(rare)" for word in words]))
    measure = f"Parsing {len(sentences)} of its sentences on one core"
    yield m.speed_row(measure, ours, time.perf_counter() - began, "NLTK")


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
