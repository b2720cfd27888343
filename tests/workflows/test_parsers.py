"""Our own parsers read back what is written, and answer any other text with an `InputError`."""

import contextlib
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

    @quick
    @given(st.lists(st.sampled_from(pieces), max_size=12).map("".join))
    def check(text):
        (path := tmp_path / name).write_text(text)
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(InputError):
            parse(path)

    check()
