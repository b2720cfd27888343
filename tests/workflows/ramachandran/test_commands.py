import json
import shutil
from pathlib import Path

import arviz_stats
import h5py
import pandas as pd
import pytest
import xarray as xr

import franchise

QUICK = "--chains", 2, "--tune", 2, "--draws", 4
HEADER = "left,residue,right,phi,psi\n"
GOOD = HEADER + "ALA,GLY,SER,80,10\nGLY,SER,PRO,-70,150\nSER,PRO,ALA,-60,-30\n"


def fit_text(cli, text, *flags, output="out.nc"):
    Path("in.csv").write_text(text)
    return cli("fit", "ramachandran", "in.csv", "-o", output, *QUICK, *flags)


@pytest.mark.parametrize("name", ["rama.nc", "rama.zarr"])
def test_a_saved_result_is_the_fit_and_opens_without_franchise(fit, tmp_path, name):
    fit.save(tmp_path / name)
    franchise.load(tmp_path / name).save(tmp_path / name)
    xr.testing.assert_identical(franchise.load(tmp_path / name).tree, fit.tree)
    how = {"consolidated": False} if name.endswith("zarr") else {}
    with xr.open_datatree(tmp_path / name, **how) as tree:
        assert set(arviz_stats.rhat(tree).data_vars) >= {"alpha", "gamma", "n_components"}
        assert all("long_name" in v.attrs for node in tree.subtree for v in node.variables.values())
        assert (tree["summary"]["weight"].diff("component") <= 0).all()


def test_fit_reports_progress_on_standard_error_and_records_its_input(cli):
    ran = fit_text(cli, GOOD, "--seed", 5)
    assert (ran.status, ran.out) == (0, "")
    assert "chain 1: done, sweep 6 of 6" in ran.err
    attrs = franchise.load("out.nc").tree.attrs
    assert (attrs["seed"], list(json.loads(attrs["input_checksums"]))) == (5, ["in.csv"])
    assert fit_text(cli, GOOD, "--quiet", output="other.nc").err == ""


def test_show_gives_diagnostics_and_says_how_to_run_longer(cli, result):
    text = " ".join(cli("show", result).out.split())
    assert all(words in text for words in ("R-hat ESS", "differ by", "again with --tune"))


def test_score_prints_one_number(cli, result, fit, angles):
    angles[:100].to_csv("in.csv", index=False)
    assert float(cli("score", result, "in.csv").out) == pytest.approx(fit.score(angles[:100]))


def test_predict_keeps_rows_and_identifiers_and_leaves_the_result_alone(cli, result):
    Path("in.csv").write_text(f"id,{HEADER}007,A,G,S,80,10\nNA,A,G,S,,10\n1E10,,G,S,80,10\n")
    before = result.read_bytes()
    ran = cli("predict", result, "in.csv", "-o", "out.csv")
    found = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert "Warning: skipped 1 row with no angle (first: in.csv, line 3)" in ran.err
    assert found["id"].tolist() == ["007", "NA", "1E10"]
    assert (found["log_density"] == "").tolist() == [False, True, False]
    assert result.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD.replace("psi", "chi"), ["psi"]),
        (GOOD.replace("-70", "minus"), ["line 3", "phi", "minus"]),
        (GOOD.replace("150", "999.9"), ["line 3", "psi", "999.9"]),
        (HEADER, ["no rows"]),
        ("", []),
        (HEADER + "A,A,A,-1.1,-0.7\nA,A,A,-2.1,2.4\nA,G,A,1.3,0.2\n", ["radians"]),
    ],
)
def test_bad_tables_get_one_message_and_no_result(cli, text, words):
    assert fit_text(cli, text).refused("in.csv", *words)
    assert not Path("out.nc").exists()


@pytest.mark.parametrize(
    ("flags", "word"), [(["--draws", 0], "draws"), (["--ss", "Q"], "ss"), (["--ss", "H"], "ss")]
)
def test_bad_options_are_named(cli, flags, word):
    assert fit_text(cli, GOOD, *flags).refused(word)


def test_a_misspelled_keyword_suggests_the_nearest(angles):
    with pytest.raises(franchise.InputError, match="did you mean 'neighbors'"):
        franchise.ramachandran.fit(angles, neighbours="left")


@pytest.mark.parametrize("output", ["missing/out.nc", "in.csv/out.nc", "out.txt"])
def test_an_unwritable_output_is_found_before_sampling(cli, output):
    ran = fit_text(cli, GOOD, output=output)
    assert ran.refused(output)
    assert "Fitting" not in ran.err


def test_another_fit_replaces_a_result_only_with_overwrite_and_only_when_whole(cli, monkeypatch):
    fit_text(cli, GOOD)
    before = Path("out.nc").read_bytes()
    assert fit_text(cli, GOOD, "--seed", 1).refused("seed = 0, not 1", "--overwrite")
    assert fit_text(cli, GOOD.replace("80", "81")).refused("other input")

    def fill_the_disk(tree, file, **_):
        file.write(b"half")
        raise OSError(28, "full")

    with monkeypatch.context() as patch:
        patch.setattr(xr.DataTree, "to_netcdf", fill_the_disk)
        assert fit_text(cli, GOOD, "--seed", 1, "--overwrite").refused("No space left")
    assert Path("out.nc").read_bytes() == before
    assert fit_text(cli, GOOD, "--seed", 1, "--overwrite").status == 0
    assert franchise.load("out.nc").settings["seed"] == 1


@pytest.mark.parametrize("damage", ["cut", "overwritten", "text", "variable", "newer", "absent"])
def test_a_damaged_or_newer_result_gets_one_message(cli, result, damage):
    whole, path = result.read_bytes(), Path(shutil.copy(result, "bad.nc"))
    middle = len(whole) // 2
    if damage in ("variable", "newer"):
        with h5py.File(path, "r+") as file:
            file.attrs["format_version"] = 99 if damage == "newer" else 1
            del file["components/log_left"]
    elif damage == "absent":
        path.unlink()
    else:
        zeroed = whole[:middle] + bytes(64) + whole[middle + 64 :]
        path.write_bytes({"cut": whole[:middle], "overwritten": zeroed, "text": b"hello"}[damage])
    cause = {"newer": "format 99", "absent": "no such file"}.get(damage, "damaged")
    assert cli("show", path).refused("bad.nc", cause)
