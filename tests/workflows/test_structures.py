import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import franchise
from franchise._formats.structures import angles as reading

COLUMNS = "structure,chain,resnum,icode,left,residue,right,phi,psi,omega"


@pytest.fixture
def public(shared_data):
    return shared_data / "ramachandran" / "structures"


@pytest.fixture
def text(examples):
    return gzip.decompress((examples / "1ORC.pdb.gz").read_bytes()).decode()


def only_atoms(text):
    return "".join(line for line in text.splitlines(True) if line.startswith("ATOM"))


def close(one, other):
    return (one.isna() & other.isna()) | (abs((one - other + 180) % 360 - 180) <= 0.05)


def test_every_public_angle_is_matched_and_none_is_invented(public):
    table = pd.read_csv(public / "expected_angles.csv", dtype={"chain": str, "icode": str})
    table = table.fillna({"chain": "", "icode": ""}).query("file != '1LZH.pdb.gz'")
    assert table["file"].nunique() == 15
    for name, expected in table.groupby("file"):
        found = franchise.angles(public / name)
        both = expected.merge(found, on=["chain", "resnum", "icode"], suffixes=("", "_ours"))
        assert len(both) == len(expected) == len(found), name
        either = both["note"].notna()
        mixed = either | either.shift(fill_value=False)  # omega starts at the CA before
        assert (close(both["omega"], both["omega_ours"]) | mixed).all(), name
        for angle in ("phi", "psi"):
            ours = both[f"{angle}_ours"]
            assert (close(both[angle], ours) | either & close(both[f"gemmi_{angle}"], ours)).all()


def test_modified_and_simulated_residues_take_their_parents_names(public):
    for name in ("1A8O.cif.gz", "1HVR.pdb.gz", "1AS5.cif.gz", "adk_open.pdb.gz"):
        found = franchise.angles(public / name)
        assert not {"MSE", "CSO", "HYP", "HSD"} & {*found["residue"], *found["left"]}
        assert (found["left"] == "").sum() == found["chain"].nunique()
    assert "DSN" in set(franchise.angles(public / "1PFE.cif.gz")["residue"])


def test_all_models_are_read_on_request(public):
    first, every = (franchise.angles(public / "1LCD.pdb.gz", all_models=x) for x in (False, True))
    assert every["model"].value_counts().to_dict() == dict.fromkeys([1, 2, 3], len(first))
    assert every[: len(first)].drop(columns="model").equals(first)


def test_a_predicted_model_is_filtered_by_confidence_and_never_by_b_factor(public):
    model = public / "AF-Q5VSL9.cif.gz"
    with pytest.warns(franchise.InputWarning, match="does not apply to 1 predicted model"):
        assert len(every := franchise.angles(model, max_b_factor=30)) == 837
    assert set(every["ss"]) == set("HEC")
    assert 400 < len(franchise.angles(model, min_plddt=70)) < 837


def test_both_formats_give_one_table(public):
    assert franchise.angles(public / "1A8O.cif.gz").equals(franchise.angles(public / "1A8O.pdb.gz"))


def test_a_folder_gives_the_same_table_on_threads_and_on_a_cluster(cli, text, client, monkeypatch):
    monkeypatch.setattr(reading, "BATCH", 2)
    Path("in/more").mkdir(parents=True)
    Path("in/plain.pdb").write_text(text)
    Path("in/WINDOWS.ENT").write_text(text, "utf-8-sig", newline="\r\n")
    Path("in/more/plain.pdb.gz").write_bytes(gzip.compress(text.encode()))
    Path("in/bare.pdb").write_text(only_atoms(text))
    assert cli("angles", "in", "-o", "out.csv").status == 0
    assert Path("out.csv").read_text().startswith(f"{COLUMNS},ss\n")
    found = franchise.angles("in", client=client)
    assert found.equals(franchise.angles("in", workers=1))
    tables = {
        name: rows.iloc[:, 1:].reset_index(drop=True) for name, rows in found.groupby("structure")
    }
    assert tables["WINDOWS"].equals(tables["plain.pdb"])
    assert tables["bare"].equals(tables["plain.pdb.gz"].assign(ss=""))
    assert list(tables["WINDOWS"].query("resnum == 56")["icode"]) == ["", *"ABCDE"]
    assert "ss" not in franchise.angles("in/bare.pdb")


def test_no_angle_crosses_a_missing_residue_or_atom(tmp_path, text):
    gone = "  A  20", " C   ", "  A  30"
    lines = [
        line
        for line in text.splitlines(True)
        if line[21:26] != gone[0][2:] and (line[12:17], line[21:26]) != (gone[1], gone[2][2:])
    ]
    (tmp_path / "gaps.pdb").write_text("".join(lines))
    found = franchise.angles(tmp_path / "gaps.pdb")
    assert list(found["resnum"][found["phi"].isna()]) == [3, 21, 30, 31]
    assert list(found["resnum"][found["psi"].isna()]) == [19, 30, 61]


def test_filters_drop_rows_and_keep_their_neighbors(examples):
    path = examples / "1ORC.pdb.gz"
    every, some = franchise.angles(path), franchise.angles(path, max_b_factor=20, min_occupancy=1)
    assert 0 < len(some) < len(every)
    assert len(some.merge(every)) == len(some)
    assert franchise.angles(path, max_resolution=1.54).equals(every)


@pytest.mark.parametrize(
    "listing",
    [
        "PDBchain  len  method  resol\n1ORCA  71  XRAY  1.54\n2XYZB  1000  XRAY  1.0\n",
        "1orc",
        "# mine\n2xyz_b, 1orc_a\n",
        "entry;chain\n1ORC;A\n",
    ],
)
def test_a_culling_list_selects_entries_and_chains(cli, examples, text, listing):
    Path("list.txt").write_text(listing)
    Path("pdb9zzz.ent").write_text("never opened")
    Path("renamed.pdb").write_text(text)
    inputs = examples / "1ORC.pdb.gz", examples / "1A8O.cif.gz", "pdb9zzz.ent", "renamed.pdb"
    assert cli("angles", *inputs, "--cull", "list.txt", "-o", "out.csv") == (0, "", "")
    assert set(pd.read_csv("out.csv")["structure"]) == {"1ORC", "renamed"}


@pytest.mark.parametrize(
    "flags", [("--max-resolution", 1), ("--max-b-factor", 1), ("--cull", "list.txt")]
)
def test_a_filter_that_removes_everything_is_named(cli, examples, flags):
    Path("list.txt").write_text("1ORCZ")
    ran = cli("angles", examples / "1ORC.pdb.gz", *flags, "--min-occupancy", 0, "-o", "out.csv")
    assert ran.refused(flags[0])
    assert "occupancy" not in ran.err


def test_unreadable_files_are_named_skipped_and_counted(cli, text):
    broken = {
        "empty.pdb": ("", "is empty"),
        "prose.pdb": ("Dear colleague,\nhere is the structure.\n", "no atoms"),
        "cut.cif": ("data_x\nloop_\n_atom_site.id\n_atom_site.Cartn_x\n1\n", "can be read"),
        "trace.pdb": ("".join(x for x in text.splitlines(True) if x[12:16] == " CA "), "only CA"),
    }
    for name, (content, cause) in broken.items():
        Path(name).write_text(content)
        assert cli("angles", name, "-o", "out.csv").refused(name, cause)
    assert cli("angles", *broken, "-o", "out.csv").refused("none of the 4")
    assert not Path("out.csv").exists()
    Path("good.pdb").write_text(text)
    ran = cli("angles", *broken, "good.pdb", "-o", "out.csv")
    assert ran.status == 0
    assert all(name in ran.err for name in broken)
    assert ran.err.endswith("skipped 4 of 5 structure files\n")


@pytest.mark.slow
def test_structures_fit_and_predict_as_their_table_does(cli, examples, text, client):
    Path("bare.pdb").write_text(only_atoms(text))
    inputs = [examples / "1ORC.pdb.gz", "bare.pdb", examples / "1A8O.cif.gz"]
    options = {"tune": 2, "draws": 2, "chains": 1, "ss": "C", "quiet": True}
    with pytest.warns(franchise.InputWarning, match="64 rows with no ss"):
        direct = franchise.ramachandran.fit(inputs, output="a.nc", client=client, **options)
    table = franchise.angles(inputs, output="angles.csv")
    assert direct.tree["components"].identical(
        franchise.ramachandran.fit("angles.csv", **options).tree["components"]
    )
    assert direct.predict(inputs).equals(direct.predict(table))
    assert np.isclose(direct.score(inputs), direct.score("angles.csv"))
    refusal = cli("fit", "ramachandran", "angles.csv", "--max-b-factor", 9, "-o", "b.nc")
    assert refusal.refused("max_b_factor", "table")


@pytest.mark.parametrize("column", [19, 21, 26])
def test_a_letter_that_overflows_its_field_is_refused(text, tmp_path, column):
    lines = [line[:column] + "é" + line[column + 2 :] for line in only_atoms(text).splitlines(True)]
    (path := tmp_path / "t.pdb").write_text("".join(lines), encoding="utf-8")
    with pytest.raises(franchise.InputError, match="not ASCII"):
        franchise.angles(path)
