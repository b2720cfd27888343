import errno
import os
import signal
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

from franchise import ClusterError, InputError, InputWarning
from franchise.models.tags import stored
from franchise.pipeline import pools, sampling
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.packing import DamagedError, Stored, pack, unpack
from franchise.pipeline.pools import LostError, Threads
from franchise.pipeline.protocol import Part, Plan
from franchise.pipeline.sampling import sample
from tests.pipeline.test_tuning import Climbing
from tests.pipeline.toy import flatten, ring_part, toy_part

PLAN = Plan(seed=3, chains=2, tune=3, draws=9, thin=2, keep=3)
PARTS = [toy_part(7), toy_part(2), ring_part(5)]


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """Saved after every sweep."""
    monkeypatch.setattr(sampling, "BLOCK_SECONDS", 0)
    monkeypatch.setattr(pools.time, "sleep", lambda _: None)
    (saved := Checkpoint(tmp_path, 1e-9)).mark({})
    return saved


def assert_undisturbed(checkpoint, pool=None, watch=None):
    np.testing.assert_equal(
        flatten(sample(PARTS, PLAN, pool, watch, checkpoint)), flatten(sample(PARTS, PLAN))
    )


class Fickle(Threads):
    """Loses all that it holds at random, and comes back in another size."""

    pinned = True

    def __init__(self, chance, shared_disk=True):
        super().__init__(3)
        self.rng, self.chance, self.shared_disk = np.random.default_rng(0), chance, shared_disk
        self.losses = 0

    def refresh(self):
        super().refresh()
        if self.rng.random() < 0.3:
            self.size = int(self.rng.integers(1, 9))
        self.addresses = range(self.size)

    def unseen(self, paths):
        return None if self.shared_disk else "A worker cannot see them"

    def gather(self, handles):
        values = super().gather(handles)
        if self.rng.random() < self.chance:
            self.losses += 1
            raise LostError("planted")
        return values


@pytest.mark.slow_except("True")
@pytest.mark.parametrize("shared_disk", [True, False])
def test_losses_and_arrivals_change_nothing(checkpoint, shared_disk, monkeypatch):
    monkeypatch.setattr(sampling, "SHORT_ROUND", 0)
    monkeypatch.setattr(sampling, "LEAST_WORK", 1e-9)
    monkeypatch.setattr(sampling, "PARCEL_SECONDS", 1e-12)
    assert_undisturbed(checkpoint, pool := Fickle(0.1, shared_disk))
    assert pool.losses > 3


@pytest.mark.slow
def test_work_that_always_loses_its_worker_ends_with_a_message(checkpoint):
    with pytest.raises(ClusterError, match="30 times in a row"):
        list(sample(PARTS, PLAN, Fickle(1), None, checkpoint))


def test_short_rounds_on_a_cluster_keep_whole_chains_on_workers(checkpoint):
    pool = Fickle(0)
    pool.size, pool.refresh = 8, lambda: None
    assert_undisturbed(checkpoint, pool)
    assert {path.name for path in (checkpoint.folder / "0-0" / "12").iterdir()} == {
        "chain",
        "0-7",
        "tune.3",
    }


@pytest.mark.slow_except("15-SystemExit")
@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_saves_and_other_workers_go_on_from_there(checkpoint, number, ending):
    def interrupt(stream, status):
        if (stream.part, stream.chain, status.sweeps) == (0, 0, 5):
            signal.raise_signal(number)

    rarely = Checkpoint(checkpoint.folder, 1e9)
    with pytest.raises(ending):
        list(sample(PARTS, PLAN, Threads(6), interrupt, rarely))
    assert rarely.furthest() == 5
    seen = []
    assert_undisturbed(rarely, Threads(1), lambda stream, at: seen.append((stream.part, at.sweeps)))
    assert min(seen) == (0, 6)


def test_more_draws_extend_a_finished_run(checkpoint):
    list(sample(PARTS, PLAN._replace(draws=4), None, None, checkpoint))
    seen = []
    assert_undisturbed(checkpoint, watch=lambda _, status: seen.append(status.sweeps))
    assert min(seen) == 8


@pytest.mark.slow_except("remove-chain")
@pytest.mark.parametrize("file", ["chain", "0-7"])
@pytest.mark.parametrize("harm", [lambda p: os.truncate(p, p.stat().st_size // 2), os.remove])
def test_a_damaged_snapshot_gives_way_to_the_one_before(checkpoint, file, harm):
    list(sample(PARTS, PLAN, None, None, checkpoint))
    harm(checkpoint.folder / "0-1" / "12" / file)
    seen, left = [], {p.name: p.read_bytes() for p in checkpoint.folder.glob("0-1/12/*")}
    with pytest.warns(InputWarning, match="damaged.*kept in .*unreadable"):
        assert_undisturbed(
            checkpoint, watch=lambda stream, at: seen.append((*stream[1:], at.sweeps))
        )
    assert seen == [(0, 1, 12)]
    assert left == {
        path.name: path.read_bytes() for path in checkpoint.folder.glob("unr*/1/0-1/12/*")
    }


def test_a_failed_write_is_a_clear_error_and_earlier_snapshots_stand(checkpoint, monkeypatch):
    def fill_disk(_, status):
        if status.sweeps == 6:
            patch.setattr(os, "fsync", full)

    def full(_):
        raise OSError(errno.ENOSPC, "full")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        list(sample(PARTS, PLAN, None, fill_disk, checkpoint))
    assert sorted(path.name for path in (checkpoint.folder / "0-0").iterdir()) == ["4", "5"]
    assert_undisturbed(checkpoint)


class Pair(NamedTuple):
    first: object
    second: object


def test_states_come_back_with_their_types():
    matrix = sparse.csr_array(np.eye(3, dtype="f4"))
    state = Pair({1: np.float32(0.1), "a": [None, True, float("inf")]}, (np.ones((2, 3)).T, matrix))
    back = unpack(pack(state), "")
    assert repr(back) == repr(state)
    assert back.second[0].flags.f_contiguous
    assert back.second[0].flags.writeable
    assert (back.second[1] != matrix).nnz == 0


def test_a_state_is_found_by_its_tag_and_migrated_to_its_version():
    old = stored("test/pair", 1)(NamedTuple("Old", [("first", int)]))
    new = stored("test/pair", 2)(NamedTuple("Renamed", [("head", int)]))
    back = unpack(pack([old(4)]), "", lambda s: Stored(s.tag, 2, {"head": s.fields["first"]}))
    assert (back, type(back[0])) == ([(4,)], new)
    with pytest.raises(InputError, match="here: holds a state, test/pair at version 3"):
        unpack(pack(old(4)), "here", lambda s: s._replace(version=3))


def test_a_flipped_bit_is_never_read_as_another_state():
    values = np.random.default_rng(0).random(50)
    packed, refused = pack(values), 0
    for at in range(len(packed)):
        try:
            back = unpack(packed[:at] + bytes([packed[at] ^ 4]) + packed[at + 1 :], "")
        except DamagedError:
            refused += 1
        else:
            np.testing.assert_array_equal(back, values)
    assert refused > values.nbytes


@pytest.mark.slow
def test_tuning_that_doubles_is_not_disturbed_by_lost_workers(checkpoint):
    parts, plan = [Part(Climbing(25), [0, 1, 2])], Plan(tune=16, draws=3, most_tune=128)
    found = list(sample(parts, plan, Fickle(0.02), None, checkpoint))
    assert [chain.tuning.end for chain in found[0]] == [64, 64]
    np.testing.assert_equal(flatten(found), flatten(sample(parts, plan)))
