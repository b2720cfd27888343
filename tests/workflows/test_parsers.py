"""Our own parsers read back what is written, and answer any other text with an `InputError`."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from franchise import InputError
from franchise._formats.clock import Clock
from franchise._formats.corpus.numbered import reader_for
from franchise._formats.corpus.words import read_vocabulary
from franchise._formats.structures.culling import read_cull
from franchise._formats.tables import read_table
from franchise._formats.tables.times import read_times
from franchise.grammar._trees import Tree, read_sentences, read_trees
from franchise.haplotypes._map import centimorgans
from franchise.haplotypes._populations import read_populations

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)

WORDS = st.text("ab.'é-", min_size=1, max_size=3)
TREES = st.recursive(
    st.builds(Tree, st.sampled_from(["NN", "-LRB-", "PRP$"]), st.just([]), WORDS),
    lambda inner: st.builds(
        Tree, st.sampled_from(["S", "NP"]), st.lists(inner, min_size=1, max_size=3), st.just("")
    ),
    max_leaves=8,
)


@quick
@given(TREES, st.sampled_from([" ", "\n  ", "\t"]))
def test_trees_read_back_with_any_spacing(tree, space):
    tree = Tree("ROOT", [tree])
    assert read_trees(["", *str(tree).replace(" ", space).splitlines()]) == [tree]


@quick
@given(
    st.lists(st.dates(datetime.date(1700, 1, 1), datetime.date(2200, 1, 1)), max_size=4),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m-%d-%Y", "%d %B %Y", "%d.%m.%Y 00:00"]),
)
def test_dates_read_back(dates, spelling):
    dates = [*dates, datetime.date(2001, 2, 25)]
    table = read_table(pd.DataFrame({"t": [date.strftime(spelling) for date in dates]}))
    assert np.array_equal(read_times(table, "t", True).values, np.array(dates, "datetime64[s]"))


def counts(path):
    return reader_for(path)(path, None)


def read_back(folder, name, lines, end):
    (path := folder / name).write_bytes("".join(line + end for line in lines).encode())
    return PARSERS[name][0](path)


MARKERS = pd.DataFrame({"chrom": "1", "position": [3, 9]})
PARSERS = {
    "t.mrg": (read_trees, ["(", ")", "S", "a", " ", "\n", "-NONE-", "(A b)"]),
    "t.txt": (read_sentences, ["(", ")", "S", "a", " ", "\n", "(A b)"]),
    "t.ldac": (counts, ["1", "2", "0:1", "3:2", ":", "-1", " ", "\n", "x", "9" * 20]),
    "docword.t.txt": (counts, ["1\n", "2\n", "1 1 1\n", "2 ", "0", "-1", "x", "\n", "9" * 20]),
    "cull.txt": (read_cull, ["1ABC", "A", "_", " ", "\n", "PDBchain", "#", ",", "1.5"]),
    "t.map": (
        lambda path: centimorgans(MARKERS, path),
        ["1", "2", "rs1", " ", "\t", "\n", "0.5", "pos", "cM", "1 a 0.1 5\n"],
    ),
    "people.tsv": (
        lambda path: read_populations(path, ["a"]),
        ["a", "b", "\t", " ", "\n", "sample", "pop"],
    ),
    "vocab.txt": (read_vocabulary, ["a", "b", " ", "\n", "\r\n"]),
    "t.csv": (
        lambda path: read_table(path, ["a"]).numbers("a"),
        ["a", ",", ";", '"', "\n", "1", ".", "\t"],
    ),
    "times.csv": (
        lambda path: Clock.fitted(
            read_table(pd.DataFrame({"t": path.read_text().split("\n")})), "t", None
        ),
        ["1", "13", "2015", "/", "-", ".", " ", "\n", "May", "e300", "Q1"],
    ),
}


@pytest.mark.parametrize("name", PARSERS)
def test_any_text_is_read_or_refused_by_name(name, tmp_path):
    parse, pieces = PARSERS[name]
    source, refusals = "column 't'" if name == "times.csv" else name, []

    @quick
    @given(st.lists(st.sampled_from(pieces), max_size=12).map("".join))
    def check(text):
        (path := tmp_path / name).write_text(text)
        try:
            with warnings.catch_warnings(action="ignore"):
                parse(path)
        except InputError as error:
            refusals.append(str(error))

    check()
    assert refusals
    assert not [message for message in refusals if source not in message]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


few = settings(quick, max_examples=15)
ENDS = st.sampled_from(["\n", "\r\n"])
NAMES = st.lists(WORDS, min_size=1, max_size=4, unique=True)


@few
@given(st.lists(st.tuples(*[st.integers(0, 9)] * 2, st.integers(1, 9)), min_size=1), ENDS)
def test_counts_read_back(folder, rows, end):
    bags = [[(word, n) for word, n in enumerate(row) if n] for row in rows]
    ldac = [" ".join([str(len(bag)), *(f"{word}:{n}" for word, n in bag)]) for bag in bags]
    entries = [f"{i} {word + 1} {n}" for i, bag in enumerate(bags, 1) for word, n in bag]
    uci = [str(len(rows)), "3", str(len(entries)), *entries]
    assert np.array_equal(read_back(folder, "t.ldac", ldac, end).toarray(), rows)
    assert np.array_equal(read_back(folder, "docword.t.txt", uci, end).toarray(), rows)


@few
@given(NAMES, ENDS)
def test_words_read_back(folder, words, end):
    assert read_back(folder, "vocab.txt", words, end) == words
    assert read_back(folder, "t.txt", [" ".join(words)] * 2, end) == [words] * 2


@few
@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=4), st.sampled_from(",;\t|"), ENDS)
def test_numbers_read_back(folder, numbers, separator, end):
    lines = [f"{x}{separator}b" for x in ["a", *numbers]]
    assert read_back(folder, "t.csv", lines, end) == pytest.approx(numbers)


@few
@given(st.floats(0, 9), st.floats(0.1, 9), st.sampled_from(" \t"), ENDS)
def test_a_map_reads_back(folder, first, gap, space, end):
    rows = [("1", "rs1", str(first), "3"), ("1", "rs2", str(first + gap), "9")]
    found = read_back(folder, "t.map", map(space.join, rows), end)
    assert found == pytest.approx([first, first + gap])


@few
@given(st.permutations(["a\tCEU", "b\tYRI", "c\tCHS"]), st.booleans(), ENDS)
def test_populations_read_back_in_any_order(folder, rows, header, end):
    assert read_back(folder, "people.tsv", ["sample\tpop"] * header + rows, end) == ["CEU"]


@few
@given(st.sampled_from(["1ABC", "9xyz"]), st.sampled_from(["A", "_A", " A"]), ENDS)
def test_a_cull_list_reads_back(folder, entry, chain, end):
    found = read_back(folder, "cull.txt", [entry + chain, "2DEF"], end)
    assert found == {entry.upper(): {"A"}, "2DEF": {""}}
