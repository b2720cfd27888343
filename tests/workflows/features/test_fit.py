import numpy as np
import pandas as pd
import pytest

import franchise
from tests.planted import pattern_match, patterns

QUICK = {"chains": 1, "tune": 20, "draws": 5, "quiet": True}


@pytest.mark.parametrize("seed", range(5))
def test_the_four_planted_patterns_are_found(seed):
    truth, values = patterns(seed, real=seed > 2)
    found = franchise.features.fit(values, seed=seed, chains=1, quiet=True).tree["summary"][
        "pattern"
    ]
    assert len(found) == 4
    assert pattern_match(truth, found) > 0.9


@pytest.mark.slow
def test_empty_cells_are_filled_alike_alone_and_on_a_cluster(client, tmp_path):
    table = (
        pd.DataFrame(patterns(0, 300, real=True)[1]).add_prefix("p").assign(g=np.arange(300) % 2)
    )
    holes = table.mask(
        (np.random.default_rng(0).random(table.shape) < 0.2) & (table.columns != "g")
    )
    options = QUICK | {"tune": 60, "group": "g", "shards": 3}
    here, there = (franchise.features.fit(holes, client=c, **options) for c in (None, client))
    assert here.tree.identical(there.tree)
    filled = there.predict(holes, client=client)
    assert here.tree["summary"].sizes["feature"] == 4
    assert filled[list(table)].mask(holes.isna()).equals(holes)
    assert np.sqrt((filled - table)[holes.isna()].pow(2).stack().mean()) < 0.62  # the noise is 0.5
    pd.testing.assert_frame_equal(here.predict(holes[7:8]), filled[7:8])
    here.write_predictions(holes[7:8], tmp_path / "filled.csv", fill=True)
    assert np.allclose(pd.read_csv(tmp_path / "filled.csv"), filled[7:8])
    assert np.allclose(filled.filter(like="feature_"), here.tree["summary"]["row_weight"])


def test_each_group_has_its_own_probabilities():
    (truth, _), rng, group = patterns(0), np.random.default_rng(0), np.arange(300) % 2
    has = rng.random((300, 4)) < np.array([[0.8, 0.1, 0.4, 0.4], [0.1, 0.8, 0.4, 0.4]])[group]
    table = pd.DataFrame(rng.normal(2 * has @ truth, 0.5)).add_prefix("p").assign(g=group)
    summary = franchise.features.fit(table, group="g", **QUICK | {"tune": 60}).tree["summary"]
    first = (summary["pattern"].to_numpy() @ truth[0]).argmax()
    assert summary["proportion"][:, first].to_numpy() == pytest.approx([0.8, 0.1], abs=0.1)


def test_the_density_integrates_to_one():
    fit = franchise.features.fit(7 * patterns(0)[1], **QUICK | {"draws": 60})
    line = [fit.score([[*[np.nan] * 7, x, *[np.nan] * 28]]) for x in range(-18, 26, 3)]
    assert np.exp(line).sum() * 3 == pytest.approx(1, abs=0.1)


@pytest.mark.filterwarnings("ignore::franchise.InputWarning")
@pytest.mark.parametrize(
    "values", [[[1.0]], [[1, 2, np.nan], [np.nan] * 3, [3, 2, np.nan]], [[1, 1e9]] * 20]
)
def test_awkward_tables_give_finite_results(values, tmp_path):
    fit = franchise.features.fit(values, columns=[*"abc"][: len(values[0])], **QUICK)
    assert np.isfinite(fit.predict(values).to_numpy(float)).all()
    assert np.isfinite(fit.score(values))
    assert "feature" in str(fit)
    fit.export("csv", tmp_path / "tables")


@pytest.mark.parametrize("first", [1, 32])
def test_the_count_does_not_depend_on_the_start(first, monkeypatch):
    def rows_as_patterns(rng, values, most):
        return values[:first], float(values.var())

    monkeypatch.setattr("franchise.models.features.model.first_patterns", rows_as_patterns)
    truth, values = patterns(1, 300, real=True)
    fit = franchise.features.fit(values, chains=1, draws=5, capacity=32, quiet=True)
    assert len(found := fit.tree["summary"]["pattern"]) == 4
    assert pattern_match(truth, found) > 0.95
