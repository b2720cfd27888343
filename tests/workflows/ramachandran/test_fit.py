import numpy as np
import pandas as pd
import pytest
import xarray as xr

import franchise
from franchise import InputError, InputWarning
from tests.models.ramachandran.planted import planted_angles

QUICK = {"chains": 1, "tune": 4, "draws": 6, "quiet": True}


def table(*rows):
    return pd.DataFrame(
        rows, columns=["left", "residue", "right", "phi", "psi", "omega"][: len(rows[0])]
    )


@pytest.mark.parametrize(
    "triplet",
    [("ALA", "ALA", "ALA"), ("TRP", "CYS", "TRP"), ("CYS", "CPR", "MET"), (None, "GLY", "PRO")],
)
def test_the_density_integrates_to_one_for_triplets_seen_or_not(fit, triplet):
    assert fit.tree["constant_data"]["count"].sel(left="TRP", residue="CYS", right="TRP") == 0
    assert fit.density(*triplet).mean() * 4 * np.pi**2 == pytest.approx(1, abs=1e-3)


def test_the_density_is_periodic_and_has_no_seam(fit):
    points = [
        (179.999, 170),
        (-179.999, 170),
        (-80, 179.999),
        (-80, -179.999),
        (-60, -45),
        (300, 315),
    ]
    found = fit.predict(table(*[("A", "G", "A", *point) for point in points]))["log_density"]
    np.testing.assert_allclose(found[::2], found[1::2], atol=1e-3)


@pytest.mark.slow_except("both")
@pytest.mark.parametrize("neighbors", ["both", "left"])
def test_one_thread_two_threads_and_two_workers_give_identical_results(angles, client, neighbors):
    options = {**QUICK, "shards": 5, "neighbors": neighbors}
    places = [
        {"workers": 1},
        {"workers": 2},
        {"client": client},
        {"cluster": client.scheduler.address},
    ]
    first, *others = (franchise.ramachandran.fit(angles[:3000], **options, **p) for p in places)
    for other in others:
        xr.testing.assert_identical(first.tree, other.tree)
    pd.testing.assert_frame_equal(
        first.predict(angles[:9]), first.predict(angles[:9], client=client)
    )


@pytest.mark.slow_except("both")
@pytest.mark.parametrize("neighbors", ["both", "right"])
def test_planted_components_and_their_neighbor_are_recovered(neighbors):
    rng, size = np.random.default_rng(0), 4000
    right = rng.choice(["PRO", "SER"], size)
    second = rng.random(size) < np.where(right == "PRO", 0.9, 0.2)
    noise = rng.multivariate_normal([0, 0], [[150, -90], [-90, 150]], size)
    phi, psi = (np.where(second[:, None], [175, -178], [-60, -40]) + noise).T
    data = pd.DataFrame({"left": "ALA", "residue": "VAL", "right": right, "phi": phi, "psi": psi})
    fit = franchise.ramachandran.fit(data[:3000], neighbors=neighbors, chains=2, quiet=True)

    share = np.where(right == "PRO", np.where(second, 0.9, 0.1), np.where(second, 0.2, 0.8))
    distance = (150 * (noise**2).sum(1) + 180 * noise.prod(1)) / 120**2
    truth = np.log(share / (2 * np.pi * 120) * np.degrees(1) ** 2) - distance / 2
    assert fit.score(data[3000:]) == pytest.approx(truth[3000:].mean(), abs=0.02)


def test_neighbors_improve_the_held_out_density(fit, angles):
    test = angles[20_000:]
    assert fit.score(test) > fit.score(test.assign(left="", right="")) + 0.05


def test_a_percentile_is_the_share_of_a_fine_grid_at_lower_density(fit, angles):
    predicted = fit.predict(angles[:300].assign(left="GLY", residue="ASN", right="PRO"))
    grid = fit.density("GLY", "ASN", "PRO", step=1).to_numpy().ravel()
    exact = [100 * grid[grid < at].sum() / grid.sum() for at in np.exp(predicted["log_density"])]
    np.testing.assert_allclose(predicted["percentile"], exact, rtol=0.03, atol=0.03)


def test_a_row_is_predicted_the_same_alone_and_in_a_batch(fit, angles):
    batch, alone = fit.predict(angles[:200]).iloc[[17]], fit.predict(angles.iloc[[17]])
    pd.testing.assert_frame_equal(batch, alone, rtol=1e-5)


def test_cis_proline_is_its_own_type_and_no_omega_averages_over_both(fit):
    rows = [("G", "P", "S", -80, 160, omega) for omega in (5, 355, 180, np.nan)]
    cis, also_cis, trans, either = fit.predict(table(*rows))["log_density"]
    assert cis == also_cis != trans
    assert min(cis, trans) < either < max(cis, trans)


def test_a_one_sided_fit_needs_no_other_side(angles):
    fit = franchise.ramachandran.fit(angles[:2000].drop(columns="right"), neighbors="left", **QUICK)
    assert fit.score(angles[:50]) == fit.score(angles[:50].assign(right="PRO"))
    assert fit.score(angles[:50]) != fit.score(angles[:50].assign(left="PRO"))


def test_ss_selects_classes_for_fit_and_score(angles):
    rows = angles[:2000]
    loops = rows[rows["ss"].isin(["C", "T"])]
    fit = franchise.ramachandran.fit(rows, ss="t, c", **QUICK)
    assert fit.tree["constant_data"]["count"].sum() == len(loops)
    assert fit.score(rows) == fit.score(loops.drop(columns="ss"))


def test_names_in_any_form_and_angles_to_360_give_the_same_fit(angles):
    clean = angles[:500].round({"phi": 0, "psi": 0})
    letters = dict(zip(sorted(set(angles["residue"])), "arndcqeghilkmfpstwyv", strict=True))
    typed = clean.assign(
        left=clean["left"].map(letters),
        residue=clean["residue"].str.title(),
        phi=clean["phi"] % 360,
    ).rename(columns=str.upper)
    trees = (franchise.ramachandran.fit(rows, **QUICK).tree for rows in (clean, typed))
    xr.testing.assert_identical(*trees)


def test_unusable_rows_are_counted_and_predict_keeps_them(fit):
    rows = table(("A", "A", "", -60, -45), ("A", "HOH", "A", -60, -45), ("A", "A", "A", 360, -45))
    with pytest.warns(InputWarning, match="1 row with no angle.*1 row with an unknown.*HOH"):
        predicted = fit.predict(rows)
    assert predicted["log_density"].isna().tolist() == [False, True, True]
    assert predicted["percentile"].isna().tolist() == [False, True, True]
    with pytest.warns(InputWarning), pytest.raises(InputError, match="no row has"):
        fit.score(rows[1:])


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 3000])
@pytest.mark.parametrize("neighbors", ["both", "left"])
def test_one_row_or_only_duplicates_give_finite_numbers(angles, copies, neighbors):
    rows = table(*[("A", "A", "A", -60, -45)] * copies)
    fit = franchise.ramachandran.fit(
        rows, neighbors=neighbors, chains=2, tune=40, draws=10, quiet=True
    )
    assert np.isfinite(fit.predict(angles[:40])[["log_density", "percentile"]]).all(axis=None)
    assert np.isfinite(fit.tree["sample_stats"]["lp"]).all()
    assert "nan" not in str(fit)


def test_a_tiny_concentration_still_finds_one_cluster():
    rows = table(
        *[("A", "A", "A", *at) for at in np.random.default_rng(0).normal(-60, 10, (500, 2))]
    )
    fit = franchise.ramachandran.fit(rows, alpha=1e-4, chains=1, quiet=True)
    assert (fit.tree["sample_stats"]["lp"] / 500 > 0.5).all()  # the truth is 0.65


def test_a_fixed_concentration_is_constant_and_shown_as_fixed(angles):
    fit = franchise.ramachandran.fit(angles[:500], gamma=7, **QUICK)
    assert (fit.tree["posterior"]["gamma"] == 7).all()
    assert fit.tree["posterior"]["alpha"].std() > 0
    assert "fixed" in str(fit)


@pytest.mark.slow
def test_one_bump_gives_one_component_and_the_verdict_says_so():
    fit = franchise.ramachandran.fit(planted_angles(1, 1000), chains=2, tune=96, quiet=True)
    assert "No structure was found" in str(fit)
    assert abs(fit.tree["sample_stats"].attrs["gain"]) < 0.03
    assert fit.tree["components"].sizes["slot"] < 20  # empty slots are not stored


@pytest.mark.slow
def test_even_angles_are_no_better_predicted_than_by_one_component():
    phi, psi = np.random.default_rng(0).uniform(-180, 180, (2, 1000))
    rows = planted_angles(1, 1000).assign(phi=phi, psi=psi)
    fit = franchise.ramachandran.fit(rows, chains=2, tune=96, draws=60, quiet=True)
    assert "Predictions: no better than one component" in str(fit)


def test_real_angles_beat_one_component(fit):
    assert 1.5 < fit.tree["sample_stats"].attrs["gain"] < 2.5


@pytest.mark.slow
def test_the_count_follows_neither_the_capacity_nor_the_length_of_tuning(angles):
    fits = (
        franchise.ramachandran.fit(angles[:3000], quiet=True, **options)
        for options in ({}, {"capacity": 400}, {"tune": 1500})
    )
    counts = [fit.tree["posterior"]["n_components"].mean() for fit in fits]
    assert counts == pytest.approx([31] * 3, rel=0.15)  # as long runs find, from above and below


@pytest.mark.slow
def test_the_default_fit_to_the_loops_meets_its_score(shared_data):
    folder = shared_data / "ramachandran"
    fit = franchise.ramachandran.fit(folder / "loops_train.csv.gz", quiet=True)
    assert fit.score(folder / "loops_test.csv.gz") >= -1.220
