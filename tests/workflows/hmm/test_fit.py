import numpy as np
import pandas as pd
import pytest

import franchise
from tests.planted import gaussian_chain, hamming, switching_dynamics
from tests.starts import fit_from

QUICK = {"chains": 1, "tune": 8, "draws": 2, "quiet": True}
EMISSIONS = "gaussian", "autoregressive", "state-space", "categorical"


def path_of(fit):
    return fit.tree["summary"]["row_state"].to_numpy()


@pytest.mark.slow_except("3")
@pytest.mark.parametrize("states", [3, 30])
def test_planted_states_are_found_and_simulated(states):
    truth, values = gaussian_chain(states, 6_000)
    fit = franchise.hmm.fit(values, **QUICK | {"tune": 100, "draws": 20, "shards": 3})
    assert fit.tree["summary"].sizes["state"] == pytest.approx(states, rel=0.1)
    assert hamming(truth, path_of(fit)) <= 0.05
    assert fit.tree["summary"]["dwell"].median() == pytest.approx(20, rel=0.2)
    assert np.array_equal(fit.probabilities(values).to_numpy().argmax(1), path_of(fit))
    assert fit.score(fit.sample(5_000, seed=0)) == pytest.approx(fit.score(values), abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("first", [1, 16])
def test_the_count_does_not_depend_on_the_start(first):
    values = gaussian_chain(6, 3_000)[1]
    fit = fit_from("hmm", first, values, chains=1, tune=100, draws=10, capacity=16, shards=2)
    assert (np.bincount(path_of(fit)) > 0.01 * len(values)).sum() == 6  # a few steps may stray


@pytest.mark.slow
def test_a_hidden_continuous_state_sees_through_noise():
    truth, values = switching_dynamics(2_000)
    plain, hidden = (
        franchise.hmm.fit(values, emission=name, **QUICK | {"tune": 100, "capacity": 16})
        for name in EMISSIONS[1:3]
    )
    assert hamming(truth, path_of(hidden)) < hamming(truth, path_of(plain)) / 2
    assert hidden.score(values) > plain.score(values)


@pytest.mark.slow_except("gaussian")
@pytest.mark.parametrize("emission", EMISSIONS)
def test_ragged_sequences_with_empty_cells_give_one_result_anywhere(emission, client):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(5, size=(90, 2)), columns=["a", "b"]).mask(
        rng.random((90, 2)) < 0.2
    )
    table["s"] = ["alone", *rng.choice(["x", "y"], 89, p=[0.8, 0.2])]
    options = QUICK | {"emission": emission, "sequence": "s", "shards": 3}
    here, there = (franchise.hmm.fit(table, client=c, **options) for c in (None, client))
    assert here.tree.identical(there.tree)
    whole = there.predict(table, client=client)
    assert np.array_equal(whole["state"], path_of(here))
    pd.testing.assert_frame_equal(
        here.predict(table.query("s == 'y'")), whole.query("s == 'y'"), atol=1e-4
    )
    assert np.isfinite(here.score(table.assign(a=77)))  # for `categorical`, a new symbol
    assert "state" in str(here)
    assert len(here.sample(3)) == 3
    assert np.isfinite(franchise.hmm.fit([[1.0]], emission=emission, **QUICK).score([[2.0]]))


def test_text_is_categorical_and_its_probabilities_sum_to_one(tmp_path):
    fit = franchise.hmm.fit(pd.DataFrame({"x": [*"abc", "NA"] * 60}), **QUICK | {"tune": 60})
    assert fit.score(pd.DataFrame({"x": [*"abc", "NA"] * 20})) > -0.2
    singles = [fit.score(pd.DataFrame({"x": [symbol]})) for symbol in [*"abc", "NA", "new"]]
    assert np.exp(singles).sum() == pytest.approx(1, abs=1e-5)
    fit.report(tmp_path / "report.html")


def test_empty_cells_do_not_widen_a_rounded_column():
    values = np.random.default_rng(0).normal(0, 0.7, (200, 1)).round()
    padded = np.where(np.arange(2_000)[:, None] % 10, np.nan, values.repeat(10, 0))
    dense, sparse = (
        franchise.hmm.fit(x, capacity=1, **QUICK | {"tune": 100, "draws": 50}).score(values)
        for x in (values, padded)
    )
    assert sparse == pytest.approx(dense, abs=0.03)
