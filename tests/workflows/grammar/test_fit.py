from pathlib import Path

import nltk
import pytest

import franchise
from franchise.grammar._trees import bracket_f1, read_trees

QUICK = {"chains": 1, "tune": 10, "draws": 1, "quiet": True}
ALONE = QUICK | {"word_context": False}
PENN = """*x* A header *x*
( (S-TPC-1
    (NP-SBJ=2 (DT The) (NN dog) )
    (VP (VBD ran)
      (S (NP-SBJ (-NONE- *-1) ) (VP (VBG barking) ))
      (PRN (-LRB- -LRB-) (NP (NN it's") ) (-RRB- -RRB-) ))
    (. .) ))
"""
CLEAN = (
    "( (S (NP (DT The) (NN dog)) (VP (VBD ran) (S (VP (VBG barking))) "
    "(PRN (-LRB- -LRB-) (NP (NN it's\")) (-RRB- -RRB-))) (. .)))"
)


@pytest.fixture(scope="module")
def trees(examples):
    return list(map(str, read_trees(examples / "trees.txt.gz")))


@pytest.fixture(scope="module")
def fit(trees):
    return franchise.grammar.fit(trees[:1_400], **ALONE | {"tune": 60, "capacity": 4})


def test_refining_beats_the_plain_grammar(trees, fit):
    plain = franchise.grammar.fit(trees[:1_400], capacity=1, **ALONE)
    assert fit.score(trees[1_400:]) > plain.score(trees[1_400:]) + 4


def test_penn_files_are_read_as_they_come_and_parsed_back(tmp_path):
    (tmp_path / "wsj.mrg").write_bytes((PENN * 5).replace("\n", "\r\n").encode("utf-8-sig"))
    found = franchise.grammar.fit(tmp_path, **QUICK)
    assert found.predict(["The dog ran barking ( it's\" ) ."]) == [CLEAN]
    assert found.predict(tmp_path) == [CLEAN] * 5
    found.export("pcfg", path := tmp_path / "grammar.txt")
    parser = nltk.ViterbiParser(nltk.PCFG.fromstring(path.read_text()))
    assert list(parser.parse(["The", "dog", "ran", "barking", "-LRB-", "it's''", "-RRB-", "."]))


def test_every_sentence_gets_a_line_that_nltk_reads(cli, fit):
    sentences = ["Zorbs glimmed ( twice ) .", "", "cells " * 151, "( A ) Mice died"]
    Path("in.txt").write_text("\n".join(sentences))
    fit.save("fit.nc")
    ran = cli("predict", "fit.nc", "in.txt", "-o", "out.txt")
    assert "1 sentence got a flat tree for having over 150 tokens (first: number 3)" in ran.err
    parsed = list(map(nltk.Tree.fromstring, Path("out.txt").read_text().splitlines()))
    assert [len(tree.leaves()) for tree in parsed] == [len(s.split()) for s in sentences]
    assert parsed[0].height() > 3 == parsed[2].height()


def test_threads_and_a_cluster_give_one_result(trees, client):
    options = QUICK | {"shards": 3, "head_words": 2}
    here, there = (franchise.grammar.fit(trees[:200], client=c, **options) for c in (None, client))
    assert here.tree.identical(there.tree)
    assert "the" in here.tree["summary"]["head_word"]
    assert here.predict(trees[:40]) == there.predict(trees[:40], client=client)


@pytest.mark.parametrize(
    ("gold", "guess", "f1"),
    [
        (
            "(S (NP (N a)) (VP (V b) (NP (N c))))",
            "(S (NP (X a) (X b)) (NP (X c)))",
            2 * 2 / (4 + 3),
        ),
        ("(S (NP (N a) (, ,)) (VP (V b)) (. .))", "(S (NP (N a)) (VP (N ,) (V b) (N .)))", 1),
        ("(NP (NP (N a)))", "(TOP (NP (N a)))", 2 * 1 / (2 + 1)),
        ("(S (X (: -)) (N a))", "(Q (N -) (N a))", 0),
        ("(VP (V go) (PRT (RP up)))", "(VP (V go) (ADVP (RB up)))", 1),
        ("(VP (V go) (ADVP (RB up)))", "(VP (V go) (PRT (RP up)))", 1),
        ("( (TOP (S (N a) (N b))))", "(S (N a) (N b))", 1),
    ],
)
def test_brackets_are_scored_by_evalbs_rules(gold, guess, f1):
    assert bracket_f1(read_trees([gold]), read_trees([guess])) == pytest.approx(100 * f1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(S (N a))\n(S (N b)\n(S (N c))\n", ["line 2", "lacks a ')'"]),
        ("( (S (N a)))\n( (S (N b))\n( (S (N c)))\n", ["line 2", "lacks a ')'"]),
        ("(S (N a))\n\n(S (N b)))\n", ["line 3", "no '('"]),
        ("(S (N a b))\n", ["line 1", "alone"]),
        ("plain text\n", ["line 1", "outside"]),
        ("", ["no trees"]),
    ],
)
def test_bad_trees_are_named_by_line(cli, text, words):
    Path("t.txt").write_text(text)
    assert cli("fit", "grammar", "t.txt", "-o", "fit.nc").refused("t.txt", *words)


def test_the_deepest_and_the_smallest_trees_work():
    deep = "(S (A a) " * 198 + "(A a)" + ")" * 198
    assert franchise.grammar.fit([deep], **QUICK).score(["(S (A a) (A a))"]) == 100
    assert franchise.grammar.fit(["(A a)"], **QUICK).predict([["b"]]) == ["(ROOT (A b))"]
