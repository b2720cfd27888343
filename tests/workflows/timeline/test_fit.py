from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

import franchise
from tests import planted

QUICK = {"chains": 1, "tune": 4, "draws": 2, "quiet": True}
DAYS = pd.date_range("2015-01-10", periods=60)


@pytest.fixture(scope="module")
def table():
    return planted.tracks(0)


@pytest.fixture(scope="module")
def fit(table):
    return franchise.timeline.fit(table, columns="x,y", chains=1, draws=40, quiet=True)


def documents():
    """Two topics, of which the second is born in year 3 and the first changes its words."""
    rng, rows = np.random.default_rng(0), []
    for year, topic in [(y, k) for y in range(8) for k in range(1 + (y >= 3))] * 10:
        words = rng.integers(20, size=40) + (50 if topic else year)
        rows.append((2000 + year, topic, " ".join(f"w{word}" for word in words)))
    return pd.DataFrame(rows, columns=["year", "topic", "text"])


def test_tracks_that_cross_appear_and_vanish_are_found(table, fit):
    summary = fit.tree["summary"]
    assert ari(table["track"], summary["row_cluster"]) >= 0.9
    assert max(planted.life_errors(table, summary)) <= 1
    assert np.array_equal(fit.predict(table)["cluster"], summary["row_cluster"])


@pytest.mark.parametrize("time", [-2, 10, 25, 28])
def test_fitted_and_forecast_densities_integrate_to_one(fit, time):
    line = pd.DataFrame({"time": time, "x": np.arange(-300, 300, 0.2), "y": np.nan})
    assert np.exp(fit.predict(line)["log_density"]).sum() * 0.2 == pytest.approx(1, abs=0.005)


def test_a_forecast_carries_a_track_on(fit):
    last = fit.tracks().query("epoch == 24").nlargest(1, "y").iloc[0]
    ahead = pd.DataFrame({"time": 27, "x": last["x"] + [3, 0], "y": last["y"] + [3, 0]})
    moved, still = fit.predict(ahead).itertuples()
    assert moved.cluster == last["cluster"]
    assert moved.log_density > still.log_density + 2


@pytest.mark.slow
def test_drifting_topics_are_followed_through_every_command(cli):
    (table := documents()).to_csv("texts.csv", index=False)
    Path("lines.txt").write_text("\n".join(table["text"]))
    flags = "--lines", "--metadata=texts.csv", "--time=Year", "--tune=20", "--draws=5", "--chains=1"
    assert cli("fit", "timeline", "lines.txt", *flags, "-o", "fit.nc").status == 0
    assert "2 clusters among 130 documents" in cli("show", "fit.nc").out
    assert cli("predict", "fit.nc", "texts.csv", "-o", "out.csv").status == 0
    out = pd.read_csv("out.csv")
    assert out["cluster"].equals(table["topic"])
    score = float(cli("score", "fit.nc", "lines.txt", "--metadata", "texts.csv").out)
    assert score == pytest.approx(out["log_density"].mean() / 40, abs=1e-5)
    assert score > -np.log(20) - 0.15
    assert cli("score", "fit.nc", "lines.txt").refused("--metadata")
    assert cli("export", "fit.nc", "--format", "csv", "-o", "tables").status == 0
    assert list(pd.read_csv("tables/clusters.csv")["birth"]) == [2000, 2003]
    assert cli("report", "fit.nc", "-o", "fit.html").status == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("error::franchise.InputWarning")
def test_a_cluster_and_a_resumed_run_give_the_same_result(table, client, tmp_path):
    holes = table.assign(x=table["x"].mask(table.index % 9 == 0))
    for name, data, own in [("a", holes, {"columns": "x,y"}), ("b", documents(), {"time": "year"})]:
        options, path = QUICK | own | {"shards": 3}, tmp_path / f"{name}.nc"
        franchise.timeline.fit(data, output=path, **options | {"draws": 1})
        there = franchise.timeline.fit(data, output=path, client=client, **options)
        assert franchise.timeline.fit(data, **options).tree.identical(there.tree)


def epochs_of(times, **options):
    data = pd.DataFrame({"time": times, "x": np.arange(len(times)) % 7})
    summary = franchise.timeline.fit(data, **QUICK | {"tune": 0} | options).tree["summary"]
    return list(summary["epoch"].to_numpy()[summary["row_epoch"]])


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%b %d, %Y",
        "%d-%b-%y",
        "%Y%m%d",
        "%Y-%m-%dT%H:%MZ",
        "%B %Y",
    ],
)
def test_dates_in_any_spelling_give_the_same_epochs(spelling):
    assert epochs_of(DAYS.strftime(spelling), epoch="Month") == list(DAYS.strftime("%Y-%m"))


def test_epochs_follow_the_datas_own_step_and_count_empty_time():
    assert epochs_of([1952, 1957, 1967] * 2) == [1952, 1957, 1967] * 2
    assert epochs_of([0.1, 0.3, 0.6] * 2) == [0.1, 0.3, 0.6] * 2
    assert epochs_of(DAYS[:3], epoch="week") == ["2015-01-05", "2015-01-05", "2015-01-12"]
    with pytest.warns(franchise.InputWarning, match="dies in 1 gap"):
        assert epochs_of([1987, 1999, 2051] * 3, epoch="decade") == [1980, 1990, 2050] * 3


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (["2015-01-01", ""], ["line 3", "every row"]),
        (["01/01/2015", "03/04/2015"], ["line 3", "03/04/2015", "day or the month"]),
        (["13/01/2015", "01/14/2015"], ["line 3", "month first"]),
        (["2015-01-01", "2015-02-30"], ["line 3", "2015-02-30"]),
        (["2015-01-01", "today"], ["line 3", "today"]),
        (["1", "2", "1000"], ["1,000 epochs", "--epoch"]),
    ],
)
def test_bad_times_are_named(cli, times, words):
    Path("t.csv").write_text("time,x\n" + "".join(f"{t},{i}\n" for i, t in enumerate(times)))
    assert cli("fit", "timeline", "t.csv", "-o", "fit.nc").refused("t.csv", *words)


@pytest.mark.parametrize("rows", [1, 3])
def test_tiny_tables_give_finite_results(rows, tmp_path):
    data = pd.DataFrame({"time": range(rows), "x": 5.0})
    found = franchise.timeline.fit(data, **QUICK)
    assert np.isfinite(found.score(data.assign(time=9)))
    found.report(tmp_path / "report.html")
