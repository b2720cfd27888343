"""Blocks that visit every shard, however the shards are grouped."""

import numpy as np
import pytest

from franchise.pipeline import sampling
from franchise.pipeline.pools import Threads
from franchise.pipeline.protocol import Plan, Stream
from franchise.pipeline.sampling import sample
from tests.pipeline.toy import flatten, ring_part

PLAN = Plan(seed=3, chains=1, tune=3, draws=5, thin=2, keep=3)


def test_a_round_is_that_of_shards_that_take_one_block_each_in_turn():
    (model, shards, _), stream = ring_part(5), Stream(3, 0, 0)
    shared = model.start(stream.rng(-1))
    rngs, views = zip(*((stream.rng(0, s), model.share(shared, s)) for s in range(5)), strict=True)
    states, blocks = map(list, zip(*map(model.lend, rngs, shards, [None] * 5, views), strict=True))
    for turn, s in np.ndindex(5, 5):
        held = (s + turn) % 5
        blocks[held] = model.visit(rngs[s], shards[s], states[s], views[s], blocks[held])
    [[chain]] = sample([ring_part(5)], PLAN._replace(tune=0, draws=1))
    expected = [own | {"block": block} for own, block in zip(states, blocks, strict=True)]
    np.testing.assert_equal(chain.rows, expected)


@pytest.mark.parametrize("threads", [2, 3, 5, 11, 16])
def test_any_grouping_gives_the_same_chain(threads, monkeypatch):
    monkeypatch.setattr(sampling, "TASKS_PER_THREAD", 1)
    found = flatten(sample([ring_part(11)], PLAN, Threads(threads)))
    np.testing.assert_equal(found, flatten(sample([ring_part(11)], PLAN)))
