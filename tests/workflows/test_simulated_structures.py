"""Files as simulations and old programs write them give the clean file's angles."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import franchise
from franchise._formats.structures import trajectories

ANGLES = ["phi", "psi", "omega"]
BOX = "CRYST1   60.000   60.000   60.000  60.00  60.00  90.00 P 1           1"


@pytest.fixture(scope="module")
def atoms(examples):
    """Residues 3 to 22, in one conformer."""
    lines = gzip.decompress((examples / "1ORC.pdb.gz").read_bytes()).decode().splitlines()
    lines = [x for x in lines if x.startswith("ATOM") and int(x[22:26]) < 23 and x[16] in " A"]
    return [put(line, 16, " ") for line in lines]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(lines, encoding="utf-8", **options):
        Path("in.pdb").write_text("\n".join(lines), encoding)
        return franchise.angles("in.pdb", workers=1, **options)

    return read


def put(line, column, text):
    return line[:column] + text + line[column + len(text) :]


def number(line):
    return int(line[22:26])


def moved(line, shift):
    position = np.array([line[30:38], line[38:46], line[46:54]], float) + shift
    return put(line, 30, "".join(f"{x:8.3f}" for x in position))


def assert_same(found, clean):
    assert list(found["residue"]) == list(clean["residue"])
    np.testing.assert_allclose(found[ANGLES], clean[ANGLES], atol=0.2)


CHANGES = {
    "ends": lambda x: put(x, 17, "NC"[number(x) > 3] + x[17:20]) if number(x) in (3, 22) else x,
    "states": lambda x: x.replace("LYS A", "LYSHA").replace("ASP A", "ASPPA"),
    "two-letter chain": lambda x: put(x, 20, "HA"),
    "one number": lambda x: put(x, 22, "   7"),
    "hybrid-36": lambda x: put(x, 22, f"A0{number(x):02}"),
    "line numbers": lambda x: put(x, 72, f"1ORC{x[7:11]}"),
    "no B column": lambda x: x[:54],
    "left-aligned": lambda x: put(x, 12, x[13:16] + " "),
    "wrapped": lambda x: moved(x, np.array([30, 30, 42.426]) * (int(x[6:11]) % 3 == 0)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_another_spelling_gives_the_same_angles(read, atoms, change):
    assert_same(read([BOX, *map(CHANGES[change], atoms)]), read(atoms))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-16"])
def test_odd_bytes_in_remarks_do_no_harm(read, atoms, encoding):
    assert_same(read(["REMARK   1 1.5 Å, Müller \0", *atoms], encoding), read(atoms))


@pytest.mark.parametrize("between", [[], ["TER"]])
def test_copies_with_one_letter_and_numbering_are_both_read(read, atoms, between):
    both = read([*atoms, *between, *(moved(line, 50) for line in atoms)])
    assert_same(both, pd.concat([read(atoms)] * 2))


def test_segments_name_chains_that_have_no_letter(read, atoms):
    lines = [put(put(x, 21, " "), 72, name) for name in ("PROA", "PROB") for x in atoms]
    assert read(lines)["chain"].value_counts().to_dict() == {"PROA": 20, "PROB": 20}


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        ([" CH3 ACE", " C   ACE", " N   NME"], [4, 4, 6]),
        ([" CA  ACE", " C   ACE", " N   NH2"], [5, 5, 5]),
        ([" CAY ILE", " CY  ILE", " NT  ILE"], [5, 5, 5]),
    ],
)
def test_caps_give_the_angles_at_a_chains_ends(read, atoms, names, numbers):
    by_name = {(number(x), x[12:16].strip()): x for x in atoms}
    held = [by_name[key] for key in ((4, "CA"), (4, "C"), (6, "N"))]
    caps = [put(put(x, 12, a), 22, f"{n:4}") for x, a, n in zip(held, names, numbers, strict=True)]
    found = read([*caps[:2], *(x for x in atoms if number(x) == 5), caps[2]])
    assert_same(found, read(atoms).query("resnum == 5"))
    assert found[["left", "right"]].eq("").all(axis=None)


@pytest.mark.parametrize("between", [["END"], ["ENDMDL", "MODEL        1"]])
def test_frames_are_models_and_reading_only_the_first_is_said(read, atoms, between):
    lines = [*atoms, *between] * 5
    with pytest.warns(franchise.InputWarning, match="in.pdb: has several models"):
        assert len(read(lines)) == 20
    assert read(lines, stride=2)["model"].value_counts().to_dict() == {1: 20, 3: 20, 5: 20}


def test_a_b_column_that_looks_like_plddt_is_warned_of(read, atoms):
    lines = [put(x, 60, f"{98 - 0.13 * number(x) ** 2:6.2f}") for x in atoms]
    with pytest.warns(franchise.InputWarning, match="in.pdb: .* pLDDT"):
        read(lines, max_b_factor=40)


def test_a_broken_coordinate_is_shown(read, atoms):
    for line in (put(atoms[1], 30, "********"), atoms[1][:50]):
        with pytest.raises(franchise.InputError, match=r"in\.pdb: .*three coordinates in 'ATOM"):
            read([atoms[0], line])


@pytest.fixture
def run(read, atoms):
    """Seven frames that differ, and their angles."""
    mdtraj = pytest.importorskip("mdtraj")
    rng = np.random.default_rng(0)
    frames = [[moved(x, rng.normal(0, 0.05, 3)) for x in atoms] for _ in range(7)]
    lines = [line for frame in frames for line in ["MODEL", *frame, "ENDMDL"]]
    clean = read([BOX, *lines], all_models=True)
    Path("top.pdb").write_text("\n".join([BOX, *atoms]))
    first = mdtraj.load("top.pdb")
    first.save("top.gro")
    whole = mdtraj.join([first] * 7)
    xyz = [[[x[i : i + 8] for i in (30, 38, 46)] for x in frame] for frame in frames]
    whole.xyz = np.array(xyz, float) / 10
    whole.xyz[:, ::3] += whole.unitcell_vectors[0, 2]
    return whole, clean


@pytest.mark.parametrize(("kind", "topology"), [("xtc", "gro"), ("dcd", "pdb"), ("trr", "pdb")])
def test_a_wrapped_trajectory_is_read_in_pieces(run, kind, topology, monkeypatch, capfd):
    monkeypatch.setattr(trajectories, "PIECE", 130)
    whole, clean = run
    whole.save(f"run.{kind}")
    for stride in (1, 2, 3, 10):
        found = franchise.angles(f"run.{kind}", topology=f"top.{topology}", stride=stride)
        expected = clean[(clean["model"] - 1) % stride == 0]
        assert list(found["model"]) == list(expected["model"])
        difference = (found[ANGLES].to_numpy() - expected[ANGLES].to_numpy() + 180) % 360 - 180
        assert np.isnan(difference).sum() == expected[ANGLES].isna().sum(axis=None).sum()
        assert np.nanmax(np.abs(difference)) < (2 if kind == "xtc" else 0.05)  # it keeps 0.01 Å
    assert not capfd.readouterr().out


def test_a_trr_frame_without_positions_is_passed_over(run):
    run[0][0].save("one.trr")
    frame = Path("one.trr").read_bytes()
    velocities = frame[:52] + bytes(4) + frame[52:56] + frame[60:]
    Path("run.trr").write_bytes(frame + velocities + frame)
    assert set(franchise.angles("run.trr", topology="top.pdb")["model"]) == {1, 3}


def test_what_a_trajectory_lacks_is_named(cli, run, atoms):
    run[0].save("run.xtc")
    Path("short.pdb").write_text("\n".join(atoms[:30]))
    Path("cut.xtc").write_bytes(Path("run.xtc").read_bytes()[:-200])
    Path("text.dcd").write_text("not a trajectory")
    out, top = ("-o", "out.csv"), ("--topology", "top.pdb")
    assert cli("angles", "run.xtc", *out).refused("run.xtc", "--topology")
    assert cli("predict", "pdb30", "run.xtc", *out).refused("run.xtc", "--topology")
    assert cli("angles", "run.xtc", "--topology", "short.pdb", *out).refused("short.pdb has 30")
    assert cli("angles", "run.xtc", *top, "--max-b-factor", 9, *out).refused("--max-b-factor")
    assert cli("angles", "cut.xtc", *top, *out).refused("cut.xtc", "cut short")
    assert cli("angles", "text.dcd", *top, *out).refused("text.dcd", "not a DCD")


@pytest.mark.slow
def test_every_command_that_reads_structures_reads_trajectories(cli, run, client):
    run[0].save("run.dcd")
    given = "run.dcd", "--topology", "top.pdb", "--stride", 2
    short = "--chains", 1, "--tune", 2, "--draws", 2
    assert cli("fit", "ramachandran", *given, *short, "-o", "fit.nc").status == 0
    assert franchise.load("fit.nc").tree["constant_data"]["count"].sum() == 4 * 18
    assert cli("predict", "fit.nc", *given, "-o", "out.csv") == (0, "", "")
    mean = pd.read_csv("out.csv")["log_density"].mean()
    assert float(cli("score", "fit.nc", *given).out) == pytest.approx(mean, abs=1e-5)
    assert cli("validate", *given, "-o", "frames.csv").status == 0
    assert list(pd.read_csv("frames.csv")["model"]) == [1, 3, 5, 7]
    here = franchise.angles("run.dcd", topology="top.pdb")
    assert here.equals(franchise.angles("run.dcd", topology="top.pdb", client=client))
