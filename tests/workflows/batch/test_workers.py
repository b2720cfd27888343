"""Replacing workers, and checking a profile."""

import sys
from types import SimpleNamespace

import pytest

from franchise._clusters import workers
from franchise.pipeline.errors import ClusterError, InputError


class Site(workers.Launcher):
    """A queue with room for so many jobs, and the Dask scheduler that they connect to."""

    def __init__(self, room=100):
        self.room, self.started, self.queued, self.workers = room, [], set(), {}

    def start(self, name, log):
        if len(self.queued) >= self.room:
            raise InputError("too many jobs")
        log.write_text('Traceback (most recent call last):\n  File "x"\nImportError: no dask\n')
        self.started.append(name)
        self.queued.add(name)
        return name

    def ended(self, ids):
        return dict.fromkeys(set(ids) - self.queued)

    def end(self, ids):
        self.queued -= set(ids)

    def add_plugin(self, plugin):
        self.plugin = plugin

    def connect(self, name):
        self.workers[name] = SimpleNamespace(name=name)
        self.plugin.add_worker(self, name)


@pytest.fixture
def begun(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "SHORTEST_PAUSE", 0)

    def begin(size, room=100):
        site = Site(room)
        (kept := workers.Workers(site, site, size, tmp_path)).begin()
        return site, kept

    return begin


def test_workers_that_never_connect_are_tried_three_times_and_then_quoted(begun):
    site, kept = begun(2)
    for _ in range(2):
        site.queued.clear()
        kept.tend()
    site.queued.clear()
    with pytest.raises(ClusterError, match=r"ends:\n  ImportError: no dask$"):
        kept.tend()
    assert len(site.started) == 6


def test_one_worker_that_never_connects_is_done_without(begun, caplog):
    site, kept = begun(2)
    site.connect("worker-1")
    for _ in range(5):
        site.queued &= {"worker-1"}
        kept.tend()
    assert len(site.started) == 4
    assert caplog.text.count("Going on with fewer workers") == 1


def test_a_lost_worker_is_always_replaced_and_its_job_is_ended(begun):
    site, kept = begun(1)
    for _ in range(10):
        site.connect(name := site.started[-1])
        site.plugin.remove_worker(site, name)
        kept.tend()
        assert site.queued == {site.started[-1]} != {name}


def test_workers_beyond_a_limit_are_asked_for_again(begun, caplog):
    site, kept = begun(4, room=2)
    kept.tend()
    assert caplog.text.count("Only 2 of 4 workers") == 1
    site.room = 9
    kept.tend()
    assert len(site.queued) == 4
    kept.end()
    assert not site.queued


@pytest.mark.slow
def test_a_check_passes_the_local_profile(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    ran = cli("profile", "local", "--check")
    assert (ran.status, [line[:2] for line in ran.out.splitlines()]) == (0, ["ok"] * 4)


@pytest.mark.slow
def test_a_check_names_a_library_of_another_version(cli, tmp_path):
    (other := tmp_path / "numba-0.1.dist-info").mkdir()
    (other / "METADATA").write_text("Name: numba\nVersion: 0.1\n")
    (python := tmp_path / "python").write_text(
        f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {sys.executable} "$@"'
    )
    python.chmod(0o755)
    keys = f'python = "{python}"\nshared_folder = "{tmp_path}"'
    (tmp_path / "p.toml").write_text(f'scheduler = "local"\n{keys}')
    ran = cli("profile", "p.toml", "--check")
    assert (ran.status, "numba 0.1 there" in ran.out.splitlines()[-1]) == (1, True)


def test_a_check_takes_no_address(cli):
    assert cli("profile", "tcp://127.0.0.1:1", "--check").refused("not an address")
