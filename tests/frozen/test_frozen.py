"""What a release offered and stored still works."""

import json
import shutil
from pathlib import Path

import pytest

import franchise
from franchise._core.jobs import JOBS, find_job
from franchise.pipeline import packing
from franchise.pipeline.stores import FORMAT_VERSION
from tests.frozen.interface import interface
from tests.frozen.make import COMMANDS, FINISHED_DRAWS, HERE

VERSIONS = [str(version) for version in range(1, FORMAT_VERSION + 1)]

pytestmark = pytest.mark.filterwarnings("ignore::franchise.InputWarning")
every_fit = pytest.mark.parametrize(
    ("version", "case"),
    [
        # The newest format's states need no migration, and the resuming tests cover them too.
        pytest.param(v, case.name, marks=[pytest.mark.slow] * (v == VERSIONS[-1]))
        for v in VERSIONS
        for case in (HERE / v).glob("fits/*")
    ],
)


def thaw(version, case):
    """Copy a stored fit and its input here. Give the command that made it, and its score."""
    for folder in (HERE / "input", HERE / version / "fits" / case):
        shutil.copytree(folder, ".", dirs_exist_ok=True)
    facts = json.loads(Path("facts.json").read_text())
    return facts["command"].split(), facts["score"]


def traces(path):
    return franchise.load(path).tree["posterior"].to_dataset()


def test_no_public_name_argument_or_flag_has_gone_or_is_unrecorded():
    recorded, now = set((HERE / "interface.txt").read_text().splitlines()), set(interface())
    assert not recorded - now
    assert not now - recorded, "run `python -m tests.frozen.make`"


@pytest.mark.parametrize("version", VERSIONS)
def test_every_format_has_a_fit_of_every_job(version):
    assert {case.name.split("-")[0] for case in (HERE / version).glob("fits/*")} == set(JOBS)


@every_fit
def test_a_stored_result_scores_as_it_did_and_extends(version, case, cli):
    command, score = thaw(version, case)
    fit, before = franchise.load("finished.nc"), traces("finished.nc")
    # The features' score is an estimate by sampling, whose path rounding can change.
    assert fit.score(command[2]) == pytest.approx(score, rel=0.02 if case == "features" else 1e-4)
    assert len(fit.predict(command[2]))
    assert "2 chains" in str(fit)
    assert "Fitting" not in cli(*command, f"--draws={FINISHED_DRAWS}", "-o", "finished.nc").err
    ran = cli(*command, f"--draws={FINISHED_DRAWS + 7}", "-o", "finished.nc")
    tune = fit.tree["sample_stats"].attrs.get("longest_tune", fit.settings["tune"])
    assert f"from a checkpoint at sweep {tune + FINISHED_DRAWS:,}" in ran.err
    assert "damaged" not in ran.err
    after = traces("finished.nc")
    assert after.sizes["draw"] == FINISHED_DRAWS + 7
    assert after[list(before)].isel(draw=slice(FINISHED_DRAWS)).equals(before)


@pytest.mark.slow_except("1-topics")
@every_fit
def test_an_interrupted_fit_resumes_though_the_defaults_have_changed(
    version, case, cli, monkeypatch
):
    command, _ = thaw(version, case)
    then = json.loads(
        json.loads(Path("interrupted.nc.checkpoint/fit.json").read_text())["settings"]
    )
    problem = find_job(command[1]).code().problem

    def read_with_other_defaults(self, *arguments, read=problem.__init__):
        read(self, *arguments)
        self.defaults |= {"tune": 7, "draws": 3}

    monkeypatch.setattr(problem, "__init__", read_with_other_defaults)
    ran = cli(*command, "-o", "interrupted.nc")
    assert ran.status == 0, ran.err
    assert "from a checkpoint at sweep" in ran.err
    assert "damaged" not in ran.err
    assert then.items() <= franchise.load("interrupted.nc").settings.items()


@pytest.mark.slow_except("mixture", "topics")
# The other two's checksums in format 1 depend on the machine and on zlib.
@pytest.mark.parametrize(
    "case", sorted({x.name for x in HERE.glob("1/fits/*")} - {"images", "haplotypes"})
)
def test_format_1_knows_its_input_when_it_is_saved_another_way(case, cli):
    command, _ = thaw("1", case)
    data = Path(command[2])
    data.write_bytes(data.read_bytes().replace(b"\n", b"\r\n"))
    ran = cli(*command, f"--draws={FINISHED_DRAWS}", "-o", "finished.nc")
    assert (ran.status, "Fitting" in ran.err) == (0, False)
    data.write_bytes(b"".join(data.read_bytes().splitlines(True)[:-2]))
    assert cli(*command, f"--draws={FINISHED_DRAWS}", "-o", "finished.nc").refused("other input")


@pytest.mark.slow_except("1-mixture", "5-topics")
@pytest.mark.parametrize("case", COMMANDS)
@pytest.mark.parametrize("tune", [0, 1, 5])
def test_no_checkpoint_names_a_class(case, tune, cli):
    shutil.copytree(HERE / "input", ".", dirs_exist_ok=True)
    flags = "--chains=1", "--shards=2", f"--tune={tune}", "--draws=1", "-o", "a.nc"
    assert cli("fit", *COMMANDS[case].split(), *flags).status == 0
    seen = []
    for file in Path("a.nc.checkpoint").glob("**/*-*/*/[!t]*"):
        if file.is_dir():
            continue
        packing.unpack(file.read_bytes(), "", lambda stored: seen.append(stored) or stored)
    assert seen
    assert not {tag for tag, version, _ in seen if not version}


@pytest.mark.parametrize("job", JOBS)
def test_a_result_of_one_chain_from_format_1_is_used_as_it_was(job):
    then = json.loads((HERE / "1" / "scores.json").read_text())[job]
    fit = franchise.load(HERE / "1" / f"{job}.nc")
    assert fit.score(HERE / "1" / then["input"]) == pytest.approx(then["score"], rel=0.01)
    assert "1 chain" in str(fit)
    assert "posterior" in fit._repr_html_()


def test_a_checkpoint_made_from_python_extends_and_a_stored_job_file_runs(tmp_path, capsys):
    folder = shutil.copytree(HERE / "1", tmp_path / "copy", ignore=shutil.ignore_patterns("fits"))
    options = {"columns": "x,y", "group": "label", "capacity": 4, "chains": 1, "tune": 6}
    franchise.mixture.fit(folder / "table.csv", output=folder / "mixture.nc", draws=5, **options)
    assert "from a checkpoint at sweep 8" in capsys.readouterr().err
    assert franchise.run(folder / "job.toml").state == "done"
