"""What a fit to a mixed table says of its clusters, its groups and new rows."""

import itertools
from pathlib import Path

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import franchise

ROWS = 400


@pytest.fixture(scope="module")
def truth():
    """The wards have 90% and 30% of the larger cluster, whose patients are well."""
    return np.random.default_rng(0).random(ROWS) < np.repeat([0.1, 0.7], ROWS // 2)


@pytest.fixture(scope="module")
def table(truth):
    rng = np.random.default_rng(1)
    weight = rng.normal(70 + 30 * truth, 5)
    return pd.DataFrame(
        {
            "ward": np.repeat(["east", "west"], ROWS // 2),
            "weight": weight,
            "waist": weight + rng.normal(0, 1, ROWS),
            "visits": rng.negative_binomial(3, 3 / (3 + np.where(truth, 12, 1))),
            "state": np.where(rng.random(ROWS) < np.where(truth, 0.9, 0.05), "=ill", "well"),
            "coin": rng.random(ROWS) < 0.5,
        }
    )


@pytest.fixture(scope="module")
def fit(table):
    return franchise.mixture.fit(table, group="ward", chains=2, tune=20, draws=50, quiet=True)


@pytest.fixture(scope="module")
def holed(table):
    hidden = np.random.default_rng(2).random(table.shape) < 0.15
    return table.mask(hidden & (table.columns != "ward"))


def test_profiles_are_those_of_the_planted_clusters(fit, table, truth):
    found = fit.profiles().query("cluster == 1").set_index(["column", "category"])
    for name in ("weight", "visits"):
        own = table[name][truth].agg(["mean", "std"])
        assert list(found.loc[(name, ""), ["mean", "sd"]]) == pytest.approx(list(own), rel=0.15)
    assert found.loc[("state", "=ill"), "mean"] == pytest.approx(0.9, abs=0.05)
    assert (
        abs(found.loc[("coin", "True"), "difference"])
        < 0.2
        < found.loc[("visits", ""), "difference"]
    )
    assert "This table leaves out state, coin." in " ".join(str(fit).split())


def test_proportions_have_about_the_binomial_intervals(fit, truth):
    found = fit.proportions().query("cluster == 1")
    shares = truth.reshape(2, -1).mean(1)
    assert list(found["proportion"]) == pytest.approx(shares, abs=0.015)
    width = 2 * 1.96 * np.sqrt(shares * (1 - shares) / 200)
    assert list(found["high"] - found["low"]) == pytest.approx(width, rel=0.15)


@pytest.mark.slow
def test_labels_by_draw_and_pairs_agree_with_the_probabilities(fit, table):
    rows = table[["ward", "visits", "state", "coin"]].assign(weight=np.nan, waist=np.nan)[::10]
    labels = np.hstack([fit.labels(rows, seed=seed) for seed in range(30)])
    assert (labels == 1).mean(1) == pytest.approx(fit.probabilities(rows)["cluster_1"], abs=0.08)
    assert (labels[:, None] == labels).mean(2) == pytest.approx(
        fit.together(rows).to_numpy(), abs=0.1
    )
    with pytest.raises(franchise.InputError, match="up to 10,000"):
        fit.together(table.sample(10_001, replace=True))


def test_chances_add_up_to_one_and_a_new_category_has_a_small_one(fit):
    cells = itertools.product(range(300), ["well", "=ill", "dead"])
    rows = pd.DataFrame(cells, columns=["visits", "state"]).assign(weight=None, waist=None, ward="")
    with pytest.warns(franchise.InputWarning) as caught:
        chances = np.exp(fit.predict(rows)["log_density"])
    assert "not seen 'dead' in the column 'state'" in str(caught[0].message)
    assert "no column 'coin'" in str(caught[1].message)
    assert chances.sum() == pytest.approx(1, abs=1e-3)
    assert 0 < chances[rows["state"] == "dead"].sum() < 0.001
    with pytest.raises(franchise.InputError, match="row 2, column 'visits': -3 is negative"):
        fit.predict(rows[:2].assign(visits=[1, -3]))


def test_samples_are_of_each_columns_kind(fit, table):
    drawn = fit.sample(3_000, seed=0)
    assert list(drawn) == [*table.columns[1:], "cluster"]
    assert (drawn["visits"].dtype, drawn["visits"].min()) == (np.int64, 0)
    assert drawn["visits"].mean() == pytest.approx(table["visits"].mean(), rel=0.15)
    assert set(drawn["state"]) == {"well", "=ill"}


def test_filling_changes_only_empty_cells_and_uses_the_rest_of_the_row(fit, table, holed):
    filled = fit.predict(holed, fill=True)[table.columns]
    assert filled.notna().all(axis=None)
    assert (filled == holed)[holed.notna()].all(axis=None)
    assert filled["coin"].dtype == bool
    alone = holed["waist"].isna() & holed["weight"].notna()
    assert (filled["waist"] - table["waist"])[alone].std() < 1.3
    assert (filled["state"] == table["state"])[holed["state"].isna()].mean() > 0.8


@pytest.mark.parametrize(("values", "filled"), [(5, 0), (16, 4)])
def test_a_code_is_filled_with_the_likeliest_and_an_amount_with_about_the_mean(values, filled):
    table = pd.DataFrame({"x": [*range(values), *[0] * values] * 5})
    fit = franchise.mixture.fit(table, categorical="x", chains=1, tune=2, draws=4, quiet=True)
    assert fit.predict(pd.DataFrame({"x": [1, None]}), fill=True)["x"].tolist() == [1, filled]


def test_imputations_vary_about_what_is_filled_in(fit, table, holed):
    copies, filled = fit.impute(holed, 60, seed=0), fit.predict(holed, fill=True)
    assert copies[0]["visits"].dtype == np.int64
    for name in ("waist", "visits"):
        empty = holed[name].isna()
        drawn = np.array([one[name][empty] for one in copies])
        assert np.abs((drawn.mean(0) - filled[name][empty]) / drawn.std(0)).mean() < 0.2
        low, high = np.quantile(drawn, [0.1, 0.9], 0)
        assert 0.65 < table[name][empty].between(low, high).mean() < 0.97


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_arviz_cross_validates_and_has_new_data_to_check(fit, table):
    tree = fit.to_arviz(table)
    gap = fit.score(table) * ROWS - arviz_stats.loo(tree).elpd
    assert 5 < gap < 40  # about its 20 parameters
    zeros = (tree["posterior_predictive"]["visits"] == 0).mean("row")
    assert zeros.quantile(0.01) < (table["visits"] == 0).mean() < zeros.quantile(0.99)


@pytest.mark.slow
def test_the_commands_fill_export_and_write_for_arviz(fit, holed, cli):
    fit.save("fit.nc")
    holed.to_csv("t.csv", index=False)
    assert cli("predict", "fit.nc", "t.csv", "--fill", "-o", "parts").status == 0
    assert pd.read_parquet("parts")["visits"].equals(fit.predict(holed, fill=True)["visits"])
    assert cli("predict", "fit.nc", "t.csv", "-o", "fit.nc").refused("is a result")
    assert cli("predict", "fit.nc", "t.csv", "-o", "checks.nc").status == 0
    with xr.open_datatree("checks.nc") as tree:
        assert tree["observed_data"]["visits"].isnull().sum() == holed["visits"].isna().sum()
    assert cli("export", "fit.nc", "--format", "csv", "-o", "out").status == 0
    assert ",'=ill," in Path("out/profiles.csv").read_text()
    assert len(pd.read_csv("out/proportions.csv")) == 4
