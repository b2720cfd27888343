"""One chain over several worker processes, which call each other along a tree and a ring."""

import os
import signal
import time
import weakref

import cloudpickle
import numpy as np
import pytest
from distributed import Client, LocalCluster

from franchise.pipeline import calls, cluster, health, sampling
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.cluster import Cluster, ClusterShare
from franchise.pipeline.protocol import Plan
from franchise.pipeline.sampling import sample
from tests.pipeline import toy
from tests.pipeline.toy import flatten, ring_part, toy_part
from tests.trials import wait_until

cloudpickle.register_pickle_by_value(toy)

PLAN = Plan(seed=3, chains=1, tune=3, draws=9, thin=2, keep=3)
BOTH = pytest.mark.parametrize("part", [toy_part(7), ring_part(7)], ids=["tree", "ring"])


@pytest.fixture(autouse=True)
def always_spread(monkeypatch):
    monkeypatch.setattr(sampling, "workers_for", lambda *_: 99)


def troubled(part, trouble, shard):
    """One of the shards meets trouble in the midst of its tenth round."""

    def meeting(method):
        def meet(self, rng, data, state, view, *more):
            if view[1] and method in ("sweep", "visit"):
                trouble()
            return getattr(part.model, method)(rng, data, state, view[0], *more)

        return meet

    def share(self, shared, number):
        return part.model.share(shared, number), number == shard and shared["turn"] == 9

    names = [name for name in ("sweep", "lend", "visit", "close") if hasattr(part.model, name)]
    methods = {name: meeting(name) for name in names} | {"share": share}
    return part._replace(model=type("Troubled", (type(part.model),), methods)())


@pytest.mark.slow_except("tree")
@BOTH
def test_an_error_on_another_worker_is_raised_as_itself(client, part):
    with pytest.raises(ZeroDivisionError):
        list(sample([troubled(part, lambda: 1 / 0, 6)], PLAN, Cluster(ClusterShare(client), 10)))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(cluster, "_HEALTH", weakref.WeakKeyDictionary())
    monkeypatch.setattr(health, "SILENT_SECONDS", 3)
    monkeypatch.setattr(health, "LOOK_SECONDS", 0.4)


def once(flag, trouble):
    def at_first():
        if not flag.exists():
            flag.write_text(str(os.getpid()))
            trouble()

    return at_first


def ready(client):
    """Imports can hold up a heartbeat for longer than these tests wait."""
    client.gather(
        [client.submit(cluster._prepare_worker, workers=[a], pure=False) for a in client.nthreads()]
    )
    return Cluster(ClusterShare(client), 10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "shard"),
    [(ring_part(7), 6), pytest.param(toy_part(7), 0, marks=pytest.mark.slow)],
    ids=["ring", "first"],
)
def test_a_frozen_worker_is_left_behind_until_it_wakes(
    client, impatient, tmp_path, caplog, part, shard
):
    (checkpoint := Checkpoint(tmp_path, 1e-9)).mark({})
    freeze = once(flag := tmp_path / "frozen", lambda: os.kill(os.getpid(), signal.SIGSTOP))
    pool, addresses = ready(client), {pid: a for a, pid in client.run(os.getpid).items()}
    try:
        found = flatten(sample([troubled(part, freeze, shard)], PLAN, pool, None, checkpoint))
    finally:
        os.kill(pid := int(flag.read_text()), signal.SIGCONT)
    assert f"the worker at {addresses[pid]} has been silent for 3 s" in caplog.text
    np.testing.assert_equal(found, flatten(sample([part], PLAN)))
    wait_until(lambda: pool.refresh() or pool.size == 2)


@pytest.mark.slow
def test_a_slow_round_is_not_taken_for_a_frozen_worker(client, impatient, tmp_path, caplog):
    part = troubled(toy_part(7), once(tmp_path / "slow", lambda: time.sleep(5)), 6)
    list(sample([part], PLAN, ready(client)))
    assert (tmp_path / "slow").exists()
    assert "worker" not in caplog.text


@pytest.mark.slow
def test_a_worker_killed_inside_the_tree_and_the_ring_changes_nothing(tmp_path, tmp_path_factory):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    def make_a_line():
        calls.BRANCHES = 1

    (checkpoint := Checkpoint(tmp_path_factory.mktemp("saved"), 1e-9)).mark({})
    settings = {"n_workers": 3, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **settings) as local,
        Client(local, set_as_default=False) as client,
    ):
        client.run(make_a_line)  # so that the second process, with shard 3, has a branch
        pool, part = Cluster(ClusterShare(client), 10), troubled(ring_part(7), die_once, 3)
        found = flatten(sample([part], PLAN, pool, None, checkpoint))
        summed = flatten(sample([toy_part(7)], PLAN, pool))
    assert (tmp_path / "died").exists()
    np.testing.assert_equal(found, flatten(sample([ring_part(7)], PLAN)))
    np.testing.assert_equal(summed, flatten(sample([toy_part(7)], PLAN)))
