"""A result's themes: their number, their names, and where they appear."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import franchise
from franchise.topics import _sample

QUICK = {"tune": 22, "draws": 6, "quiet": True}


def test_each_planted_subject_is_a_theme_that_the_chains_agree_on(fit, texts, themes):
    table = fit.theme_table()
    assert len(table) == 5
    assert table["support"].min() > 0.95
    for row in table.itertuples():
        [subject] = set(texts["theme"][fit.top_documents(theme=row.theme)["document"]])
        assert set(row.distinctive.split(", ")[:6]) == set(themes[subject])
        assert set(fit.top_words(theme=row.theme, count=6)["word"]) == set(themes[subject])


def test_another_number_of_themes_is_what_a_fit_with_that_number_gives(
    texts, monkeypatch, tmp_path
):
    """Only some of the documents make them, and those are read back in several pieces."""
    monkeypatch.setattr(_sample, "MOST_DOCUMENTS", 100)
    monkeypatch.setattr(_sample, "rows_in_piece", lambda _: 40)
    two, three = (franchise.topics.fit(texts, themes=n, **QUICK) for n in (2, 3))
    two.themes(3).save(tmp_path / "three.nc")
    again = franchise.load(tmp_path / "three.nc")
    xr.testing.assert_allclose(*(x.tree["summary"].to_dataset() for x in (again, three)))
    assert (two.settings["themes"], again.settings["themes"]) == (2, 3)


def test_more_themes_than_topics_gives_as_many_as_there_are(fit):
    with pytest.warns(franchise.InputWarning, match="50 themes were asked for"):
        assert len(fit.themes(50).theme_table()) < 10
    assert fit.themes(1).theme_table()["share"].tolist() == [1]
    with pytest.raises(franchise.InputError, match="themes"):
        fit.themes(0)


def test_predictions_lead_with_themes_only_once_a_number_is_asked_for(fit, texts):
    assert not list(fit.themes(names={0: "A"}).predict(texts[:4]).filter(like="theme_"))
    three = fit.themes(3)
    found = three.predict(texts[:20])
    assert list(found)[3:7] == ["theme_0", "theme_1", "theme_2", "topic_0"]
    stored = three.tree["summary"]["document_theme"][:20]
    np.testing.assert_allclose(found.filter(like="theme_"), stored, atol=0.03)


@pytest.mark.slow
def test_names_are_stored_shown_and_exported_as_text(result, cli):
    Path("names.csv").write_text("theme,name\n1,=Sea & sky\n")
    assert "=Sea & sky: " in cli("themes", result, "--names", "names.csv", "-o", "named.nc").out
    assert "=Sea & sky: " in cli("show", "named.nc").out
    assert cli("export", "named.nc", "--format", "csv", "-o", "out").status == 0
    assert pd.read_csv("out/themes.csv")["name"][1] == "'=Sea & sky"
    Path("names.csv").write_text("theme,name\n1,Sea\n5,Sky\n")
    assert cli("themes", result, "--names", "names.csv").refused("line 3", "from 0 to 4")


def test_a_name_follows_its_theme_to_another_number_or_is_said_to_be_lost(fit):
    words = [fit.top_words(theme=k, count=1)["word"][0] for k in range(5)]
    with pytest.warns(franchise.InputWarning, match="keep the name"):
        table = fit.themes(names=dict(enumerate(words))).themes(4).theme_table()
    kept = table[table["name"].isin(words)]
    assert len(kept) == 3
    assert all(row.words.startswith(row.name) for row in kept.itertuples())
