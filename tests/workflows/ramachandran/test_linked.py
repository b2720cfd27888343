import numpy as np
import pandas as pd
import pytest

import franchise
from franchise import InputError, InputWarning
from franchise.models.ramachandran import torus
from franchise.ramachandran._link_plot import history_maps
from franchise.ramachandran._links import follows
from franchise.ramachandran._read import read_rows
from tests.models.ramachandran import reference

SHORT = {"chains": 2, "tune": 20, "draws": 4, "quiet": True, "linked": True}
SEQUENCE = "GSPEDLAKPGV"


@pytest.fixture(scope="module")
def ready():
    return franchise.load("pdb30-linked")


def table_of(sequence, angles):
    """A model for each of (chain, residue, 2) angles."""
    rows = {"left": ["", *sequence[:-1]], "residue": [*sequence], "right": [*sequence[1:], ""]}
    one = pd.DataFrame(rows | {"structure": "x", "chain": "A", "resnum": range(len(sequence))})
    table = pd.concat([one.assign(model=n) for n in range(len(angles))], ignore_index=True)
    return table.assign(phi=angles[..., 0].ravel(), psi=angles[..., 1].ravel())


def test_linking_predicts_other_chains_far_better(angles):
    train, test = angles[:12_000], angles[-3000:]
    linked = franchise.ramachandran.fit(train, **SHORT)
    plain = franchise.ramachandran.fit(train, **SHORT | {"linked": False})
    assert linked.score(test) > plain.score(test) + 0.2
    maps = [fit.density(None, "ALA", None, step=10) for fit in (linked, plain)]
    assert float(abs(maps[0] - maps[1]).sum() / maps[1].sum()) < 0.25


@pytest.mark.slow
def test_a_cluster_and_a_cut_up_file_give_what_one_thread_gives(angles, client, tmp_path):
    rows = angles[:3000]
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=500)
    options = SHORT | {"tune": 2, "shards": 3, "neighbors": "left"}
    here = franchise.ramachandran.fit(rows, workers=1, **options)
    far = franchise.ramachandran.fit(tmp_path / "rows.parquet", client=client, **options)
    assert far.tree["components"].equals(here.tree["components"])
    assert not here.tree["components"]["log_link_right"].any()


def test_a_rows_density_is_what_numpy_makes_of_the_stored_variables(ready):
    drawn = ready.sample_sequence("AGDVKL", size=1, seed=0)
    found = ready.predict(table_of("AGDVKL", drawn))["log_density"][4]
    data, draws = (ready.tree[name].to_dataset() for name in ("constant_data", "components"))
    earlier = np.radians(drawn[0, 3::-1])
    point = np.stack([np.cos(earlier), np.sin(earlier)], 2) * data.lag_weight.values[:, None, None]
    squares = ((data.region_center.values - point.ravel()) ** 2).sum(1)
    *near, beyond = squares.argsort()[:5]
    shares = (squares[beyond] - squares[near]) ** 2
    densities = []
    for chain in draws.chain:
        one = draws.sel(chain=chain, residue="LYS", left="VAL", right="LEU").isel(draw=0)
        logs = sum(one[f"log_{a}{b}"] for a in ("", "link_") for b in ("residue", "left", "right"))
        zones = one.log_zone.values[data.region_zone.values[near]]
        weights = np.exp(logs.values + zones + one.log_region.values[near], dtype=float)
        dishes = torus.Dishes(one["mean"].values, one.covariance.values)
        each = reference.wrapped_density(np.radians(drawn[0, [4]]), dishes)[0]
        densities.append(shares @ (weights @ each / weights.sum(1)) / shares.sum())
    assert found == pytest.approx(np.log(np.mean(densities)), abs=1e-3)


@pytest.mark.parametrize("sequence", ["AAP", "GG"])
def test_a_rows_density_integrates_to_one(ready, sequence):
    grid = np.degrees(torus.grid(90, 0.5))
    chains = np.full((len(grid), len(sequence), 2), np.nan)
    chains[:, -2], chains[:, -1] = (-63, -43), grid
    mass = np.exp(-ready.energy(sequence)(chains)[0][:, -1]) * (torus.TURN / 90) ** 2
    assert mass.sum() == pytest.approx(1, abs=2e-3)


def test_samples_follow_the_density(ready):
    """The mean slope of a log density is 0 under that density, and not under another."""
    energy, size = ready.energy("ALPGD"), 3000
    drawn = ready.sample_sequence("ALPGD", size=size, seed=0)

    def worst(angles):
        turn, slopes = np.radians(angles), np.degrees(energy(angles)[1])
        earlier = np.roll(np.cos(turn), 1, 1)
        terms = np.hstack([slopes, earlier * slopes, np.sin(turn) * slopes - np.cos(turn)])
        return np.abs(terms.mean(0) / terms.std(0)).max() * size**0.5

    assert worst(drawn) < 4.5 < worst(franchise.load("pdb30").sample_sequence("ALPGD", size=size))


def test_a_row_depends_on_earlier_rows_alone(ready):
    drawn = ready.sample_sequence(SEQUENCE, size=1, seed=0).repeat(2, 0)
    drawn[1, 4] += 40
    before, after = (
        ready.predict(table_of(SEQUENCE, drawn))["log_density"].to_numpy().reshape(2, -1)
    )
    assert np.flatnonzero(before != after).tolist() == [4, 5, 6, 7, 8]


def test_the_energy_is_predicts_and_its_gradient_is_its_own(ready):
    drawn, energy = ready.sample_sequence(SEQUENCE, size=3, seed=1), ready.energy(SEQUENCE)
    drawn[1, 5, 0] = np.nan
    values, gradient = energy(drawn)
    with pytest.warns(InputWarning, match="no angle"):
        logs = ready.predict(table_of(SEQUENCE, drawn))["log_density"].fillna(0)
    assert values.ravel() == pytest.approx(-logs, abs=1e-3)
    steps = 1e-5 * np.eye(22).reshape(22, 1, 11, 2)
    slopes = (energy(drawn + steps)[0] - energy(drawn - steps)[0]).sum(2) / 2e-5
    assert slopes.T.reshape(gradient.shape) == pytest.approx(gradient, abs=1e-6)
    with pytest.warns(InputWarning, match="no tables"):
        ready.energy(SEQUENCE, step=4)


@pytest.mark.parametrize(
    ("change", "starts"),
    [
        (lambda t: t, []),
        (lambda t: t.drop(index=3), [3]),
        (lambda t: t.assign(resnum=t.resnum + 5 * (t.resnum > 3)), [4]),
        (lambda t: t.assign(resnum=t.resnum + 5 * (t.resnum > 3), icode=""), []),
        (lambda t: t.drop(index=3).assign(icode=""), [3]),
        (lambda t: t.assign(resnum=["1", "2", "2A", "3", "4", "5"]), []),
        (lambda t: t.assign(chain=list("AABBBB"), model=[1, 1, 1, 1, 1, 2]), [2, 5]),
        (lambda t: t.assign(structure=list("xxxyyy")), [3]),
        (lambda t: t.assign(left="", right=""), []),
        (lambda t: [t[:2], t[2:]], [2]),
    ],
)
def test_a_gap_starts_a_new_run(change, starts):
    table = change(table_of("AGDVKL", np.full((1, 6, 2), -60.0)))
    assert np.flatnonzero(~follows(read_rows(table, "both", None))).tolist() == [0, *starts]


def test_rows_that_cannot_be_linked_are_refused_or_warned_of(ready, angles):
    bare = angles[:200].drop(columns=["chain", "resnum"])
    for use in (ready.score, lambda rows: franchise.ramachandran.fit(rows, **SHORT)):
        with pytest.raises(InputError, match="no column named 'chain' or 'resnum'"):
            use(bare)
    with pytest.raises(InputError, match="none is linked"):
        franchise.ramachandran.fit(angles[:200:3], **SHORT)
    with pytest.warns(InputWarning, match="sort the rows"):
        ready.score(angles[:200].sample(frac=1, random_state=0))
    with pytest.raises(InputError, match="prior must be linked"):
        franchise.ramachandran.fit(angles[:200], from_="pdb30", **SHORT)
    with pytest.raises(InputError, match="--from pdb30-linked"):
        franchise.ramachandran.fit(angles[:200], group="structure", **SHORT)


@pytest.mark.slow
def test_a_linked_prior_passes_its_link_on(ready, angles, tmp_path):
    options = SHORT | {"chains": 1, "tune": 8, "linked": None, "group": "chain"}
    franchise.ramachandran.fit(angles[:300], from_=ready, **options).save(tmp_path / "family.nc")
    family, others = franchise.load(tmp_path / "family.nc"), angles[-2000:].assign(chain="A")
    assert family.score(angles[:300]) > ready.score(angles[:300])
    assert family.score(others) > franchise.load("pdb30").score(others) + 0.2


@pytest.mark.slow
def test_validate_gives_linked_densities_and_the_usual_marks(ready, examples):
    path = examples / "1A8O.cif.gz"
    linked, plain = (franchise.validate(path, model=m, by_residue=True) for m in (ready, "pdb30"))
    assert linked["log_density"].equals(ready.predict(path)["log_density"])
    assert linked["log_density"].mean() > plain["log_density"].mean() + 0.3
    assert (linked["mark"] == plain["mark"])[plain["mark"].notna()].mean() > 0.95


def test_the_report_shows_that_a_helix_goes_on_and_a_strand_too(ready):
    maps = [axes.images[0].get_array() for axes in history_maps(ready._conditional).axes[:2]]
    psi = [np.unravel_index(one.argmax(), one.shape)[0] * 5 - 180 for one in maps]
    assert psi == pytest.approx([-43, 140], abs=20)
