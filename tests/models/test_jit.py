import os
import subprocess
import sys

import pytest

KERNEL = """
from franchise.models.jit import kernel
from toy.other.middle import step

@kernel
def run(x):
    return step(x)
"""
HELPER = """
from franchise.models.jit import inline

@inline
def step(x):
    return x + {}
"""


@pytest.fixture
def run(tmp_path):
    """Call a kernel whose helper is in another folder, in a new process. Give what it returns."""
    (tmp_path / "toy" / "other").mkdir(parents=True)
    (tmp_path / "toy" / "kernel.py").write_text(KERNEL)
    (tmp_path / "toy" / "other" / "middle.py").write_text("from toy.other.helper import step")

    def run(added, before="", **variables):
        (tmp_path / "toy" / "other" / "helper.py").write_text(HELPER.format(added))
        code = f"{before}from toy.kernel import run; print(run(0), len(run.stats.cache_hits))"
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=env).split()

    return run


@pytest.mark.slow
def test_the_cache_follows_helpers_and_processors(run, tmp_path):
    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]
    run(2, NUMBA_CPU_NAME="generic")
    assert len(list((tmp_path / "cache").rglob("kernel.run*.nbi"))) == 3


@pytest.mark.slow
def test_a_full_or_damaged_cache_only_costs_time(run, tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "
    assert run(1, full) == [b"1", b"0"]
    [index] = (tmp_path / "cache").rglob("*.nbi")
    index.write_bytes(b"")
    assert [run(1), run(1)] == [[b"1", b"0"], [b"1", b"1"]]
