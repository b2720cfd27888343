"""No command destroys a file."""

import json
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import franchise
from tests.frozen.make import COMMANDS
from tests.frozen.test_frozen import HERE, VERSIONS, thaw
from tests.trials import FRANCHISE

QUICK = "--chains=1", "--tune=2", "--draws=2"
MIXTURE = "fit", *COMMANDS["mixture"].split(), *QUICK


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def inputs(cli):
    shutil.copytree(HERE / "input", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("case", "command"),
    [
        ("ramachandran", "export finished.nc --format grid -o finished.nc"),
        ("ramachandran", "export finished.nc --format grid -o other.nc"),
        ("ramachandran", "export finished.nc --format ndrd -o angles.csv"),
        ("ramachandran", "predict finished.nc copy.csv -o angles.csv"),
        ("ramachandran", "predict pdb30 angles.csv -o angles.csv"),
        ("ramachandran", "plot finished.nc -o link.png"),
        ("topics", "export finished.nc --format pyldavis -o finished.nc"),
        ("topics", "export finished.nc --format pyldavis -o finished.nc.checkpoint/fit.json"),
        ("topics", "export finished.nc --format csv -o table.csv"),
        ("topics", "export finished.nc --format csv -o folder"),
        ("topics", "report finished.nc -o link.html"),
        ("grammar", "export finished.nc --format pcfg -o finished.nc"),
        ("grammar", "predict finished.nc trees.txt -o finished.nc"),
        ("grammar", "predict finished.nc trees.txt -o trees.txt"),
        ("images", "export finished.nc --format labels -o pictures"),
        ("images", "predict finished.nc pictures -o pictures"),
        ("haplotypes", "export finished.nc --format vcf -o genotypes.vcf"),
        ("haplotypes", "export finished.nc --format csv -o populations.tsv"),
        ("haplotypes", "predict finished.nc genotypes.vcf -o genotypes.vcf"),
    ],
)
def test_no_output_replaces_a_result_or_an_input(cli, version, case, command):
    thaw(version, case)
    shutil.copy("finished.nc", "other.nc")
    Path("copy.csv").write_text(Path("angles.csv").read_text() + "\n")
    Path("folder").mkdir()
    shutil.copy("table.csv", "folder/documents.csv")
    for link in ("link.png", "link.html"):
        Path(link).symlink_to("finished.nc")
    before = everything()
    assert cli(*command.split()).refused("will not be replaced")
    assert everything() == before


@pytest.mark.usefixtures("inputs")
def test_an_input_that_was_edited_since_the_fit_is_kept_too(cli):
    cli(*MIXTURE, "-o", "a.nc")
    cli("fit", *COMMANDS["images"].split(), *QUICK, "-o", "b.nc")
    Path("table.csv").write_text("x,y\n1,2\n")
    Image.new("RGB", (8, 8)).save("pictures/coffee.png")
    Path("pictures/rocket.png").unlink()
    before = everything()
    assert cli("export", "a.nc", "--format=csv", "-o", "table.csv").refused("an input")
    assert cli("export", "b.nc", "--format=labels", "-o", "pictures").refused("this picture")
    assert everything() == before


@pytest.mark.slow
@pytest.mark.usefixtures("inputs")
def test_outputs_replace_their_own_earlier_selves_even_beside_the_input(cli, examples):
    cli("fit", *COMMANDS["images"].split(), *QUICK, "-o", "pictures/a.nc")
    Path("structures").mkdir()
    shutil.copy(examples / "1ORC.pdb.gz", "structures")
    for _ in range(2):
        assert cli("export", "pictures/a.nc", "--format=labels", "-o", "labels").status == 0
        assert cli("report", "pictures/a.nc", "-o", "pictures/a.html").status == 0
        assert cli("angles", "structures", "-o", "structures/angles.csv").status == 0


@pytest.mark.usefixtures("inputs")
def test_a_fit_does_not_replace_its_input(cli):
    Path("table.csv").rename("table.nc")
    assert cli("fit", "mixture", "table.nc", "-o", "table.nc", "--overwrite").refused("an input")


@pytest.mark.parametrize(
    "label", [None, '{"format_version": 1, "jo', "[1]", '{"format_version": 1}', '{"job": 3}']
)
def test_snapshots_outlast_a_fit_json_that_cannot_be_read(cli, label):
    command, _ = thaw("1", "mixture")
    (path := Path("interrupted.nc.checkpoint/fit.json")).unlink()
    if label:
        path.write_text(label)
    before = everything()
    assert cli(*command, "-o", "interrupted.nc").refused("fit.json", "--overwrite")
    assert everything() == before
    ran = cli(*command, *QUICK, "-o", "interrupted.nc", "--overwrite")
    assert (ran.status, "unreadable/1" in ran.err) == (0, True)
    assert set(before.values()) <= set(everything().values())


@pytest.mark.usefixtures("inputs")
def test_a_zarr_result_extends_unless_it_holds_the_users_files(cli):
    cli(*MIXTURE, "-o", "a.zarr")
    assert cli(*MIXTURE, "--draws=3", "-o", "a.zarr").status == 0
    Path("a.zarr/summary/notes.txt").write_text("mine")
    assert cli(*MIXTURE, "--draws=4", "-o", "a.zarr").refused("notes.txt")
    assert cli(*MIXTURE, "--overwrite", "-o", "a.zarr").refused("notes.txt")
    assert cli("export", "a.zarr", "--format=csv", "-o", "a.zarr").refused("is a result")
    assert Path("a.zarr/summary/notes.txt").read_text() == "mine"


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    "output", ["out", "out/a.nc.checkpoint/tables", "link", "job.toml.state/x"]
)
def test_a_job_file_whose_outputs_nest_is_refused(cli, output):
    Path("link").symlink_to("out")
    Path("job.toml").write_text(
        'job = "mixture"\ninput = "table.csv"\noutput = "out/a.nc"\n'
        f'[[steps]]\ncommand = "export"\nformat = "csv"\noutput = "{output}"'
    )
    assert cli("run", "job.toml", "--dry-run").refused("lies within")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "fit ramachandran angles.csv --capacity=3 --tune=1 --draws=1 --chains=1 --quiet -o new.nc",
        pytest.param("export finished.nc --format grid -o grid.nc", marks=pytest.mark.slow),
        pytest.param("predict finished.nc many.csv -o many.xlsx", marks=pytest.mark.slow),
        pytest.param("predict finished.nc angles.csv -o few.xlsx", marks=pytest.mark.slow),
    ],
)
def test_a_full_disk_is_one_message(cli, command):
    thaw("1", "ramachandran")
    pd.concat([pd.read_csv("angles.csv").dropna()] * 50).to_csv("many.csv", index=False)
    size = 3_000 if "few" in command else 50_000
    ran = subprocess.run(
        [*FRANCHISE, *command.split()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        capture_output=True,
        text=True,
    )
    [message] = [line for line in ran.stderr.splitlines() if not line.startswith("Warning")]
    assert ran.returncode == 2
    assert message.startswith(f"Error: {command.split()[-1]}: cannot be written")
    assert not Path(command.split()[-1]).exists()


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize("in_memory", [False, True])
def test_images_are_the_same_input_on_a_machine_that_rounds_otherwise(
    monkeypatch, capsys, in_memory
):
    from skimage import color, segmentation

    data = (
        [np.asarray(Image.open(p)) for p in Path("pictures").iterdir()] if in_memory else "pictures"
    )
    options = {"output": "a.nc", "chains": 1, "tune": 2, "superpixels": 20}
    franchise.images.fit(data, draws=2, **options)
    lab, slic = color.rgb2lab, segmentation.slic
    monkeypatch.setattr(color, "rgb2lab", lambda pixels: lab(pixels) + 1e-4)
    monkeypatch.setattr(segmentation, "slic", lambda *a, **k: slic(*a, **k).clip(1))
    franchise.images.fit(data, draws=3, **options)
    assert "from a checkpoint at sweep 4" in capsys.readouterr().err


def test_an_images_checkpoint_of_format_1_goes_by_its_files(cli):
    command, _ = thaw("1", "images")
    label = Path("interrupted.nc.checkpoint/fit.json")
    label.write_text(json.dumps(json.loads(label.read_text()) | {"data_checksum": "elsewhere"}))
    assert "from a checkpoint" in cli(*command, "-o", "interrupted.nc").err


@pytest.mark.usefixtures("inputs")
def test_a_renamed_image_and_a_dropped_flag_are_another_fit(cli):
    command = "fit", *COMMANDS["images"].split(), *QUICK, "-o", "a.nc"
    cli(*command, "--capacity=5")
    assert cli(*command).refused("capacity = 5")
    Path("pictures/rocket.png").rename("pictures/ship.png")
    assert cli(*command, "--capacity=5").refused("other input")
