"""Backbones, basins and substitutions."""

from pathlib import Path

import gemmi
import numpy as np
import pandas as pd
import pytest

import franchise
from franchise.models.ramachandran import geometry
from franchise.models.ramachandran.basins import BASINS, locate

SEQUENCE = "GSPEDLAKKPGVW"
ANGLES = ["phi", "psi", "omega"]


@pytest.fixture(scope="module", params=["pdb30", "pdb30-linked"])
def ready(request):
    return franchise.load(request.param)


@pytest.fixture
def cro(examples):
    return examples / "1ORC.pdb.gz"


def apart(a, b):
    return np.abs((np.asarray(a) - np.asarray(b) + 180) % 360 - 180)


@pytest.mark.parametrize("name", ["x.pdb", "x.cif.gz"])
def test_the_angles_of_written_backbones_are_those_drawn(ready, name, tmp_path):
    drawn = ready.sample_backbones(SEQUENCE, size=60, output=tmp_path / name)
    back = franchise.angles(tmp_path / name, all_models=True)
    assert back["residue"].tolist() == drawn["residue"].values.tolist() * 60
    assert back[ANGLES].isna().sum().tolist() == [60, 60, 60]
    assert max(np.nanmax(apart(back[a], drawn[a].values.ravel())) for a in ANGLES) < 0.5
    assert (drawn["omega"] == 0).any()
    model = gemmi.read_structure(str(tmp_path / name))[59]
    assert [atom.name for atom in model[0][1]] == ["N", "CA", "C", "O", "CB"]
    assert model.count_atom_sites() == 5 * len(SEQUENCE) - 2


def test_ideal_atoms_lie_where_a_real_structure_has_them(cro):
    residues = [r for r in gemmi.read_structure(str(cro))[0][0] if r.find_atom("CB", "*")][1:-1]
    real = np.array([[r[name][0].pos.tolist() for name in geometry.ATOMS] for r in residues])
    psi = franchise.angles(cro).set_index(["resnum", "icode"])["psi"]
    psi = np.radians([psi[r.seqid.num, r.seqid.icode.strip()] for r in residues])
    errors = np.linalg.norm(geometry.complete(real[:, :3], psi) - real, axis=2)
    assert np.median(errors[:, 3:], 0).max() < 0.15


def test_prolines_are_cis_at_their_own_rate(ready):
    drawn = ready.sample_backbones("AVKPA", size=8000)
    cis = drawn["omega"].values == 0
    assert cis.any(0).tolist() == [False, False, False, True, False]
    assert 0.02 < cis[:, 3].mean() < 0.12
    phi = drawn["phi"].values[:, 3]
    assert np.median(phi[cis[:, 3]]) < np.median(phi[~cis[:, 3]]) - 5


def test_linked_chains_hold_helices_and_unlinked_ones_do_not():
    def helices(name):
        drawn = franchise.load(name).sample_sequence("SAEELLKKAQELAK", size=500, seed=0)
        return (apart(drawn[:, 2:-2], [-63, -43]) < 30).all((1, 2)).mean()

    assert helices("pdb30-linked") > 0.15 > 0.05 > helices("pdb30")


def test_chains_that_clash_are_left_out(ready):
    def nearest(**options):
        atoms = ready.sample_backbones(SEQUENCE * 3, size=40, **options)["coordinates"].values
        distances = np.linalg.norm(atoms[:, :, None, :, None] - atoms[:, None, :, None], axis=-1)
        far = np.abs(np.subtract.outer(*[np.arange(atoms.shape[1])] * 2)) >= 3
        assert len(atoms) == 40
        return np.nanmin(distances[:, far], (0, 1))

    assert nearest().min() < 2
    closest = nearest(no_clashes=True)
    assert closest.min() >= 2.5
    assert closest[[1, 2, 4]].min() >= 3


def test_held_residues_keep_the_structures_angles(ready, cro):
    drawn, real = (
        ready.sample_backbones(structure=cro, hold="5-20, 56b", size=5),
        franchise.angles(cro),
    )
    held = (real["resnum"].between(5, 20) | (real["icode"] == "B")).to_numpy()
    for angle in ANGLES:
        assert apart(drawn[angle][:, held], real[angle][held]).max() < 1e-3
    assert (drawn["psi"].std("model")[~held] > 0.1).all()


def test_a_loop_is_rebuilt_between_fixed_ends(ready, cro, tmp_path):
    options = {"structure": cro, "loop": "21-28", "size": 4, "no_clashes": True}
    drawn = ready.sample_backbones(output=tmp_path / "loops.pdb", **options)
    back, real = franchise.angles(tmp_path / "loops.pdb", all_models=True), franchise.angles(cro)
    inside, ends = back["resnum"].between(21, 28), back["resnum"].isin([20, 29])
    assert back["psi"].isna().sum() == 4
    for angle in ANGLES:
        assert apart(back[angle], drawn[angle].values.ravel())[inside | ends].max() < 0.5
        assert np.nanmax(apart(back[angle], np.tile(real[angle], 4))[~inside]) < 0.5
    assert drawn["coordinates"].sel(atom="CA").std("model").max() > 0.2
    assert (franchise.load("pdb30").predict(back[inside])["mark"] == "favored").mean() > 0.85


def test_a_loop_that_the_structure_lacks_is_built_from_the_sequence(cli, tmp_path):
    ready = franchise.load("pdb30")
    ready.sample_backbones(SEQUENCE, output="whole.pdb")
    lines = Path("whole.pdb").read_text().splitlines(keepends=True)
    Path("gap.pdb").write_text("".join(x for x in lines if x[22:26].strip() not in [*"45678"]))
    command = "sample", "pdb30", "--structure=gap.pdb", "-o", "out.pdb"
    assert cli(*command, "--hold=1-3").refused("gap after residue 3")
    assert cli(*command, "--loop=4-8", "--sequence", "AAA" + SEQUENCE).refused("8 residues")
    assert cli(*command, "--loop=4-8", "--sequence", SEQUENCE).status == 0
    assert franchise.angles("out.pdb")["psi"].notna().sum() == len(SEQUENCE) - 1


def test_a_fasta_file_gives_each_sequence_its_rows_or_its_chain(cli):
    Path("two.fa").write_bytes(b"\xef\xbb\xbf>one x\r\ngspe\r\nDL*\r\n\r\n>50%'s\r\nAKK\r\n")
    for name in ("x.csv", "x.pdb", "x.cif"):
        assert cli("sample", "pdb30", "--sequence=two.fa", "--size=2", "-o", name).status == 0
    table = pd.read_csv("x.csv")
    assert table.groupby("structure").size().to_dict() == {"one": 12, "50%'s": 6}
    for name in ("x.pdb", "x.cif"):
        back = franchise.angles(name, all_models=True)
        assert back["chain"].tolist() == table["chain"].tolist()
        assert np.nanmax(apart(back["psi"], table["psi"])) < 0.5
    assert cli("score", "pdb30-linked", "x.csv").status == 0


@pytest.mark.slow
def test_bad_requests_are_refused_by_name(cli, cro):
    Path("bad.fa").write_text(">a\nAAG\n>b\nAA\nGBA\n")
    Path("twice.fa").write_text(">a\nAAG\n>a\nAA\n")
    for arguments, words in [
        (["--sequence=AAXG"], ["'X'", "position 3"]),
        (["bad.fa"], ["bad.fa", "'b'", "'B'", "position 4"]),
        (["twice.fa"], ["line 3", "second sequence"]),
        (["--sequence=none.fa"], ["none.fa", "cannot be read"]),
        ([], ["give a sequence"]),
        (["--sequence=AAG", "--size=0"], ["size"]),
        (["--sequence=AAG", "--size=100000000"], ["50,000,000"]),
        (["--sequence=AAG", "--hold=1"], ["--structure"]),
        (["--structure", cro], ["--hold or --loop"]),
        (["--structure", cro, "--hold=1-9"], ["no residue 1 among 3 to"]),
        (["--structure", cro, "--hold=9-5"], ["ends before"]),
        (["--structure", cro, "--hold=5", "--chain=Z"], ["--chain", "A"]),
        (["--structure", cro, "--loop=3-9"], ["each side"]),
        (["--structure", cro, "--loop=5-9,12"], ["one stretch"]),
    ]:
        assert cli("sample", "pdb30", *arguments, "-o", "x.pdb").refused(*words), arguments
    assert not Path("x.pdb").exists()


def test_basins_chances_are_the_shares_of_draws():
    ready = franchise.load("pdb30")
    table, drawn = ready.basins("GPVN"), ready.sample_sequence("GPVN", size=20_000, seed=0)
    shares = np.eye(len(BASINS))[locate(drawn.reshape(-1, 2))[0]].reshape(20_000, -1).mean(0)
    assert table["chance"].to_numpy() == pytest.approx(shares, abs=0.012)
    assert ((table["low"] < table["chance"]) & (table["chance"] < table["high"])).all()
    assert (table["high"] - table["low"]).max() < 0.15


def test_a_scan_gives_the_change_in_the_whole_chains_log_density(ready, cro):
    table, real = ready.scan(cro), franchise.angles(cro)
    assert len(table) == 19 * len(real)
    whole = len(real.dropna(subset=["phi", "psi"]))
    for row, new in [(0, "PRO"), (12, "PRO"), (21, "VAL"), (len(real) - 1, "GLY")]:
        mutant = real.copy()
        for column, at in (("residue", row), ("left", row + 1), ("right", row - 1)):
            mutant.loc[mutant.index == at, column] = new
        logs = [ready.score(rows) * whole for rows in (real, mutant)]
        [found] = table[19 * row : 19 * row + 19].query("substitute == @new")["change"]
        assert found == pytest.approx(logs[0] - logs[1], abs=1e-3)


def test_a_job_file_samples_scans_and_finds_basins(cli, cro):
    Path("one.fa").write_text(">one\nGSPEDL\n")
    steps = {
        "x.cif": 'command = "sample"\ninput = "one.fa"\noptions = {size = 3}',
        "held.csv": f'command = "sample"\noptions = {{structure = "{cro}", hold = "5-9"}}',
        "basins.png": 'command = "basins"\noptions = {sequence = "GSPEDL"}',
        "scan.png": f'command = "scan"\ninput = "{cro}"',
    }
    text = (f'[[steps]]\nresult = "pdb30"\noutput = "{o}"\n{keys}\n' for o, keys in steps.items())
    Path("job.toml").write_text("".join(text))
    assert cli("run", "job.toml").status == 0
    assert len(franchise.angles("x.cif", all_models=True)) == 18
    assert pd.read_csv("held.csv")["psi"][2] == franchise.angles(cro)["psi"][2]
    assert all(Path(name).read_bytes().startswith(b"\x89PNG") for name in list(steps)[2:])
