"""Groups' own weights, the documents' metadata, and `compare`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import franchise
from franchise.topics import _problem
from tests.workflows.topics.planted import covered, planted_groups

QUICK = {"tune": 22, "draws": 6, "quiet": True}
SHORT = {"tune": 100, "draws": 40, "quiet": True}


@pytest.fixture(scope="module")
def planted(themes):
    """The sea's share rises by 2 points a year, at the cost of the farm's. The sky's is 30%."""
    rng, years = np.random.default_rng(0), np.arange(300) / 15
    words = np.array([themes[name] for name in ("sea", "farm", "sky")])
    means = np.column_stack([0.15 + 0.02 * years, 0.55 - 0.02 * years, np.full(300, 0.3)])
    topics = [rng.choice(3, 40, p=rng.dirichlet(2 * mean)) for mean in means]
    texts = [" ".join(words[k, rng.integers(6, size=40)]) for k in topics]
    return years, texts, np.eye(3)[topics].mean(1)


@pytest.fixture(scope="module")
def dated(planted):
    years, texts, _ = planted
    table = pd.DataFrame({"text": texts})
    dates = pd.Timestamp("2000-01-01") + pd.to_timedelta(365.25 * years, "D")
    table = table.assign(
        date=dates.strftime("%d/%m/%Y"),
        year=2000 + years,
        era=np.where(years < 10, "early", "=late"),
        id=[f"{d:03}" for d in range(300)],
        site=["lone", "", *["north", "NA"] * 149],
        same="x",
        code=[chr(0x4E00 + d) for d in range(300)],
    )
    return franchise.topics.fit(table, themes=3, **SHORT)


def theme_of(fit, word):
    return int(fit.tree["summary"]["theme_word"].sel(word=word).argmax("theme"))


@pytest.mark.parametrize("column", ["date", "Year"])
def test_a_planted_trend_is_found_over_dates_or_numbers(dated, planted, column):
    table = dated.compare(by=column).set_index("theme")
    for word, shares in zip(("wave", "wheat", "moon"), planted[2].T, strict=True):
        line = stats.linregress(planted[0], shares)
        rows = table.loc[theme_of(dated, word)]
        assert rows["group"].tolist() == [str(year) for year in range(2000, 2020)]
        slope, low, high = rows[["slope", "slope_low", "slope_high"]].iloc[0]
        assert slope == pytest.approx(line.slope, abs=line.stderr / 4)
        assert high - low == pytest.approx(2 * 1.96 * line.stderr, rel=0.15)


def test_groups_are_compared_with_the_reference_from_the_command_line(dated, planted, cli):
    dated.save("fit.nc")
    ran = cli("compare", "fit.nc", "--by", "era", "--reference", "=late", "-o", "out.csv")
    assert "Of 3 differences from =late, 2 have" in ran.out
    table = pd.read_csv("out.csv").set_index(["group", "theme"])
    row = table.loc["early", theme_of(dated, "wave")]
    early, late = planted[2][:, 0].reshape(2, -1).mean(1)
    assert [row["prevalence"], row["difference"]] == pytest.approx([early, early - late], abs=0.005)
    assert row["low"] < row["difference"] < row["high"] < 0
    assert table.loc["'=late", "difference"].isna().all()


def test_a_group_of_one_gets_a_wide_interval_and_empty_cells_are_counted(dated):
    with pytest.warns(franchise.InputWarning) as warned:
        table = dated.compare(by="site").set_index("group")
    assert ["1 document with no 'site'" in str(w.message) for w in warned] == [True, False]
    assert "'lone'" in str(warned[1].message)
    width = table["prevalence_high"] - table["prevalence_low"]
    assert table.loc["NA", "documents"].tolist() == [149] * 3
    assert width["lone"].min() > 4 * width["north"].max()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "eras"], "no column 'eras'; did you mean 'era'"),
        ([], "they have date, year"),
        (["--by", "code"], "a group of its own"),
        (["--by", "same"], "has 1 value"),
        (["--by", "era", "--reference", "earlier"], "did you mean 'early'"),
        (["fit.nc"], "fit the corpora together"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(dated, cli, arguments, message):
    dated.save("fit.nc")
    assert cli("compare", "fit.nc", *arguments, "-o", "out.csv").refused(message)


def test_exports_keep_the_metadata_as_it_was_written(dated, tmp_path):
    dated.export("csv", tmp_path)
    table = pd.read_csv(tmp_path / "document_themes.csv", dtype=str, keep_default_na=False)
    assert ",".join(table).startswith("document,date,year,era,id,site,same,code,theme_0,")
    assert table.loc[7, ["id", "site"]].tolist() == ["007", "NA"]


def test_a_column_that_cannot_be_kept_is_named_and_other_metadata_is_another_input(texts, tmp_path):
    table, output = texts[:9].assign(body="x" * 600, raw=b"\xff"), tmp_path / "a.nc"
    with pytest.warns(franchise.InputWarning, match="'body', 'raw'"):
        fit = franchise.topics.fit(table, output=output, **QUICK)
    assert fit.tree["constant_data"]["column"].values.tolist() == ["id", "theme"]
    with pytest.raises(franchise.InputError, match="other input"):
        franchise.topics.fit(texts[:9].assign(id="new"), output=output, **QUICK)


@pytest.mark.slow
def test_every_figure_is_written_in_every_format_also_by_a_job_file(dated, cli):
    dated.save("fit.nc")
    for name, start, flags in [
        ("tree.svg", b"<?xml", []),
        ("all.pdf", b"%PDF", ["--kind", "prevalence", "--size", "5x3", "--title", "$a"]),
        ("era.png", b"\x89PNG", ["--by", "era"]),
    ]:
        assert cli("plot", "fit.nc", *flags, "-o", name).status == 0
        assert Path(name).read_bytes().startswith(start)
    Path("job.toml").write_text(
        """
        [[steps]]
        command = "themes"
        result = "fit.nc"
        output = "two.nc"
        options = { themes = 2 }
        [[steps]]
        command = "plot"
        result = "two.nc"
        output = "trends.svg"
        options = { by = "date", theme = [1] }
        """
    )
    assert cli("run", "job.toml").status == 0
    assert "1: " in Path("trends.svg").read_text()
    for flags, message in [
        (["--kind", "trends", "--by", "era"], "neither dates nor numbers"),
        (["--by", "era", "--theme", "3"], "from 0 to 2"),
        (["--kind", "tree", "--by", "era"], "takes no option 'by'"),
        (["--triplet", "A-A-A"], "takes no option 'triplet'"),
    ]:
        assert cli("plot", "fit.nc", *flags, "-o", "x.png").refused(message)


def test_a_figure_of_contrasts_draws_the_tables_intervals(dated):
    table = dated.compare(by="era").dropna()
    [axes] = dated.plot("contrasts", by="era", theme=[0, 1, 2]).axes
    drawn = np.array(axes.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(drawn, 100 * table[["low", "high"]])


@pytest.mark.slow
@pytest.mark.parametrize("group", [None, "group"])
def test_intervals_cover_planted_differences(group):
    hits = []
    for seed in range(12):
        counts, metadata, weights, truth = planted_groups([200, 100, 40, 10], 50, seed)
        fit = franchise.topics.fit(counts, metadata=metadata, group=group, themes=6, **SHORT)
        hits.extend(covered(fit, weights, truth))
    assert np.mean(hits) > 0.9


@pytest.mark.slow
def test_group_weights_predict_the_documents_of_small_groups_better():
    counts, metadata, *_ = planted_groups([12] * 40, 10, seed=0, kappa=3)
    options = {"metadata": metadata[:300], "group": "group", "chains": 1, **SHORT}
    own, shared = (
        franchise.topics.fit(counts[:300], group_weights=x, **options) for x in (True, False)
    )
    informed = own.score(counts[300:], metadata=metadata[300:])
    assert informed < 0.98 * min(shared.score(counts[300:]), own.score(counts[300:]))
    with pytest.raises(franchise.InputError, match="no use for metadata"):
        shared.score(counts[300:], metadata=metadata[300:])


def test_a_document_with_few_words_follows_its_group_or_else_the_corpus(fit):
    table = pd.DataFrame({"theme": ["sky", "space"], "text": "zebra"})
    with pytest.warns(franchise.InputWarning) as warned:
        known, new = fit.predict(table).filter(like="topic_").to_numpy()
    assert "'space'" in str(warned[-1].message)
    assert known[int(fit.tree["summary"]["topic_word"].sel(word="moon").argmax("topic"))] > 0.5
    np.testing.assert_allclose(new, fit.tree["summary"]["weight"], rtol=1e-5)


def test_a_group_of_one_document_can_have_weights(texts):
    table = texts[:30].assign(theme=["lone", *["rest"] * 29])
    shares = franchise.topics.fit(table, group="theme", **QUICK).tree["summary"]["group_topic"]
    np.testing.assert_allclose(shares.sum("topic"), [1, 1], rtol=1e-5)


def test_very_many_groups_get_no_weights_unasked(texts, monkeypatch):
    monkeypatch.setattr(_problem, "USUAL_GROUPS", 100)
    with pytest.warns(franchise.InputWarning, match="150 groups"):
        assert "kappa" not in franchise.topics.fit(texts, group="id", **QUICK).tree["posterior"]


def test_the_documents_columns_come_back_from_zarr_as_they_were(fit, texts, tmp_path):
    fit.save(tmp_path / "a.zarr")
    cells = franchise.load(tmp_path / "a.zarr").tree["constant_data"]["metadata"]
    assert cells.to_numpy().tolist() == texts[["id", "theme"]].to_numpy().tolist()
