"""Text as people write it."""

import json
import shutil
from pathlib import Path

import dask.bag as db
import numpy as np
import pytest

import franchise
from franchise._formats.corpus.options import LANGUAGES
from franchise._formats.corpus.tokenizers import tokenizer
from franchise._formats.corpus.words import read_stop_words, read_vocabulary
from tests.frozen.make import HERE

TINY = {"tune": 1, "draws": 1, "chains": 1, "quiet": True}


def vocabulary(texts, **options):
    return franchise.topics.fit(texts, **TINY, **options).tree["summary"]["word"].values.tolist()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The nation’s children's DON'T we've", "the nation children don't we've"),
        ("L’économie qu'elle aujourd'hui dell'arte", "économie elle aujourd'hui arte"),
        ("see (https://a.org/b?c=de), www.news.com or me.too@post.org now", "see or now"),
        ("ASP.NET costs $1,000.50 in long-term", "asp.net costs 1,000.50 in long term"),
        ("salt &amp; caf&eacute; 🙂🙂 ... a ___", "salt café"),
        ("ﬁnal eco\xadnomy ＡＢＣ cafe\u0301 \ud800", "final economy abc café"),
        ("学生在图书馆学习https://a.org/b明天下雨", "学生 在 图书 馆 学习 明天 下雨"),
        ("東京でコーヒーを飲む", "東京 コーヒー 飲む"),
        ("ฉันชอบกินข้าว", "ฉัน ชอบ กิน ข้าว"),
    ],
)
def test_text_is_split_into_its_words(text, words):
    assert list(filter(None, tokenizer("unicode")(text))) == words.split()


def test_english_contractions_are_stop_words_and_leave_no_stubs():
    texts = ["We've painted it, and they’ll mend the gate.", "I don't paint; it isn’t, won't."]
    assert vocabulary(texts) == ["gate", "mend", "paint", "painted"]
    assert {"ve", "ll", "don"} < set(vocabulary(texts, tokenizer="plain"))


def test_every_language_has_stop_words_and_a_misspelled_one_is_named(cli):
    for language in LANGUAGES:
        assert len(read_stop_words({"stop_words": Path(language), "tokenizer": "unicode"})) > 40
    assert vocabulary(["Der Hund und die Katze"], stop_words="German") == ["hund", "katze"]
    with pytest.raises(franchise.InputError, match="did you mean 'german'"):
        vocabulary(["Hund"], stop_words="germen")
    Path("german").write_text("Hund")
    assert vocabulary(["Der Hund"], stop_words="german") == ["der"]


@pytest.mark.parametrize("header", ["9\n", ""])
def test_a_gensim_dictionary_is_read_in_the_order_of_its_numbers(header, tmp_path):
    (path := tmp_path / "words.txt").write_text(f"{header}1\tfig\t3\n2\tnew york\t1\n0\tplum\t2\n")
    assert read_vocabulary(path) == ["plum", "fig", "new york"]
    path.write_text(f"{header}1\tfig\t3\n3\tplum\t2\n")
    with pytest.raises(franchise.InputError, match=r"words\.txt: .* no gaps"):
        read_vocabulary(path)


@pytest.fixture(scope="module")
def phrased():
    rng = np.random.default_rng(0)
    runs = ["Health care", "state of the union", "New York City", "salt, pepper"]
    return [
        f"{runs[d % 4]} " + " ".join(f"word{w}" for w in rng.integers(40, size=6))
        for d in range(60)
    ]


def test_phrases_are_joined_in_the_fit_and_in_new_text_but_not_across_punctuation(phrased):
    fit = franchise.topics.fit(iter(phrased), phrases=True, **TINY)
    words = [word for word in fit.tree["summary"]["word"].values if "word" not in word]
    assert words == ["health care", "new york city", "pepper", "salt", "state of the union"]
    counts = fit._read(["The State of the Union; health-care, and health. Care!"]).counts
    assert fit.tree["summary"]["word"].values[counts.indices].tolist() == words[::4]
    assert counts.sum() == 2


@pytest.mark.slow
def test_phrases_are_the_same_when_workers_read_the_parts(phrased, client):
    parts = db.from_sequence(phrased, 8)
    assert vocabulary(parts, phrases=True, client=client) == vocabulary(phrased, phrases=True)


def test_phrases_need_text():
    with pytest.raises(franchise.InputError, match="--phrases needs raw text"):
        vocabulary([["new", "york"]], phrases=True)


@pytest.mark.slow
def test_a_stored_fit_splits_text_as_it_did_and_goes_on_so(cli):
    for folder in (HERE / "input", HERE / "1" / "fits" / "topics"):
        shutil.copytree(folder, ".", dirs_exist_ok=True)
    fit = franchise.load("finished.nc")
    first, second = fit.tree["summary"]["word"].values[:2]
    assert fit._read([f"a {first}.{second}"]).counts.sum() == 2  # one word, by Unicode's rules
    with pytest.raises(franchise.InputError, match="before results had themes"):
        fit.themes(2)
    fit.report("old.html")
    command = json.loads(Path("facts.json").read_text())["command"].split()
    assert "from a checkpoint" in cli(*command, "--draws=6", "-o", "finished.nc").err
    assert (longer := franchise.load("finished.nc")).settings["tokenizer"] == "plain"
    assert len(longer.theme_table())
    assert cli(*command, "--tune=1", "--draws=1", "-o", "finished.nc", "--overwrite").status == 0
    assert franchise.load("finished.nc").settings["tokenizer"] == "unicode"
