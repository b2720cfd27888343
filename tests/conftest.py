import gc
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from numba.core.registry import CPUDispatcher

from franchise._cli import main
from franchise._core.lazy import collect_seldom

ROOT = Path(__file__).parents[1]
collect_seldom()  # which spares numba's compiler much time


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("FRANCHISE_SHARED", ROOT.parent / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def client():
    """Two worker processes on loopback."""
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Whether it ended as bad input does: status 2, and one message with these words."""
        errors = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        assert (self.status, len(errors), self.out) == (2, 1, ""), self.err
        assert "Traceback" not in self.err
        return all(str(word) in errors[0] for word in words)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Ran(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session", autouse=True)
def each_cached_kernel_has_one_signature():
    yield
    kernels = [thing for thing in gc.get_objects() if type(thing) is CPUDispatcher]
    assert not {
        kernel.__name__: kernel.signatures
        for kernel in kernels
        if kernel.__module__.startswith("franchise")
        and kernel.stats.cache_path
        and len(kernel.signatures) > 1
    }


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for mark in item.iter_markers("slow_except"):
            if item.callspec.id not in mark.args:
                item.add_marker(pytest.mark.slow)
