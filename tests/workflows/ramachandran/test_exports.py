import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.image import imread

import franchise
from franchise.models.ramachandran.tiles import Residues
from franchise.ramachandran import READY, _export
from franchise.ramachandran._marks import mark
from franchise.ramachandran._names import AMINO_ACIDS, encode_triplet


def agrees_with_predict(fit, cells, left, residue, right, **more):
    """`cells` has phi, psi and p."""
    rows = cells[["phi", "psi"]].assign(left=left, residue=residue, right=right, **more)
    density = np.exp(fit.predict(rows)["log_density"])
    return np.allclose(cells["p"], density / density.sum(), rtol=1e-3, atol=0)


@pytest.mark.slow
def test_the_ndrd_library_has_the_published_layout(cli, result, fit):
    assert cli("export", result, "--format", "ndrd", "-o", "ndrd.txt") == (0, "", "")
    *header, body = Path("ndrd.txt").read_bytes().split(b"\n", 59)
    assert {line[:1] for line in header} == {b"#"}
    maps = {text[:13].decode(): text for text in np.frombuffer(body, f"S{65 * 72 * 72}")}
    assert list(maps) == [
        f"{residue} {side} {neighbor}"
        for residue in sorted([*AMINO_ACIDS, "CPR"])
        for side in ("left ", "right")
        for neighbor in ("ALL", *AMINO_ACIDS)
    ]
    for label, text in list(maps.items())[::97]:
        residue, side, neighbor = label.split()
        names = ["phi", "psi", "p", "energy", "sum"]
        cells = pd.read_csv(io.BytesIO(text), sep=r"\s+", names=names, usecols=range(3, 8))
        assert text.splitlines()[1].startswith(f"{label}  -180  -175  ".encode())
        assert np.allclose(cells["sum"], cells["p"].cumsum())
        assert np.allclose(cells["energy"], -np.log(cells["p"]), atol=1e-5)
        left, right = (neighbor, "") if side == "left" else ("", neighbor)
        assert agrees_with_predict(fit, cells, left, residue, right, omega=180)


@pytest.mark.slow
def test_rosetta_gets_a_general_and_a_pre_proline_table(cli, result, fit):
    assert cli("export", result, "--format", "rosetta", "-o", "rama").status == 0
    for name, right in (("all", ""), ("prepro", "PRO")):
        names = ["residue", "phi", "psi", "p", "energy"]
        table = pd.read_csv(f"rama/{name}.ramaProb", sep=r"\s+", names=names)
        assert list(table["residue"]) == list(np.repeat(AMINO_ACIDS, 1296))
        assert list(table["psi"][:36]) == list(table["phi"][:1296:36]) == list(range(-180, 180, 10))
        assert np.allclose(table["energy"], -np.log(table["p"]), atol=1e-5)
        for residue in ("GLY", "PRO"):
            assert agrees_with_predict(fit, table[table["residue"] == residue], "", residue, right)


def test_a_grid_holds_every_triplet_however_it_is_chunked(cli, result, fit, monkeypatch):
    monkeypatch.setattr(_export, "CHUNK_CELLS", 21 * 12 * 12 * 8)
    assert cli("export", result, "--format", "grid", "--step", 30, "-o", "grid.nc").status == 0
    grid = xr.load_dataarray("grid.nc")
    assert dict(grid.sizes) == {"left": 21, "residue": 21, "right": 21, "phi": 12, "psi": 12}
    assert np.allclose(grid.sum(["phi", "psi"]), 1)
    assert grid.min() > 0
    cells = grid.sel(left="VAL", residue="ASP", right="GLY").to_dataframe("p").reset_index()
    assert agrees_with_predict(fit, cells, "V", "D", "G")
    assert cli("export", result, "--format", "ndrd", "--step", 5, "-o", "x").refused("step")
    assert cli("export", result, "--format", "grid", "--step", 7, "-o", "x.nc").refused("360")


def test_without_omega_cis_proline_copies_proline(angles, tmp_path):
    table = angles[:2000].dropna().drop(columns="omega")
    fit = franchise.ramachandran.fit(table, chains=1, tune=1, draws=1, quiet=True)
    with pytest.warns(franchise.InputWarning, match="CPR copies PRO"):
        fit.export("grid", tmp_path / "grid.nc", step=90)
    grid = xr.load_dataarray(tmp_path / "grid.nc")
    assert np.array_equal(grid.sel(residue="CPR"), grid.sel(residue="PRO"))


@pytest.mark.parametrize(
    ("triplet", "cut"),
    [
        ("AAA", 0.05),
        ("AGA", 0.1),
        ("AAP", 0.1),
        ("AVA", 0.1),
        ("APA", 0.1),
        (("A", "CPR", "A"), 0.2),
    ],
)
def test_each_class_has_molprobitys_cuts(triplet, cut):
    rows = Residues(*np.tile(encode_triplet(*triplet), (5, 1)).T, np.zeros((5, 2)))
    marks = mark(rows, np.array([2, 1.99, cut, cut - 0.001, np.nan]))
    assert list(marks) == ["favored", "allowed", "allowed", "outlier", None]


@pytest.mark.parametrize("name", READY)
def test_a_ready_model_judges_a_structure(cli, examples, name):
    assert READY[name].stat().st_size < (4e6 if "linked" in name else 3e6)
    assert cli("predict", name, examples / "1A8O.cif.gz", "-o", "out.csv").status == 0
    marks = pd.read_csv("out.csv")["mark"]
    assert list(marks.index[marks.isna()]) == [0, 69]
    assert (marks == "favored").sum() >= 64


@pytest.mark.slow
def test_outliers_are_named_and_each_picture_is_drawn(cli, examples, result):
    fit = franchise.load("pdb30")
    table = franchise.angles(examples / "1ORC.pdb.gz")
    table.loc[table["resnum"] == 20, ["phi", "psi"]] = 10, -5
    names = [text.get_text() for axes in fit.plot_residues(table).axes for text in axes.texts]
    assert "A ALA 20" in names
    [axes, _] = fit.plot([(None, "ALA", None)], table).axes
    assert len(axes.collections[-1].get_offsets()) == (table["residue"] == "ALA").sum()
    for flags in ([examples / "1ORC.pdb.gz"], ["--triplet", "any-A-P", "--difference"]):
        assert cli("plot", result, *flags, "-o", "picture.png").status == 0
        assert imread("picture.png").std() > 0.05
    assert cli("plot", result, "--triplet", "A-P", "-o", "x.png").refused("three names")


@pytest.mark.slow
def test_a_job_file_goes_from_structures_to_a_library(cli, examples):
    Path("job.toml").write_text(f"""
        grid.max_b_factor = [25, 99]
        [[steps]]
        command = "angles"
        input = ['{examples}/1ORC.pdb.gz', '{examples}/1A8O.cif.gz']
        output = "{{max_b_factor}}.csv"
        [[steps]]
        command = "fit"
        job = "ramachandran"
        input = "{{max_b_factor}}.csv"
        output = "{{max_b_factor}}.nc"
        options = {{tune = 1, draws = 1, chains = 1}}
        [[steps]]
        command = "export"
        format = "grid"
        output = "grid-{{max_b_factor}}.nc"
        options.step = 90
        [[steps]]
        command = "predict"
        result = "pdb30"
        input = "99.csv"
        output = "judged.csv"
    """)
    assert cli("run", "job.toml").status == 0
    assert len(pd.read_csv("25.csv")) < len(pd.read_csv("99.csv")) == len(pd.read_csv("judged.csv"))
    assert xr.load_dataarray("grid-25.nc").sizes["phi"] == 4
