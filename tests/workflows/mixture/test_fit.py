from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.utils.estimator_checks import check_estimator

import franchise
from tests.planted import gaussian_clusters
from tests.starts import fit_from

QUICK = {"chains": 1, "tune": 30, "draws": 10, "quiet": True}
BRIEF = {"tune": 50, "draws": 100, "quiet": True}
SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


@pytest.fixture(scope="module")
def penguins(examples):
    return pd.read_csv(examples / "penguins.csv")


@pytest.fixture(scope="module")
def fit(penguins):
    return franchise.mixture.fit(penguins, columns=SIZES, **BRIEF)


def clusters(fit):
    return fit.tree["summary"]["row_cluster"].to_numpy()


@pytest.mark.slow
def test_the_penguins_species_are_found_in_any_units_and_order(penguins, fit):
    assert ari(penguins["species"], clusters(fit)) >= 0.93
    other = (penguins[SIZES] * [1e-3, 25.4, -1, 1e6] + 7).sample(frac=1, random_state=0)
    again = franchise.mixture.fit(other, **BRIEF)
    assert ari(clusters(fit)[other.index], clusters(again)) >= 0.95
    assert again.score(other) == pytest.approx(fit.score(penguins) - np.log(25.4e3), abs=0.03)


@pytest.mark.slow
def test_the_example_runs_through_every_command(cli, examples, penguins):
    table = examples / "penguins.csv"
    ran = cli("fit", "mixture", table, "--group", "Island", "--draws", 50, "-o", "fit.nc")
    assert ", ".join(SIZES) in ran.err
    assert "3 clusters among 342 rows" in cli("show", "fit.nc").out
    assert cli("predict", "fit.nc", table, "-o", "out.csv").status == 0
    assert cli("export", "fit.nc", "--format", "csv", "-o", "tables").status == 0
    out, rows, parts = map(pd.read_csv, ("out.csv", "tables/rows.csv", "tables/components.csv"))
    assert out[list(penguins)].equals(penguins)
    assert out["cluster"].equals(rows["cluster"])
    assert list(parts["cluster"][out["component"]]) == list(out["cluster"])
    assert float(cli("score", "fit.nc", table).out) == pytest.approx(out["log_density"].mean())
    assert pd.read_csv("tables/groups.csv", index_col=0).loc["Torgersen"].max() > 0.95


def test_threads_and_a_cluster_give_one_result(penguins, client):
    table = penguins.mask(np.eye(342, 6, 2, bool))
    options = QUICK | {"group": "island", "shards": 3}
    here, there = (franchise.mixture.fit(table, client=c, **options) for c in (None, client))
    assert here.tree.identical(there.tree)
    assert here.predict(table).equals(there.predict(table, client=client))


@pytest.mark.slow
def test_a_row_is_judged_alike_alone_and_its_density_integrates_to_one(penguins, fit):
    whole = fit.predict(penguins)
    assert np.allclose(fit.predict(penguins[7:8])["log_density"], whole["log_density"][7])
    line = pd.DataFrame(np.nan, range(3000), SIZES).assign(
        body_mass_g=np.arange(3000) * 10 - 10_000
    )
    assert np.exp(fit.predict(line)["log_density"]).sum() * 10 == pytest.approx(1, abs=0.002)
    drawn = fit.sample(4000, seed=0)
    assert np.allclose(drawn[SIZES].mean(), penguins[SIZES].mean(), rtol=0.02)


@pytest.mark.slow
def test_a_skewed_cluster_is_one_cluster_of_several_components():
    rng = np.random.default_rng(0)
    values = np.r_[rng.gamma(2, size=(3000, 2)), rng.normal(15, size=(1000, 2))]
    found = franchise.mixture.fit(values, **QUICK)
    assert ari(np.arange(4000) < 3000, clusters(found)) > 0.99
    assert found.tree["summary"].sizes["component"] > 2


@pytest.mark.slow
def test_twenty_planted_clusters_are_found_among_many_rows():
    rng = np.random.default_rng(0)
    truth = rng.integers(20, size=60_000)
    values = rng.normal(size=(60_000, 6)) + rng.normal(0, 6, (20, 6))[truth]
    found = franchise.mixture.fit(values, **QUICK | {"tune": 60})
    assert found.tree["summary"].sizes["cluster"] == 20
    assert ari(truth, clusters(found)) > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("first", [1, 32])
def test_the_count_does_not_depend_on_the_start(first):
    _, values = gaussian_clusters(6, 20_000, 4)  # two of them overlap
    fit = fit_from("mixture", first, values, chains=1, tune=100, draws=10, capacity=32)
    assert (fit.tree["summary"]["weight"] > 0.01).sum() == 6


def test_a_new_groups_weights_come_from_its_own_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(np.repeat([0, 6], 200)), "g": np.arange(400) // 50})
    found = franchise.mixture.fit(table, group="g", **QUICK)
    new = pd.DataFrame({"x": [3, *[0] * 20, 3, *[6] * 20], "g": np.repeat(["low", "high"], 21)})
    cluster = found.predict(new)["cluster"]
    assert cluster[0] == cluster[1] != cluster[21] == cluster[22]


@pytest.mark.filterwarnings("ignore::franchise.InputWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    "change",
    [
        lambda t: t[:1],
        lambda t: t[:3],
        lambda t: pd.concat([t[:2]] * 50),
        lambda t: t.assign(body_mass_g=t["body_mass_g"].where(t.index % 3 == 0, 0)),
        lambda t: t.assign(island=["alone", *t["island"][1:]]),
        lambda t: t.mask(np.random.default_rng(0).random(t.shape) < 0.4).assign(island="a"),
        lambda t: t.assign(body_mass_g=t["body_mass_g"] * 1e300),
    ],
)
def test_awkward_tables_give_finite_results(penguins, change):
    found = franchise.mixture.fit(table := change(penguins), group="island", **QUICK)
    assert np.isfinite(found.predict(table)[["log_density", "certainty"]].to_numpy()).all()
    assert np.isfinite(found.tree["sample_stats"]["lp"]).all()
    assert "cluster" in str(found)


def test_constant_and_collinear_columns_are_named_and_left_out(penguins):
    table = penguins.assign(year=2008, kg=penguins["body_mass_g"] / 1000, tag="3.5 mm")
    with pytest.warns(franchise.InputWarning) as caught:
        found = franchise.mixture.fit(table, **QUICK)
    assert [str(warning.message).split("'")[1] for warning in caught] == ["tag", "year", "kg"]
    assert np.array_equal(clusters(found), clusters(franchise.mixture.fit(penguins, **QUICK)))


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("x,y\n1,2\n3,oops\n5,6\n", [], ["line 3", "'y'", "oops"]),
        ("x;y\n1;3\u202f750,0\n2;3\xa0800,5\n", [], ["line 2", "'y'"]),
        ("x,y\na,b\nc,d\n", [], ["no numeric column"]),
        ("x,y\n1,2\n", ["--columns", "x,z"], ["'z'"]),
        ("x,g\n1,a\n2,\n", ["--group", "g"], ["line 3", "'g'"]),
        ("x,y\n1,2\n", ["--columns", "x,y", "--group", "y"], ["both"]),
    ],
)
def test_bad_input_is_named(cli, text, flags, words):
    Path("t.csv").write_text(text, "utf-8")
    assert cli("fit", "mixture", "t.csv", *flags, "-o", "fit.nc").refused(*words)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_the_estimator_passes_scikit_learns_checks(penguins):
    model = franchise.mixture.DirichletProcessMixture(chains=1, tune=3, draws=2, capacity=8)
    check_estimator(model)
    values = penguins[SIZES].assign(twice=2 * penguins["body_mass_g"])
    assert np.array_equal(model.fit_predict(values), model.predict_proba(values).argmax(1))
    rows, _ = model.sample(5)
    assert np.allclose(rows[:, 4], 2 * rows[:, 3])


def test_a_column_named_as_ours_is_kept_apart_and_probabilities_agree_with_predict(tmp_path):
    table = pd.DataFrame({"weight": np.random.default_rng(0).normal(np.arange(40) % 2 * 9)})
    fit = franchise.mixture.fit(table, chains=1, tune=20, draws=5, quiet=True)
    fit.export("csv", tmp_path / "out")
    components = pd.read_csv(tmp_path / "out" / "components.csv")
    assert list(components) == ["component", "cluster", "weight", "input_weight"]
    assert fit.probabilities(table).max(axis=1).equals(fit.predict(table)["certainty"])
