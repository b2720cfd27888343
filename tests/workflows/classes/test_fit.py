from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import BernoulliNB
from sklearn.utils.estimator_checks import check_estimator

import franchise
from franchise.classes import _holding

QUICK = {"chains": 1, "tune": 50, "draws": 20, "quiet": True}


def planted(sizes, seed):
    rng, labels = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    shared = rng.beta(0.3, 5, 300).clip(1e-4)
    own = rng.beta(20 * shared, 20 * (1 - shared), (len(sizes), 300))
    values = np.random.default_rng(seed).random((len(labels), 300)) < own[labels]
    return pd.DataFrame(values.astype(int)).add_prefix("f").assign(label=labels)


def test_small_classes_gain_and_the_amount_is_learned():
    train, test = planted([60, 40, 20, 8, 4, 1], 1), planted([50] * 6, 2)
    fit = franchise.classes.fit(train, **QUICK | {"tune": 100})
    assert 14 < fit.tree["posterior"]["alpha"].mean() < 28
    peers = (BernoulliNB(alpha=a).fit(train.iloc[:, :-1], train["label"]) for a in (0.01, 0.1, 1))
    assert fit.score(test) > max(peer.score(test.iloc[:, :-1], test["label"]) for peer in peers)
    best = fit.top_features(0, count=3)
    assert (best["probability"] > 1.3 * best["elsewhere"]).all()


@pytest.mark.slow
def test_spellings_empty_cells_and_a_cluster_change_nothing(client):
    table = planted([9, 5, 1], 1).iloc[:, -21:]
    table = table.assign(f290=np.nan, f291=table["f291"].mask(table.index < 3))
    spelled = table.assign(f280=table["f280"] == 1, f281=np.where(table["f281"], " Yes", "no"))
    spelled = pd.concat([spelled, spelled[:1].assign(label="")])
    here = franchise.classes.fit(table, shards=3, **QUICK)
    with pytest.warns(franchise.InputWarning, match="1 row with no label"):
        there = franchise.classes.fit(spelled, shards=3, client=client, **QUICK)
    assert here.tree.identical(there.tree)
    assert here.predict(table).equals(there.predict(table, client=client))
    blank = here.probabilities(table[:1] * np.nan).to_numpy()
    assert blank[0] == pytest.approx(np.array([10, 6, 2]) / 18)


def test_a_corpus_is_classified_with_its_metadata(cli):
    Path("docs.txt").write_text("wave tide sail\nbarn plow soil\ntide boat\nsoil seed\n")
    Path("meta.csv").write_text("kind\n007\nNA\n007\nNA\n")
    flags = "--lines", "--metadata", "meta.csv", "--label", "kind", "--draws=20"
    assert cli("fit", "classes", "docs.txt", *flags, "-o", "fit.nc").status == 0
    assert cli("score", "fit.nc", "docs.txt", "--metadata", "meta.csv").out == "1.000000\n"
    fit = franchise.load("fit.nc")
    assert list(fit.predict(["a boat", "the plow"])["predicted"]) == ["007", "NA"]
    found = fit.predict("docs.txt", metadata="meta.csv")
    assert list(found["kind"]) == list(found["predicted"])
    Path("job.toml").write_text(
        'job = "Classes"\ninput = "docs.txt"\noutput = "fit.nc"\n'
        'test = "docs.txt"\ntest_metadata = "meta.csv"\n'
        '[options]\nlines = true\nmetadata = "meta.csv"\nlabel = "kind"\ndraws = 20\n'
    )
    assert cli("run", "job.toml").status == 0
    assert pd.read_csv("job.summary.csv")[["state", "score"]].values.tolist() == [["done", 1]]


def test_another_value_is_named_with_its_cell(cli):
    Path("t.csv").write_text("label,a,b\nx,0,1\ny,1,2\n")
    assert cli("fit", "classes", "t.csv", "-o", "fit.nc").refused("t.csv, line 3", "'b'", "'2'")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_the_estimator_passes_scikit_learns_checks():
    check_estimator(franchise.classes.BetaProcessClassifier(chains=1, tune=2, draws=1))


def test_numbered_classes_are_predicted_as_numbers_and_a_folder_stands_for_its_tables(tmp_path):
    table = planted([9, 9], 1)
    for name, part in table.groupby("label"):
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.warns(franchise.InputWarning, match="--capacity"):
        fit = franchise.classes.fit(tmp_path, capacity=5, **QUICK)
    assert fit.predict(table)["predicted"].equals(table["label"])


@pytest.mark.parametrize("name", ["parts", "parts/texts.txt"])
def test_new_data_is_a_table_where_the_fits_was_and_text_elsewhere(cli, name):
    Path("parts").mkdir()
    table = Path("parts/texts.csv" if name == "parts" else name)
    table.write_text("body,label\nwave tide sail,sea\nbarn plow soil,land\n")
    Path("new.txt").write_text("The body of a sail.")
    fit = franchise.classes.fit(name, text_column="body", **QUICK)
    assert list(fit.predict(name)["predicted"]) == ["sea", "land"]
    assert list(fit.predict("new.txt")["predicted"]) == ["sea"]


@pytest.mark.parametrize("copies", [1, 6])
def test_the_probability_is_the_accuracy_though_features_repeat_each_other(copies):
    def repeated(table):
        values = np.tile(table.iloc[:, :60], copies)
        return pd.DataFrame(values).add_prefix("f").assign(label=table["label"])

    fit = franchise.classes.fit(repeated(planted([150] * 5, 1)), **QUICK)
    found = fit.predict(test := repeated(planted([400] * 5, 2)))
    accuracy = (found["predicted"] == test["label"]).mean()
    assert accuracy < 0.8
    assert found["certainty"].equals(found["probability"])
    assert found["probability"].mean() == pytest.approx(accuracy, abs=0.05)
    assert fit.tree["summary"]["accuracy"] == pytest.approx(accuracy, abs=0.05)


def test_labels_that_the_features_do_not_foretell_are_said_to_be_so():
    table = planted([200], 1).assign(label=np.arange(200) % 3)
    fit = franchise.classes.fit(table, **QUICK | {"chains": 2})
    assert str(fit).startswith("Predictions: no better than guessing")
    assert fit.predict(planted([200], 2))["probability"].mean() < 0.42


def test_held_back_rows_score_alike_in_blocks_of_classes(monkeypatch):
    train = planted([30, 20, 8, 4, 1], 1)
    whole = franchise.classes.fit(train, **QUICK).predict(train)
    monkeypatch.setattr(_holding, "BLOCK", 700)
    pd.testing.assert_frame_equal(franchise.classes.fit(train, **QUICK).predict(train), whole)
