"""What a release offered and stored still works."""

import json
import shutil

import pytest

import franchise
from franchise._core.jobs import JOBS
from franchise.pipeline.results import FORMAT_VERSION
from tests.frozen.make import FITS, HERE, TINY, interface

VERSIONS = [str(version) for version in range(1, FORMAT_VERSION + 1)]


def test_no_public_name_argument_or_flag_has_gone_or_is_unrecorded():
    recorded, now = set((HERE / "interface.txt").read_text().splitlines()), set(interface())
    assert not recorded - now
    assert not now - recorded, "run `python -m tests.frozen.make`"


@pytest.mark.filterwarnings("ignore::franchise.InputWarning")
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("job", JOBS)
def test_a_stored_result_is_used_as_it_was(version, job):
    then = json.loads((HERE / version / "scores.json").read_text())[job]
    fit = franchise.load(HERE / version / f"{job}.nc")
    data = HERE / version / then["input"]
    assert fit.score(data) == pytest.approx(then["score"], rel=0.01)
    assert len(fit.predict(data))
    assert "1 chain" in str(fit)
    assert "posterior" in fit._repr_html_()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_checkpoint_extends_and_a_stored_job_file_runs(version, tmp_path, capsys):
    folder, (data, options) = shutil.copytree(HERE / version, tmp_path / "copy"), FITS["mixture"]
    before = franchise.load(folder / "mixture.nc").tree["posterior"].to_dataset()
    options = options | TINY | {"draws": 5, "quiet": False}
    after = franchise.mixture.fit(folder / data, output=folder / "mixture.nc", **options)
    assert "from a checkpoint at sweep 8" in capsys.readouterr().err
    assert after.tree["posterior"].to_dataset().isel(draw=slice(2)).equals(before)
    assert franchise.run(folder / "job.toml").state == "done"
