import numpy as np
import pandas as pd
import pytest

import franchise

SEQUENCE = "MGPPNAVIGDPW"
CIS = np.arange(len(SEQUENCE)) == 3


def rows(angles, **more):
    names = list(SEQUENCE)
    columns = {"left": ["", *names[:-1]], "residue": names, "right": [*names[1:], ""]}
    return pd.DataFrame(columns | {"phi": angles[:, 0], "psi": angles[:, 1]} | more)


@pytest.fixture(scope="module")
def points():
    found = np.random.default_rng(0).uniform(-180, 180, (40, len(SEQUENCE), 2))
    found[0, :, 0], found[1, :, 1] = 180, -180
    return found


def test_the_energy_is_what_predict_gives(fit, points):
    for cis, more in [(None, {}), (CIS, {"omega": np.where(CIS, 0, 180)})]:
        energy, _ = fit.energy(SEQUENCE, cis)(points[2])
        assert np.allclose(energy, -fit.predict(rows(points[2], **more))["log_density"], atol=1e-3)


@pytest.mark.parametrize(("step", "radians"), [(None, False), (None, True), (5, False), (5, True)])
def test_the_gradient_matches_finite_differences(fit, points, step, radians):
    energy = fit.energy(SEQUENCE, CIS, step=step, radians=radians)
    unit = np.pi / 180 if radians else 1
    at, nudges = points * unit, np.eye(2) * 1e-3 * unit
    slopes = [(energy(at + h)[0] - energy(at - h)[0]) / (2 * h.sum()) for h in nudges]
    gradient = energy(at)[1]
    error = np.linalg.norm(np.stack(slopes, -1) - gradient, axis=-1)
    assert (error < 1e-5 * np.linalg.norm(gradient, axis=-1)).all()


def test_tables_follow_the_exact_energy_all_around_the_torus(fit, points):
    exact, fast = fit.energy(SEQUENCE, CIS), fit.energy(SEQUENCE, CIS, step=3)
    likely = fit.sample_sequence(SEQUENCE, CIS, size=50, seed=0)
    assert np.abs(fast(likely)[0] - exact(likely)[0]).max() < 0.02
    assert np.abs(fast(points)[0] - exact(points)[0]).mean() < 0.01
    assert np.allclose(fast(points - 720)[0], fast(points)[0])


@pytest.mark.parametrize("step", [None, 10])
def test_a_missing_angle_adds_nothing(fit, step):
    energy, gradient = fit.energy(["Ala", "GLY"], step=step)([[np.nan, 120], [60, 40]])
    assert energy[0] == 0 != energy[1]
    assert gradient[0].tolist() == [0, 0]


def test_draws_follow_the_density(fit):
    size, edges = 40_000, np.arange(-180, 181, 60)
    whole = fit.sample_sequence("GNPA", [0, 0, 1, 0], size=size, seed=1)
    for triplet, draws in [
        (("G", "N", "P"), whole[:, 1]),
        (("N", "CPR", "A"), whole[:, 2]),
        ((None, "G", "V"), fit.sample(None, "G", "V", size=size, seed=2)),
    ]:
        cells = fit.density(*triplet, step=1).to_numpy().reshape(6, 60, 6, 60).sum((1, 3))
        expected = size * cells / cells.sum()
        counts = np.histogram2d(*((draws + 180.5) % 360 - 180).T, [edges, edges])[0]
        assert (np.abs(counts - expected) < 4.5 * np.sqrt(expected + 1)).all()


def test_a_band_surrounds_the_density_and_narrows_with_its_probability(fit):
    wide, narrow = (fit.band("A", "N", None, step=10, probability=p) for p in (0.9, 0.3))
    assert np.allclose(wide["density"], fit.density("A", "N", None, step=10), rtol=1e-4)
    assert ((wide["low"] <= narrow["low"]) & (narrow["high"] <= wide["high"])).all()
    inside = (wide["low"] < wide["density"]) & (wide["density"] < wide["high"])
    assert inside.mean() > 0.9
    assert narrow.identical(fit.band("A", "N", None, step=10, level=0.3))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.energy("AXA"), "unknown residue 'X'"),
        (lambda fit: fit.energy(""), "empty"),
        (lambda fit: fit.energy("AP", [True]), "each of the 2"),
        (lambda fit: fit.energy("AP", [180, 5]), "True or False"),
        (lambda fit: fit.energy("AP")(np.zeros((3, 2))), r"end in \(2, 2\)"),
        (lambda fit: fit.energy("AP", step=7), "divide 360"),
    ],
)
def test_a_bad_argument_is_named(fit, call, cause):
    with pytest.raises(franchise.InputError, match=cause):
        call(fit)


def test_three_letter_names_are_never_read_as_letters(fit):
    spellings = "ALA GLY", "Ala-Gly", "A G"
    first, *others = (fit.sample_sequence(one, seed=0).tolist() for one in spellings)
    assert others == [first, first]
    assert fit.plot(("ALA", "ASN", "VAL")).axes[0].get_title() == "ala – ASN – val"
