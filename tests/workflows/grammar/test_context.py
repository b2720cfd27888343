import shutil
from pathlib import Path

import numpy as np
import pytest

import franchise
from franchise.grammar._treebank import Treebank
from franchise.grammar._trees import read_trees
from tests.frozen.make import HERE

QUICK = {"chains": 1, "tune": 4, "draws": 1, "capacity": 1, "quiet": True}
JOB = """job = "grammar"
input = ["t.txt"]
output = "b.nc"
options = { word_context = false, tune = 2 }
"""


def attached(verb, noun):
    """Only the verb says where the phrase attaches, and the plain grammar cannot see it."""
    thing, phrase = f"(NP (N {noun}))", "(PP (P with) (NP (N it)))"
    rest = f"{thing} {phrase}" if verb.endswith("ed") else f"(NP {thing} {phrase})"
    return f"(ROOT (VP (V {verb}) {rest}))"


VERBS = "poked", "stirred", "opened", "fixed", "owns", "likes", "wants", "knows"
TREES = [attached(verb, noun) for verb in VERBS for noun in ("tea", "jam", "soup")] * 4


@pytest.fixture(scope="module")
def fit():
    return franchise.grammar.fit(TREES, **QUICK)


def test_words_decide_an_attachment_and_new_words_borrow_by_their_endings(fit):
    new = [attached("mixed", "tea"), attached("needs", "tea")]
    without = franchise.grammar.fit(TREES, word_context=False, **QUICK)
    assert fit.predict(TREES[::12] + new) == TREES[::12] + new
    assert without.predict(new) != new
    assert "without word context" in str(without)
    grammar = without.tree["components"].to_dataset()
    assert fit.tree["components"].to_dataset()[list(grammar)].identical(grammar)


def test_a_saved_result_keeps_its_network_and_reports_it(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = franchise.load(tmp_path / "fit.nc")
    assert loaded.predict(TREES[::12]) == TREES[::12]
    assert "parses with word context" in str(loaded)
    [alike, *_] = loaded._parser.context.alike(VERBS, 3)
    assert set(alike) == set(VERBS[1:4])
    cards = loaded._job.code().sections(loaded)[-1].cards
    assert {card.title for card in cards} > set(VERBS)


def test_spans_have_their_lower_and_upper_symbols():
    bank = Treebank(read_trees(["(X x)", "(S (NP (N a)) (V b) (Q (R (NP (D c) (N d)))))"]))
    labels = np.array(bank.rules.symbol)
    spans = bank.rules.spans(bank.forest(0)[0])[1]
    assert {(i, j, *labels[own]) for i, j, *own in spans} == {
        *[(0, 1, "N", "NP"), (1, 2, "V", ""), (2, 3, "D", ""), (3, 4, "N", "")],
        *[(2, 4, "NP", "Q"), (0, 2, "@S", ""), (0, 4, "S", "")],
    }


def test_trees_too_long_to_parse_train_no_network():
    found = franchise.grammar.fit([f"(S {'(A a) ' * 151})"], **QUICK)
    assert "without word context" in str(found)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1", "2"])
def test_a_fit_from_before_word_context_goes_on_without_it(version, cli):
    shutil.copytree(HERE / version / "fits" / "grammar", ".", dirs_exist_ok=True)
    shutil.copy(HERE / "input" / "trees.txt", ".")
    command = "fit", "grammar", "trees.txt", "--chains=2", "--shards=2", "--draws=5", "-o"
    assert cli(*command, "finished.nc", "--word-context").refused("word_context = False")
    for output in ("finished.nc", "interrupted.nc"):
        assert "from a checkpoint" in cli(*command, output).err
        assert "without word context" in str(franchise.load(output))


@pytest.mark.slow
def test_a_flag_and_a_job_file_turn_it_off(cli):
    Path("t.txt").write_text("\n".join(TREES))
    cli("fit", "grammar", "t.txt", "--no-word-context", "--tune=2", "-o", "a.nc")
    Path("job.toml").write_text(JOB)
    assert cli("run", "job.toml").status == 0
    assert all("without word context" in str(franchise.load(x)) for x in ("a.nc", "b.nc"))


@pytest.mark.slow
def test_it_helps_on_real_trees(examples):
    trees = list(map(str, read_trees(examples / "trees.txt.gz")))
    options = QUICK | {"tune": 60, "capacity": 4}
    fits = (franchise.grammar.fit(trees[:600], word_context=x, **options) for x in (True, False))
    ours, without = (one.score(trees[1_200:]) for one in fits)
    assert ours > without + 1
