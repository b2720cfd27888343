import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import franchise
from franchise import InputError, InputWarning
from tests.workflows.ramachandran.peptide import trajectory

SHORT = {"chains": 2, "tune": 8, "draws": 6, "quiet": True, "workers": 1}
FLAGS = "--chains", 1, "--tune", 2, "--draws", 2, "--quiet"


def fit_to(data, **options):
    return franchise.ramachandran.fit(data, **SHORT | options)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def frames():
    fields = [trajectory("a", 1), trajectory("b", 2), trajectory("moved $x$", 3, moved=True)]
    return pd.concat(fields, ignore_index=True)


@pytest.fixture(scope="module")
def grouped(frames):
    return fit_to(frames, group="field", tune=24)


@pytest.fixture(scope="module")
def adapted(frames, fit):
    return fit_to(frames[frames.model < 20], from_=fit, group="field")


def test_a_fit_from_a_prior_learns_its_rows_and_keeps_the_priors_knowledge(
    adapted, fit, frames, angles
):
    own, others = frames[frames.model > 380], angles[-500:]
    assert adapted.score(own) > fit.score(own) + 1
    assert adapted.score(others) > fit_to(frames[frames.model < 20]).score(others) + 1
    cis = adapted.density(None, "CPR", None, step=10)
    assert cis.sum() * np.radians(10) ** 2 == pytest.approx(1, abs=0.05)
    assert cis.sel(phi=slice(0, 170)).sum() < 0.3 * cis.sum()


@pytest.mark.slow
def test_energies_predictions_and_a_saved_copy_agree_on_an_adapted_density(adapted, frames):
    rows = frames[:6].drop(columns="field")
    adapted.save("adapted.nc")
    found = franchise.load("adapted.nc").predict(rows)["log_density"]
    assert found.to_numpy() == pytest.approx(adapted.predict(rows)["log_density"], abs=1e-4)
    at = adapted.density("ALA", "GLY", "SER", step=10).sel(phi=-70, psi=-40).item()
    assert adapted.score(rows[:1].assign(phi=-70, psi=-40)) == pytest.approx(np.log(at), abs=1e-4)
    angles = np.pad(rows[["phi", "psi"]], [(1, 1), (0, 0)], constant_values=np.nan)
    assert adapted.energy("AGSVANLA")(angles)[0].sum() == pytest.approx(-found.sum(), abs=0.02)


@pytest.mark.parametrize("which", ["grouped", "adapted"])
def test_rows_are_scored_by_their_own_group_and_others_by_all(which, frames, request):
    fit = request.getfixturevalue(which)
    rows = frames[(frames.field == "moved $x$") & (frames.resnum == 4)][:20]
    pooled = fit.score(rows.drop(columns="field"))
    assert fit.score(rows) > pooled + 0.3 > fit.score(rows.assign(field="a")) + 0.6
    assert fit.score(rows) == pytest.approx(fit.group("moved $x$").score(rows.assign(field="a")))
    with pytest.warns(InputWarning, match="20 rows of no known field"):
        assert fit.score(rows.assign(field="c")) == pytest.approx(pooled)


def test_compare_finds_the_position_that_moved_and_little_else(grouped):
    table = grouped.compare(by="position")
    moved = (table.second != "a") & (table.second != "b") & (table.position == "4")
    assert table[~moved].differs.mean() <= 0.07
    left = table[moved & (table.basin == "left") & (table.measure == "share")].iloc[0]
    assert (left.residue, left.differs, left.first_value) == ("VAL", True, 0)
    assert left.low < left.difference == left.second_value < left.high


def test_shares_and_means_are_those_of_the_rows(grouped, frames):
    table = grouped.compare(reference="b").set_index(["second", "residue", "basin", "measure"])
    rows = frames[(frames.field == "b") & (frames.residue == "SER")]
    found = table.loc["a"].loc["SER"].loc["alpha"]["first_value"]
    helical = rows[rows.psi < 50]
    assert found.tolist() == pytest.approx(
        [len(helical) / len(rows), helical.phi.mean(), helical.psi.mean()], abs=0.01
    )


def test_two_groups_compare_as_their_own_results_do(grouped):
    apart = grouped.group("a").compare(grouped.group("b"))
    pd.testing.assert_frame_equal(apart, grouped.compare().query("second == 'b'"))


@pytest.mark.slow
def test_results_without_blocks_say_what_they_assume_and_find_no_difference_in_frames(frames):
    first, second = (fit_to(frames[frames.field == name]) for name in "ab")
    with pytest.warns(InputWarning, match="first and second: fitted without --group"):
        assert not first.compare(second).differs.any()
    with pytest.raises(InputError, match="has no positions"):
        first.compare(second, by="position")


@pytest.mark.slow
def test_a_result_does_not_depend_on_how_its_rows_lie_in_files(frames, monkeypatch):
    rows = frames[frames.model < 30].round(2)
    rows[:100].to_csv("1.csv", index=False)
    rows[100:].to_csv("2.csv", index=False)
    monkeypatch.setattr(
        "franchise.ramachandran._shards.partition", lambda ps, cut: [[p] for p in ps]
    )
    whole, cut = (fit_to(data, group="field", tune=1) for data in (rows, ["1.csv", "2.csv"]))
    for group in ("constant_data", "components"):
        xr.testing.assert_identical(whole.tree[group].to_dataset(), cut.tree[group].to_dataset())


def test_the_side_that_a_grouped_fit_does_not_see_changes_nothing(frames):
    fit = fit_to(frames[frames.model < 9], group="field", neighbors="left", tune=1)
    one, other = (fit.density("ALA", "GLY", right, step=30) for right in ("PRO", "SER"))
    xr.testing.assert_allclose(one, other)


def test_bad_input_is_refused_by_its_cause(frames, grouped, fit):
    few = frames[:600]
    for cause, call in {
        "no column named 'force'": lambda: fit_to(few, group="force"),
        "row 2: field is empty": lambda: fit_to(
            few[:3].assign(field=["a", "", "a"]), group="field"
        ),
        "more than 64 groups": lambda: fit_to(few, group="model"),
        "no ramachandran result": lambda: fit_to(few, from_=few),
        "leave room for new ones": lambda: fit_to(few, from_=fit, capacity=8),
        "fitted with neighbors = both": lambda: fit_to(few, from_=fit, neighbors="left"),
        "no groups to compare": fit.compare,
        "no group 'c'": lambda: grouped.compare(reference="c"),
        "did you mean 'position'": lambda: grouped.compare(by="positon"),
        "not for two results": lambda: grouped.compare(grouped, reference="a"),
    }.items():
        with pytest.raises(InputError, match=cause):
            call()


@pytest.mark.slow
def test_the_commands_need_no_prior_afterwards_and_never_replace_one(cli, result, frames):
    frames[frames.model < 20].to_csv("rows.csv", index=False)
    shutil.copy(result, "prior.nc")
    fit = "fit", "ramachandran", "rows.csv", "--from", "prior.nc", "--group", "field", *FLAGS
    assert cli(*fit, "-o", "prior.nc", "--overwrite").status == 2
    assert cli(*fit, "-o", "own.nc").status == 0
    shutil.move("prior.nc", "gone.nc")
    for command in [
        "predict own.nc rows.csv -o out.csv",
        "export own.nc --format rosetta -o rosetta",
        "plot own.nc rows.csv -o maps.png",
        "report own.nc -o page.html",
        "compare own.nc -o differences.svg",
        "compare own.nc pdb30 -o differences.csv",
    ]:
        assert (ran := cli(*command.split())).status == 0, ran.err
    assert "95% intervals exclude 0" in ran.out
    assert "The prior is prior.nc" in cli("show", "own.nc").out
    assert cli("compare", "own.nc", "-o", "rows.csv").status == 2


@pytest.mark.slow
def test_a_job_file_adapts_and_compares(frames, tmp_path):
    frames[frames.model < 20].to_csv("rows.csv", index=False)
    (tmp_path / "job.toml").write_text(
        'job = "ramachandran"\ninput = "rows.csv"\noutput = "{from}.nc"\n'
        'options = {group = "field", chains = 1, tune = 2, draws = 2}\n'
        'grid = {from = ["pdb30"]}\n'
        '[[steps]]\ncommand = "compare"\noutput = "groups.csv"\noptions = {by = "position"}\n'
        '[[steps]]\ncommand = "compare"\noutput = "both.csv"\noptions = {other = "pdb30-loops"}\n'
    )
    with pytest.warns(InputWarning):
        franchise.run("job.toml")
    assert franchise.load("./pdb30.nc").settings["from_"] == "pdb30.nc"
    assert set(pd.read_csv("groups.csv").position) == set(range(2, 8))
    assert set(pd.read_csv("both.csv").second) == {"pdb30-loops.nc"}


@pytest.mark.slow
def test_a_cluster_and_a_longer_run_give_what_one_thread_gives(frames, fit, client):
    rows, options = frames[frames.model < 10], {"from_": fit, "group": "field", "shards": 3}
    here = fit_to(rows, chains=1, **options)
    fit_to(rows, chains=1, draws=2, output="far.nc", **options)
    far = fit_to(rows, chains=1, output="far.nc", client=client, workers=None, **options)
    for group in ("constant_data", "posterior"):
        xr.testing.assert_equal(here.tree[group].to_dataset(), far.tree[group].to_dataset())
