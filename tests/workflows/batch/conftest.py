import pandas as pd
import pytest

from tests.schedulers import SCHEDULER, queue
from tests.trials import EXAMPLES, wait_until

FIT = """\
job = "ramachandran"
input = "train.csv"
output = "fits/rama-{seed}.nc"
test = "test.csv"

[options]
tune = 2
draws = 4
capacity = 16

[grid]
seed = [1, 2]
"""


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Write a job file beside some data, in a folder that a careless shell would run."""
    (folder := tmp_path / 'it\'s $(touch harm) "%j"').mkdir()
    table = pd.read_csv(EXAMPLES / "angles.csv.gz").dropna()
    table[:2000].to_csv(folder / "train.csv", index=False)
    table[2000:2300].to_csv(folder / "test.csv", index=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def write(*changes, more="", name="job.toml"):
        text = FIT
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        (folder / name).write_text(text + more)
        return folder / name

    yield write
    assert not list(tmp_path.rglob("harm"))


@pytest.fixture
def profile(tmp_path):
    """Write a profile for the real scheduler. No job and no key may outlast the test."""

    def write(workers=2, more=""):
        (path := tmp_path / f"{SCHEDULER}.toml").write_text(
            f'scheduler = "{SCHEDULER}"\nworkers = {workers}\n{more}\n'
            + 'interface = "lo"\n' * ("interface" not in more)
            + f'shared_folder = "{tmp_path}/it\'s $(touch harm) %j"\n'
        )
        return path

    yield write
    wait_until(lambda: not queue(), 60)
    assert not list(tmp_path.rglob("key.pem"))
