"""Topics that are born, drift and die."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import franchise
from tests.workflows.topics.planted import history, life_errors

SHORT = {"time": "year", "tune": 6, "draws": 6, "shards": 3, "capacity": 8, "quiet": True}


@pytest.fixture(scope="module")
def texts():
    return history(0, per_epoch=40, length=40)


@pytest.fixture(scope="module")
def fit(texts):
    return franchise.topics.fit(texts, time="year", chains=1, tune=200, draws=20, quiet=True)


def test_planted_births_and_deaths_are_found(fit):
    assert max(life_errors(fit)) == 0


@pytest.mark.slow
@pytest.mark.parametrize(("per_epoch", "length"), [(400, 10), (100, 60), (30, 400)])
def test_they_are_found_with_defaults_in_documents_of_any_length(per_epoch, length):
    texts = history(5, per_epoch, length)
    assert max(life_errors(franchise.topics.fit(texts, time="year", quiet=True))) <= 1


def test_a_topics_words_follow_their_planted_drift(fit):
    [topic] = fit.lives().query("words.str.startswith('t1x')")["topic"]
    track = fit.tracks(topic)
    centers = [np.mean([int(w[3:]) for w in words.split()]) for words in track["words"]]
    assert track["epoch"].tolist() == list(range(2000, 2012))
    assert centers == pytest.approx(np.linspace(20, 60, 12), abs=5)


def test_an_epochs_topics_are_distributions_and_are_those_of_plain_numpy(fit):
    [chain], words = fit._chains(), np.arange(fit.tree["summary"].sizes["word"])
    usage, lifelong = chain.drift.usage, chain.by_word.toarray()
    table = np.zeros((*lifelong.shape, 12))
    np.add.at(table, (usage.word, usage.topic, usage.epoch), usage.tokens)
    near = table @ np.exp(-np.abs(np.arange(12) - 7) / fit.settings["decay"])
    share = chain.drift.moving * near.sum(0) / (near.sum(0) + 10)
    counts = (1 - share) * lifelong + share * table.sum((0, 2)) * near / near.sum(0) + chain.eta
    found, _ = chain.given(7, words)
    np.testing.assert_allclose(found.sum(0), 1, rtol=1e-4)
    np.testing.assert_allclose(found[:, :10], (counts / counts.sum(0))[:, :10], atol=2e-4)


def test_a_documents_time_helps_to_predict_it_and_others_change_nothing(fit):
    new = history(1, per_epoch=10, length=20)
    with pytest.warns(franchise.InputWarning, match="has no 'year'"):
        undated = fit.score(new[["text"]])
    assert fit.score(new) < 0.95 * undated < fit.score(new.assign(year=4011 - new["year"]))
    mixed = new.sample(frac=1, random_state=0).assign(year=lambda x: 3 * x["year"] - 4010)
    together = fit.predict(mixed).filter(like="topic_").to_numpy()
    assert together.sum(1) == pytest.approx(1)
    assert fit.predict(mixed[5:6]).filter(like="topic_").to_numpy()[0] == pytest.approx(together[5])


@pytest.mark.slow
def test_the_next_year_is_forecast_better_than_without_times():
    texts = history(2)
    train, test = texts.query("year < 2011"), texts.query("year == 2011")
    dated, plain = (franchise.topics.fit(train, quiet=True, time=x) for x in ("year", None))
    assert dated.score(test) < 0.98 * plain.score(test)


@pytest.mark.slow
def test_a_cluster_a_dask_frame_and_a_resumed_run_give_the_same_result(texts, client, tmp_path):
    here = franchise.topics.fit(texts, **SHORT)
    franchise.topics.fit(texts, output=tmp_path / "a.nc", **SHORT | {"draws": 2})
    others = [
        franchise.topics.fit(texts, output=tmp_path / "a.nc", client=client, **SHORT),
        franchise.topics.fit(dd.from_pandas(texts, 3), client=client, **SHORT),
    ]
    for other in others:
        for group in ("components", "summary"):
            xr.testing.assert_equal(other.tree[group].to_dataset(), here.tree[group].to_dataset())
    assert here.score(texts, client=client) == here.score(texts)


@pytest.mark.slow
def test_dates_in_any_order_with_empty_epochs_go_through_every_command(texts, cli):
    table = texts.query("year != 2004").sample(frac=1, random_state=0)
    table.assign(year=table["year"].map("31/01/{}".format)).to_csv("t.csv", index=False)
    flags = "--time", "Year", "--epoch", "year", "--tune", 40, "--draws", 10
    assert cli("fit", "topics", "t.csv", *flags, "-o", "t.nc").status == 0
    assert "12 epochs, from 2000 to 2011" in " ".join(cli("show", "t.nc").out.split())
    for command in (
        "report t.nc -o t.html",
        "export t.nc --format csv -o out",
        "predict t.nc t.csv -o parts",
        "compare t.nc --by year -o trends.csv",
        "themes t.nc --themes 3",
    ):
        assert cli(*command.split()).status == 0
    assert pd.read_csv("out/tracks.csv").query("epoch == 2004")["share"].max() == 0
    assert (
        len(pd.read_csv("out/lives.csv")) == franchise.load("t.nc").tree["summary"].sizes["topic"]
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--epoch year", ["--epoch needs --time"]),
        ("--decay 2", ["--decay needs --time"]),
        ("--time year --group year", ["not both"]),
        ("--time yaer", ["yaer", "year"]),
        ("--time when", ["t.csv", "line 4", "soon"]),
    ],
)
def test_bad_times_are_named(cli, texts, flags, words):
    texts[:4].assign(when=[1, 2, "soon", 3]).to_csv("t.csv", index=False)
    assert cli("fit", "topics", "t.csv", *flags.split(), "-o", "t.nc").refused(*words)


def test_a_fit_without_times_has_no_lives(texts):
    with pytest.raises(franchise.InputError, match="--time"):
        franchise.topics.fit(texts[:20], **SHORT | {"time": None}).lives()
