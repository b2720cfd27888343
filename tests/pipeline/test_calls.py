"""One chain over several worker processes, which call each other."""

import os
import signal

import cloudpickle
import numpy as np
import pytest
from distributed import Client, LocalCluster

from franchise.pipeline import sampling
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.cluster import Cluster, ClusterShare
from franchise.pipeline.protocol import Plan
from franchise.pipeline.sampling import sample
from tests.pipeline import toy
from tests.pipeline.toy import Toy, flatten, toy_part

cloudpickle.register_pickle_by_value(toy)

PLAN = Plan(seed=3, chains=1, tune=3, draws=9, thin=2, keep=3)


@pytest.fixture(autouse=True)
def always_spread(monkeypatch):
    monkeypatch.setattr(sampling, "workers_for", lambda _: 99)


def troubled(trouble):
    """A part whose last shard, which is never at home, meets trouble in its tenth round."""

    class Troubled(Toy):
        def share(self, shared, shard):
            return super().share(shared, shard), shard == 6 and shared["turn"] == 9

        def sweep(self, rng, data, state, view):
            if view[1]:
                trouble()
            return super().sweep(rng, data, state, view[0])

        def finish(self, data, state, view):
            return super().finish(data, state, view[0])

    return toy_part(7)._replace(model=Troubled())


def test_an_error_on_another_worker_is_raised_as_itself(client):
    with pytest.raises(ZeroDivisionError):
        list(sample([troubled(lambda: 1 / 0)], PLAN, Cluster(ClusterShare(client), 10)))


def test_a_worker_killed_in_a_call_changes_nothing(tmp_path, tmp_path_factory):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    (checkpoint := Checkpoint(tmp_path_factory.mktemp("saved"), 1e-9)).mark({})
    settings = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        pool = Cluster(ClusterShare(client), 10)
        found = flatten(sample([troubled(die_once)], PLAN, pool, None, checkpoint))
    assert (tmp_path / "died").exists()
    np.testing.assert_equal(found, flatten(sample([toy_part(7)], PLAN)))
