import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from franchise.pipeline.cluster import Cluster, ClusterShare
from franchise.pipeline.pools import Threads
from franchise.pipeline.protocol import Plan
from franchise.pipeline.record import Record
from franchise.pipeline.sampling import sample
from franchise.pipeline.shards import Subtotal, balance, combine, grand_total
from tests.pipeline import toy
from tests.pipeline.toy import Toy, flatten, toy_part

cloudpickle.register_pickle_by_value(toy)

PLAN = Plan(seed=3, chains=2, tune=3, draws=9, thin=2, keep=3)
PARTS = [toy_part(7), toy_part(2), toy_part(1)]


@pytest.mark.parametrize("workers", [2, 3, 6, 40])
def test_any_number_of_threads_gives_the_same_result(workers):
    np.testing.assert_equal(
        flatten(sample(PARTS, PLAN, Threads(workers))), flatten(sample(PARTS, PLAN))
    )


@pytest.mark.parametrize("chains", [1, 3])
def test_a_cluster_gives_the_same_result(client, chains):
    plan = PLAN._replace(chains=chains)
    np.testing.assert_equal(
        flatten(sample(PARTS, plan, Cluster(ClusterShare(client), 10))),
        flatten(sample(PARTS, plan)),
    )


def test_seeds_parts_and_chains_each_have_their_own_random_numbers():
    runs = [sample([toy_part()] * 2, PLAN._replace(seed=seed)) for seed in (0, 1)]
    ends = [chain.record.traces["lp"][-1] for run in runs for part in run for chain in part]
    assert len(set(ends)) == 8


def test_sweeps_count_whole_cycles_of_rounds():
    [[chain, _]] = sample([toy_part()], PLAN)
    assert chain.record.traces["turn"] == [2 * sweep for sweep in range(4, 13)]


def test_a_longer_run_begins_as_a_shorter_one_and_keeps_few_draws():
    [[short, _]], [[long, _]] = (sample([toy_part()], PLAN._replace(draws=n)) for n in (9, 40))
    assert long.record.traces["lp"][:9] == short.record.traces["lp"]
    assert (list(short.record.draws), list(long.record.draws)) == ([0, 4, 8], [0, 16, 32])


def test_a_mean_starts_again_when_its_slot_is_reborn():
    record, levels = Record(), [[1, 9, 5], [2, 0, 5], [3, 4, 5], [1, 1, 5], [5, 6, 0]]
    for draw, level in enumerate(levels):
        record.observe(Toy(), {"level": np.array(level, float), "turn": 0}, draw, Plan(thin=2))
    slots, means = record.means()
    assert (list(slots), list(means["level"][slots])) == ([0, 1], [3, 5])


@settings(derandomize=True, max_examples=60, database=None)
@given(st.lists(st.integers(0, 1000), min_size=1, max_size=60), st.integers(1, 12))
def test_shards_cover_the_groups_and_none_exceeds_its_share_by_more_than_one(costs, count):
    runs = balance(costs, count)
    assert len(runs) == min(count, len(costs))
    assert all(costs[run] for run in runs)
    assert [cost for run in runs for cost in costs[run]] == costs
    assert max(sum(costs[run]) for run in runs) <= sum(costs) / len(runs) + max(costs)


@settings(derandomize=True, max_examples=60, database=None)
@given(st.integers(1, 40), st.integers(1, 12))
def test_statistics_add_in_the_same_order_on_any_number_of_workers(shards, workers):
    class Spelled(str):
        def __add__(self, other):
            return Spelled(f"({self} {other})")

    leaves = [Subtotal(shard, 1, Spelled(shard)) for shard in range(shards)]
    groups = [combine(leaves[run]) for run in balance([1] * shards, workers)]
    assert grand_total(node for group in groups for node in group) == grand_total(leaves)
