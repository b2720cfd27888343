from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import franchise
from franchise.models.hmm.emissions import Steps
from franchise.models.hmm.forecasting import Futures
from franchise.models.hmm.predictive import Machine
from tests.exactness import LIMIT, worst_error
from tests.planted import count_chain, hamming, tracks

QUICK = {"chains": 1, "tune": 30, "draws": 20, "quiet": True}


@pytest.fixture(scope="module")
def chain():
    return count_chain(6_000)


@pytest.fixture(scope="module")
def fit(chain):
    table = chain[1][:1_000].mask(np.random.default_rng(0).random((1_000, 3)) < 0.1)
    return franchise.hmm.fit(table.assign(run=0), counts="calls,faults", sequence="run", **QUICK)


def test_states_that_counts_part_are_found(chain, fit):
    assert hamming(chain[0][:1_000], fit.tree["summary"]["row_state"]) < 0.05
    assert fit.tree["posterior"]["dispersion"].mean() == pytest.approx(4, rel=0.35)
    drawn = fit.sample(500, seed=0)["calls"]
    assert (drawn.dtype, drawn.min()) == (np.int64, 0)
    with pytest.raises(franchise.InputError, match="column 'calls': -1 is negative"):
        fit.predict(chain[1].assign(calls=-1, run=0))


@pytest.mark.slow
def test_intervals_cover_the_steps_that_follow_each_sequence(chain, fit):
    later = chain[1][1_000:].assign(run=np.arange(5_000) // 50)
    past, future = later[later.index % 50 < 45], later[later.index % 50 >= 45]
    found = fit.forecast(past, steps=5, level=0.8).set_index(future.index)
    assert list(found["sequence"].astype(int)) == list(future["run"])
    assert future["load"].between(found["load_low"], found["load_high"]).mean() == pytest.approx(
        0.8, abs=0.05
    )
    assert 0.78 < future["calls"].between(found["calls_low"], found["calls_high"]).mean() < 0.92
    assert hamming(chain[0][future.index], found["state"]) == pytest.approx(
        1 - found["certainty"].mean(), abs=0.08
    )


@pytest.mark.parametrize("noise", [None, pytest.param(0.5, marks=pytest.mark.slow)])
def test_simulated_dynamics_have_the_density_that_the_filter_gives_the_next_step(noise):
    draw = {
        "initial": np.array([0.5, 0.5]),
        "transition": np.array([0.8, 0.2, 0.3, 0.7]),
        "coefficients": np.array([[[1.0], [0.5]], [[-1.0], [-0.8]]]),
        "covariance": np.array([[[0.3]], [[1.0]]]),
    } | ({"noise": np.array([noise])} if noise else {})
    machine, past, grid = Machine(draw), np.float32([[0.5], [2]]), np.linspace(-12, 12, 241)
    futures = Futures(np.random.default_rng(0), machine, [Steps(past, np.arange(2) == 0)], 20_000)
    values = next(futures.steps())[1].ravel()
    longer = np.float32([[*past[:, 0], x] for x in grid]).reshape(-1, 1)
    chances = 0.1 * np.exp(
        machine.log_densities(Steps(longer, np.arange(len(longer)) % 3 == 0))[2::3]
    )
    assert worst_error(np.c_[values, values**2], [chances @ grid, chances @ grid**2]) < LIMIT


def test_symbols_are_forecast_with_their_probability():
    table = pd.DataFrame({"note": list("abc" * 60)})
    found = franchise.hmm.fit(table, **QUICK).forecast(table[:-1], steps=4)
    assert list(found["note"]) == list("cabc")
    assert found["note_probability"].min() > 0.8


@pytest.mark.slow
def test_a_track_goes_on_as_it_was_going():
    table = tracks(0).query("track == 0")
    fit = franchise.timeline.fit(past := table.query("time < 22"), columns="x,y", **QUICK)
    found = fit.forecast(past, steps=3).set_index("epoch")
    assert list(found.index) == [22, 23, 24]
    assert np.diff(found["x"]) == pytest.approx([1, 1], abs=0.5)
    later = table.query("time >= 22").join(found[["x_low", "x_high"]], "time")
    assert later["x"].between(later["x_low"], later["x_high"]).mean() > 0.75
    assert (found["x_high"] - found["x_low"]).max() < 8
    with pytest.warns(franchise.InputWarning, match="45 rows after the fit's last epoch, 21"):
        assert fit.forecast(table, steps=1)["epoch"].item() == 25


@pytest.mark.slow
def test_the_command_and_its_step_write_a_table_or_a_picture(chain, fit, cli, examples):
    fit.save("fit.nc")
    chain[1][:100].assign(run="a").to_csv("t.csv", index=False)
    assert cli("forecast", "fit.nc", "t.csv", "--steps", 3, "-o", "out.png").status == 0
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    Path("job.toml").write_text(
        'command = "forecast"\nresult = "fit.nc"\ninput = "t.csv"\noutput = "out.csv"\n'
        "[options]\nsteps = 3\n"
    )
    assert cli("run", "job.toml").status == 0
    pd.testing.assert_frame_equal(
        pd.read_csv("out.csv"), fit.forecast("t.csv", steps=3), check_dtype=False
    )
    assert cli("forecast", "fit.nc", "t.csv", "-o", "t.csv").refused("is an input")
    assert cli("forecast", "fit.nc", "t.csv", "--steps", 0, "-o", "a.csv").refused("'steps'")
    assert cli("forecast", "pdb30", "t.csv", "-o", "a.csv").refused("makes no forecast")
    assert cli("predict", "fit.nc", "t.csv", "--fill", "-o", "a.csv").refused("no use for --fill")
    flags = "--counts", "calls", "--emission", "autoregressive"
    assert cli("fit", "hmm", "t.csv", *flags, "-o", "a.nc").refused("--counts goes with gaussian")
