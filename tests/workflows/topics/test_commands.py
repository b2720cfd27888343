import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import franchise
from franchise._formats.corpus import numbered

QUICK = "--tune", 2, "--draws", 4, "--quiet"
BANNER = "%%MatrixMarket matrix coordinate integer general\n"
ENTRIES = "1 1 2\n1 3 1\n3 2 4\n"
FORMS = {
    "a.ldac": "2 0:2 2:1\n0\n1 1:4\n",
    "a.dat": "2 0:2 2:1\r\n0\r\n1 1:4\r\n\r\n",
    "docword.txt": f"3\n3\n3\n{ENTRIES}",
    "a.mtx": f"{BANNER}% a comment\n3 3 3\n{ENTRIES}",
    "a.csv": "Text;id\nWave, wave: star!;1\n;2\nbarn barn barn barn;3\n",
}


def fit_file(cli, name, text, *flags):
    Path(name).write_text(text, encoding="utf-8")
    Path("words.txt").write_text("wave\nbarn\nstar\n")
    return cli("fit", "topics", name, "-o", "out.nc", "--overwrite", *QUICK, *flags)


def summary():
    return franchise.load("out.nc").tree["summary"].to_dataset()


@pytest.mark.slow
def test_every_file_format_gives_the_same_topics_plain_or_gzipped(cli):
    found = []
    for name, text in FORMS.items():
        assert "1 document with no" in fit_file(cli, name, text, "--vocabulary", "words.txt").err
        found.append(summary())
        Path(f"{name}.gz").write_bytes(gzip.compress(text.encode()))
        assert cli("score", "out.nc", name).out == cli("score", "out.nc", f"{name}.gz").out != ""
    for other in found[1:]:
        xr.testing.assert_identical(other, found[0])


def test_a_folder_names_its_documents_and_predict_keeps_the_names(cli):
    Path("texts/old").mkdir(parents=True)
    for name, text in {"007": "wave tide", "old/b.txt": "barn soil", ".hidden": "secret"}.items():
        Path("texts", name).write_text(text)
    assert cli("fit", "topics", "texts", "-o", "out.nc", *QUICK).status == 0
    assert summary()["document"].to_numpy().tolist() == ["007", "old/b.txt"]
    cli("predict", "out.nc", "texts", "-o", "out.csv")
    assert pd.read_csv("out.csv", dtype=str)["document"].tolist() == ["007", "old/b.txt"]


def test_the_words_chosen_are_stored_and_reused(cli):
    Path("stop.txt").write_text("Tide\n")
    text = "the wave tide rare\nthe wave tide\nthe barn\nthe barn\n"
    flags = "--lines", "--stop-words", "stop.txt", "--min-df", 2, "--max-df", 0.9
    fit_file(cli, "a.txt", text, *flags)
    fit = franchise.load("out.nc")
    assert summary()["word"].to_numpy().tolist() == ["barn", "wave"]
    assert fit.tree["constant_data"]["stop_word"].to_numpy().tolist() == ["tide"]
    assert fit.settings["min_df"] == 2
    assert fit.predict("a.txt")["document"].tolist() == [f"a.txt:{n}" for n in (1, 2, 3, 4)]


def test_show_leads_with_coverage_and_the_large_topics(cli, result):
    text = " ".join(cli("show", result).out.split())
    assert "3 topics to cover 50% of the tokens, 5 for 90% and 5 for 99%" in text
    assert "most particular to each theme" in text


def test_csv_exports_follow_the_summary(cli, result, fit):
    assert cli("export", result, "--format", "csv", "-o", "tables").status == 0
    best = pd.read_csv("tables/topics.csv").groupby("topic")["word"].first()
    assert best.tolist() == fit.top_words(count=1)["word"].tolist()
    for dim in ("document", "group"):
        table = pd.read_csv(f"tables/{dim}s.csv", index_col=dim)
        np.testing.assert_allclose(table, fit.tree["summary"][f"{dim}_topic"], rtol=1e-5)


def test_the_pyldavis_export_keeps_our_order(cli, result, fit):
    cli("export", result, "--format", "pyldavis", "-o", "vis.json")
    data = json.loads(Path("vis.json").read_text())
    terms = pd.DataFrame(data["tinfo"]).sort_values("logprob").groupby("Category")["Term"].last()
    for k, word in enumerate(fit.top_words(count=1)["word"][:5]):
        assert (data["topic.order"][k], terms[f"Topic{k + 1}"]) == (k + 1, word)
    totals = pd.DataFrame(data["token.table"]).groupby("Term")["Freq"].sum()
    np.testing.assert_allclose(totals, 1, atol=0.02)


def test_a_word_that_looks_like_a_formula_stays_text(tmp_path):
    fit = franchise.topics.fit([["=1+1"]], tune=1, draws=1, quiet=True)
    fit.export("csv", tmp_path / "topics.csv")
    assert pd.read_csv(tmp_path / "topics.csv")["word"].item() == "'=1+1"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ldac", "1 0:1\n2 0:1 1\n", "line 2: expected"),
        ("a.ldac", "1 0:1\n\n3 0:1 1:1\n", "line 3: it announces 3 entries, but has 2"),
        ("a.ldac", "1 0:1\n1 3:1\n", "line 2: word number 3 is outside the vocabulary"),
        ("a.ldac", "1 0:-1\n", "line 1: the count -1 is not"),
        ("a.ldac", "1 0:1.5\n", "line 1: the count 1.5 is not"),
        ("a.txt", "2\n3\n2\n1 1 1\n2 x 1\n", "line 5: expected three numbers"),
        ("a.txt", "2\n3\n2\n1 1 1\n2 0 1\n", "line 5: word number 0 is outside"),
        ("a.txt", "2\n3\n2\n1 1 1\n3 1 1\n", "line 5: document 3 is outside"),
        ("a.txt", "2\n3\n2\n1 1 1\n", "announces 2 entries, but it has 1"),
        ("a.txt", "99999999999\n3\n1\n1 1 1\n", "up to 40,000,000"),
        ("a.mtx", f"{BANNER}1 3 1\n1 1 0.25\n", "line 3: the count 0.25 is not"),
        ("a.csv", "body\nwave\n", "'text'"),
        ("a.csv", "text\nzebra\n", "has no words of the vocabulary"),
        ("a.ldac", "", "has no documents"),
    ],
)
def test_a_bad_corpus_is_refused_with_its_place(cli, name, text, message):
    assert fit_file(cli, name, text, "--vocabulary", "words.txt").refused(name, message)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("the and\nof", (), "--stop-words english"),
        ("wave\nbarn", ("--min-df", 2), "--min-df 2"),
        ("wave\nwave", ("--max-df", 0.5), "--max-df 0.5"),
    ],
)
def test_a_corpus_with_no_words_left_names_the_setting(cli, text, flags, cause):
    assert fit_file(cli, "a.txt", text, "--lines", *flags).refused("no words are left", cause)


@pytest.mark.parametrize(("rows", "message"), [(2, "line 3: the meta"), (5, "line 5: more rows")])
def test_metadata_of_the_wrong_length_is_refused_with_its_line(cli, rows, message):
    Path("m.csv").write_text("year\n" + "1990\n" * rows)
    flags = "--metadata", "m.csv", "--group", "year"
    assert fit_file(cli, "a.ldac", FORMS["a.ldac"], *flags).refused("m.csv", message)


def test_an_unknown_format_suggests_the_nearest(cli, result):
    assert cli("export", result, "--format", "ldavis", "-o", "x").refused("'pyldavis'")


def test_a_missing_library_names_its_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "stop_words", None)
    assert fit_file(cli, "a.csv", "text\nwave\n").refused("'topics' extra")


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(list(FORMS)[:4]), st.integers(0, 70), st.text("0129:.-e \n%x", max_size=4))
def test_a_damaged_count_file_is_read_as_counts_or_refused(tmp_path_factory, name, at, damage):
    path, text = tmp_path_factory.mktemp("damaged") / name, FORMS[name]
    path.write_text(text[: at % len(text)] + damage + text[at % len(text) + 1 :])
    try:
        counts = (numbered.reader_for(path) or numbered.read_ldac)(path, 3)
    except franchise.InputError as error:
        outcome = str(path) in str(error)
    else:
        outcome = counts.shape[1] == 3 and (counts.data >= 0).all()
    assert outcome
