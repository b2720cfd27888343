import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import franchise
from franchise.models.ramachandran.tiles import Residues
from franchise.ramachandran._names import ABSENT, CIS_PROLINE, PROLINE, RESIDUES
from franchise.ramachandran._top8000 import top8000_marks

COLUMNS = "structure residues favored allowed outliers top8000_outliers z cis_nonproline twisted"


@pytest.fixture
def alanines():
    """A helix with one impossible residue, one cis peptide and one twisted one."""
    table = pd.DataFrame({"structure": "<b>", "chain": "A", "resnum": range(1, 9)})
    table = table.assign(left="ALA", residue="ALA", right="ALA", phi=-63.0, psi=-42.0, omega=180.0)
    table.loc[2, ["phi", "psi"]] = 120, -80
    table.loc[[4, 6], "omega"] = -20, 140
    return table


def test_words_table_and_page_name_what_is_wrong(cli, alanines):
    alanines.to_csv("in.csv", index=False)
    words = " ".join(cli("validate", "in.csv").out.split())
    assert "A ALA 3 120 -80 outlier outlier" in words
    assert "than proline: 1 (A ALA 5)" in words
    assert "from flat: 1 (A ALA 7)" in words
    assert cli("validate", "in.csv", "-o", "out.csv") == (0, "", "")
    table = pd.read_csv("out.csv")
    assert list(table)[:9] == COLUMNS.split()
    assert table.drop(columns="z").iloc[0].tolist() == ["<b>", 8, 7, 0, 1, 1, 1, 1, 7, 0]
    assert cli("validate", "in.csv", "-o", "in.csv").refused("is an input")
    assert cli("validate", "in.csv", "-o", "out.html").status == 0
    page = Path("out.html").read_text()
    assert "data:image/png" in page
    assert "&lt;b&gt;: 8 residues" in page


def test_peptides_are_unknown_without_omega(alanines):
    found = franchise.validate(alanines.drop(columns="omega"))
    assert found[["cis_nonproline", "twisted"]].isna().all(axis=None)


def test_top8000_marks_follow_the_class_and_wrap_around():
    alanine, glycine = RESIDUES.index("ALA"), RESIDUES.index("GLY")
    cases = [
        (alanine, ABSENT, -90, 0, "favored"),
        (alanine, PROLINE, -90, 0, "outlier"),
        (glycine, ABSENT, 180, 180, "favored"),
        (glycine, ABSENT, -180, -180, "favored"),
        (PROLINE, ABSENT, -60, -45, "favored"),
        (CIS_PROLINE, ABSENT, -60, -60, "outlier"),
    ]
    residue, right, phi, psi, expected = map(np.array, zip(*cases, strict=True))
    rows = Residues(right, residue, right, np.radians(np.c_[phi, psi]))
    assert list(top8000_marks(rows)) == list(expected)


def test_a_small_fit_does_not_favor_an_impossible_cis_proline(angles):
    trans = angles[:1500].query("residue != 'PRO' or abs(omega) > 90")
    small = franchise.ramachandran.fit(trans, chains=1, tune=10, draws=4, quiet=True)
    row = pd.DataFrame([{"left": "A", "residue": "P", "right": "A", "phi": -55, "psi": -45}])
    assert small.predict(row.assign(omega=180))["mark"][0] == "favored"
    assert small.predict(row.assign(omega=0))["mark"][0] != "favored"


@pytest.mark.slow
def test_z_is_standard_alike_in_a_batch_and_falls_when_angles_are_loose_or_tight(angles):
    real = angles[angles["structure"].isin(angles["structure"].unique()[:20])]
    points = real[["phi", "psi"]].to_numpy()
    basins = np.where(np.abs(points[:, 1:] + 30) < 80, (-63, -43), (-110, 140))
    changes = {
        "real": 0,
        "loose": np.random.default_rng(0).normal(0, 12, points.shape),
        "tight": -0.6 * ((points - basins + 180) % 360 - 180),
    }
    tables = [
        real.assign(structure=name + real["structure"], phi=x[:, 0], psi=x[:, 1])
        for name, x in ((name, points + change) for name, change in changes.items())
    ]
    z, loose, tight = franchise.validate(pd.concat(tables))["z"].to_numpy().reshape(3, -1)
    assert abs(z.mean()) < 0.7  # three standard errors
    assert (loose < z).all()
    assert np.median(tight) < -3
    assert (
        franchise.validate(real[real["structure"] == real["structure"].iloc[-1]])["z"][0] == z[-1]
    )


def test_validate_and_plot_are_steps_of_a_job_file(cli, alanines):
    alanines.to_csv("in.csv", index=False)
    Path("job.toml").write_text("""
        [[steps]]
        command = "validate"
        input = "in.csv"
        output = "out.csv"
        options = { model = "pdb30-loops", by_residue = true }
        [[steps]]
        command = "plot"
        result = "pdb30"
        output = "out.svg"
        options = { triplet = "any-ALA-PRO", size = [5, 4], levels = [90], title = "$x^{ mine$" }
    """)
    assert cli("run", "job.toml").status == 0
    assert pd.read_csv("out.csv")["top8000_mark"][2] == "outlier"
    picture = Path("out.svg").read_text()
    assert 'width="360pt" height="288pt"' in picture
    assert "mine" in picture


def test_levels_choose_the_contours(fit):
    figure = fit.plot((None, "ALA", None), levels=[50, 90], size=4)
    assert len(figure.axes[0].collections[0].levels) == 2
    assert figure.get_figwidth() == 4


@pytest.mark.parametrize("flags", [("--size", "0"), ("--size", "big"), ("--levels", "50,100")])
def test_a_bad_style_is_named(cli, result, flags):
    assert cli("plot", result, *flags, "-o", "out.pdf").refused(flags[0][2:])


def test_only_the_sides_of_a_gap_are_warned_of_by_file_and_residue(cli, result, examples):
    lines = gzip.decompress((examples / "1ORC.pdb.gz").read_bytes()).splitlines(True)
    Path("gap.pdb").write_bytes(b"".join(line for line in lines if line[21:26] != b"A  20"))
    ran = cli("score", result, examples / "1ORC.pdb.gz", "gap.pdb")
    assert ran.err == "Warning: skipped 2 rows with no angle (first: gap.pdb, residue A THR 19)\n"


def test_tables_take_parents_names_and_the_class_p(fit, alanines):
    def score(name):
        return fit.score(alanines.assign(left=name, residue=name))

    assert score("HSD") == score("nhie") == score("HIS") != score("MSE") == score("MET")
    options = {"ss": "P", "chains": 1, "tune": 1, "draws": 1, "quiet": True}
    some = franchise.ramachandran.fit(alanines.assign(ss=list("PPPHHHHH")), **options)
    assert some.tree["constant_data"]["count"].sum() == 3


@pytest.mark.slow
def test_marks_are_those_of_predict_and_the_same_on_a_cluster(angles, examples, client):
    found = franchise.validate(angles, by_residue=True)
    assert found["mark"].equals(franchise.load("pdb30").predict(angles)["mark"])
    assert (found["mark"][found["top8000_mark"] == "outlier"] == "outlier").mean() > 0.6
    files = [examples / "1ORC.pdb.gz", examples / "1A8O.cif.gz"]
    assert franchise.validate(files, client=client).equals(franchise.validate(files, workers=1))


@pytest.mark.slow
def test_a_predicted_model_is_broken_down_by_plddt(cli, shared_data):
    folder = shared_data / "ramachandran" / "structures"
    assert "70 to 90" in cli("validate", folder / "AF-Q5VSL9.cif.gz").out
    assert "pLDDT" not in cli("validate", folder / "1GBT.cif.gz", folder / "adk_open.pdb.gz").out
