"""Exact splits and merges of two states, with emissions and transition rows integrated out.

A pair of slots (a, b) is chosen by the stick weights alone. If b is empty, a's steps are divided
between the two; if both are occupied, a takes all. The two stick weights keep their sum, and b's
share of it is drawn anew.

A division is drawn by forward filtering and backward sampling in a chain of two *sides*. That
chain's parameters are fitted to the pair's steps without a look at which of the two each is in (the
launch state of Jain and Neal 2004), so they are auxiliary variables that cancel in the ratio. Each
shard fits its own, and the shards' log probabilities add.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import TINY, log_beta_draw, uniform
from franchise.models.hmm.families import (
    Family,
    add_step,
    fill_lane,
    log_evidence,
    log_rising,
    new_table,
    weigh,
)
from franchise.models.hmm.series import Series, recount, relabel, sources
from franchise.models.hmm.transitions import RowPrior, cell_mass
from franchise.models.jit import inline, int64, kernel
from franchise.models.lanes import WIDTH

SCANS = 4  # that fit the two sides, before the one that proposes
SUREST = 40.0  # nats by which one step may prefer a side
SLACK = 0.05  # added to the pseudo-counts between the sides, which may otherwise be tiny
NONE = -1


class Division(NamedTuple):
    steps: np.ndarray  # of the pair
    sides: np.ndarray  # of each: 0 for a, and 1 for b
    totals: np.ndarray  # (side, statistic)
    log_proposed: float  # the probability of drawing those sides
    log_current: float  # and of drawing the ones that the path has


class _Links(NamedTuple):
    """The transitions around the pair's steps."""

    before: np.ndarray  # (step,): the row that leads to it, or NONE if that is the pair's
    after: np.ndarray  # (step,): the state that follows, or NONE if that is the pair's or none
    enter: np.ndarray  # (row, side) weights
    leave: np.ndarray  # (state, side)
    within: np.ndarray  # (side, next side)


@kernel
def choose_pair(rng: Generator, sticks: np.ndarray) -> tuple[int, int]:
    a = _by_weight(rng, sticks)
    return a, _by_weight(rng, sticks) if rng.random() < 0.5 else int64(rng.random() * len(sticks))


@inline
def _log_pair_chance(sticks: np.ndarray, a: int, b: int) -> float:
    return math.log(sticks[a] * (sticks[b] + 1 / len(sticks)) / 2)


@inline
def _by_weight(rng: Generator, sticks: np.ndarray) -> int:
    rest, k = rng.random() - sticks[0], 0
    while rest >= 0 and k + 1 < len(sticks):
        rest, k = rest - sticks[k + 1], k + 1
    return k


@kernel
def divide(
    rng: Generator,
    family: Family,
    prior: RowPrior,
    values: np.ndarray,
    begins: np.ndarray,
    path: np.ndarray,
    pair: tuple[int, int],
    key: np.uint64,
) -> Division:
    """Propose sides for a pair's steps. Shards with one `key` tend to agree on which is which."""
    steps, links = _find_links(begins, path, pair, len(prior.sticks))
    own, sides = np.empty((len(steps), values.shape[1]), np.float32), np.full(len(steps), NONE)
    for i, t in enumerate(steps):
        for j in range(values.shape[1]):
            own[i, j] = values[t, j]
    table, totals = new_table(family, int64(WIDTH)), _seed(rng, family, own)
    filtered = np.empty((len(steps), 2))
    for scan in range(SCANS + 1):
        if scan == SCANS and _reversed(key, totals, sides):
            _swap(totals, sides)
        for side in range(2):
            fill_lane(rng, family, totals[side], table, side, np.False_)
        _weigh_links(prior, pair, sides, links)
        _filter(weigh(family, table, own), links, filtered)
        if not scan:
            totals = np.zeros(totals.shape)
        _draw_sides(rng, family, own, filtered, links, sides, totals)
    log_proposed, current = _log_chance(filtered, links, sides), np.empty_like(sides)
    for i, t in enumerate(steps):
        current[i] = path[t] == pair[1]
    return Division(steps, sides, totals, log_proposed, _log_chance(filtered, links, current))


@kernel
def _find_links(
    begins: np.ndarray, path: np.ndarray, pair: tuple[int, int], capacity: int
) -> tuple[np.ndarray, _Links]:
    (a, b), steps, size = pair, np.empty(len(path), np.int64), 0
    for t in range(len(path)):
        steps[size] = t
        size += (path[t] == a) | (path[t] == b)
    before, after = np.full(size, NONE), np.full(size, NONE)
    for i in range(size):
        t = steps[i]
        if t == 0 or begins[t]:
            before[i] = capacity
        elif path[t - 1] != a and path[t - 1] != b:
            before[i] = path[t - 1]
        if t + 1 < len(path) and not begins[t + 1] and path[t + 1] != a and path[t + 1] != b:
            after[i] = path[t + 1]
    weights = np.empty((capacity + 1, 2)), np.empty((capacity, 2)), np.empty((2, 2))
    return steps[:size], _Links(before, after, *weights)


@kernel
def _seed(rng: Generator, family: Family, values: np.ndarray) -> np.ndarray:
    """Each side's first totals: a run of the steps, and a few from anywhere for breadth."""
    size, count = len(family.prior), len(values)
    totals = np.zeros((2, size * size + len(family.bins) if family.inputs else size))
    length = int64((count / 2) ** rng.random())
    for side in range(2 * (count > 0)):
        first = int64(rng.random() * count)
        for i in range(length):
            add_step(family, values, (first + i) % count, totals, side, 1.0)
    for _ in range(4 * values.shape[1] * (count > 0)):
        t = int64(rng.random() * count)
        for side in range(2):
            add_step(family, values, t, totals, side, 0.25)
    return totals


@inline
def _reversed(key: np.uint64, totals: np.ndarray, sides: np.ndarray) -> bool:
    """Whether the first side's mean statistics are the further along a direction of the key's."""
    second, lead = 0, 0.0
    for side in sides:
        second += side
    for i in range(totals.shape[1]):
        gap = totals[0, i] * second - totals[1, i] * (len(sides) - second)
        lead += gap * (uniform(key, i) - 0.5)
    return lead > 0


@inline
def _swap(totals: np.ndarray, sides: np.ndarray) -> None:
    for i in range(totals.shape[1]):
        totals[0, i], totals[1, i] = totals[1, i], totals[0, i]
    for i in range(len(sides)):
        sides[i] = 1 - sides[i]


@inline
def _weigh_links(prior: RowPrior, pair: tuple[int, int], sides: np.ndarray, links: _Links) -> None:
    """Posterior means given the sides, if there are any yet. Each has half the stick weight."""
    before, after, enter, leave, within = links
    shared = prior.alpha * (1 - prior.stickiness)
    half = (prior.sticks[pair[0]] + prior.sticks[pair[1]]) / 2
    for side in range(2):
        for k in range(len(leave)):
            enter[k, side], leave[k, side] = shared * half + TINY, shared * prior.sticks[k] + TINY
        enter[-1, side] = prior.alpha * half + TINY
        within[side, 1 - side] = shared * half + SLACK
        within[side, side] = shared * half + SLACK + prior.alpha * prior.stickiness
    first = second = prior.alpha
    for i, side in enumerate(sides):
        if side == NONE:
            break
        if before[i] == NONE:
            within[sides[i - 1], side] += 1
        else:
            enter[before[i], side] += 1
        if after[i] != NONE:
            leave[after[i], side] += 1
        first, second = first + 1 - side, second + side
    for k in range(len(leave)):
        leave[k, 0], leave[k, 1] = leave[k, 0] / first, leave[k, 1] / second
    for side in range(2):
        within[0, side], within[1, side] = within[0, side] / first, within[1, side] / second


@inline
def _filter(fits: np.ndarray, links: _Links, filtered: np.ndarray) -> None:
    before, after, enter, leave, within = links
    p = q = 0.5
    for i in range(len(fits)):
        if before[i] == NONE:
            p, q = p * within[0, 0] + q * within[1, 0], p * within[0, 1] + q * within[1, 1]
        else:
            p, q = enter[before[i], 0], enter[before[i], 1]
        q *= math.exp(min(max(fits[i, 1] - fits[i, 0], -SUREST), SUREST))
        if after[i] != NONE:
            p, q = p * leave[after[i], 0], q * leave[after[i], 1]
        scale = 1 / (p + q)
        filtered[i, 0], filtered[i, 1] = p, q = p * scale, q * scale


@inline
def _chances(filtered: np.ndarray, links: _Links, sides: np.ndarray, i: int) -> tuple[float, float]:
    """Of a step's two sides given the next step's, up to a factor."""
    if i + 1 == len(sides) or links.before[i + 1] != NONE:
        return filtered[i, 0], filtered[i, 1]
    later = sides[i + 1]
    return filtered[i, 0] * links.within[0, later], filtered[i, 1] * links.within[1, later]


@inline
def _draw_sides(
    rng: Generator,
    family: Family,
    values: np.ndarray,
    filtered: np.ndarray,
    links: _Links,
    sides: np.ndarray,
    totals: np.ndarray,
) -> None:
    for i in range(len(sides) - 1, -1, -1):
        p, q = _chances(filtered, links, sides, i)
        side = int64(rng.random() * (p + q) < q)
        if side != sides[i]:
            if sides[i] != NONE:
                add_step(family, values, i, totals, sides[i], -1.0)
            add_step(family, values, i, totals, side, 1.0)
            sides[i] = side


@inline
def _log_chance(filtered: np.ndarray, links: _Links, sides: np.ndarray) -> float:
    found, product = 0.0, 1.0
    for i in range(len(sides)):
        p, q = _chances(filtered, links, sides, i)
        product *= (q if sides[i] else p) / (p + q)
        if product < 1e-30:
            found, product = found + math.log(product), 1.0
    return found + math.log(product)


@kernel
def joined(counts: np.ndarray, totals: np.ndarray, pair: tuple[int, int]) -> tuple:
    """The counts and the pair's (side, statistic) totals, once a has taken b's steps."""
    (a, b), counts, whole = pair, counts.copy(), np.zeros(totals.shape)
    for k in range(counts.shape[1]):
        counts[a, k], counts[b, k] = counts[a, k] + counts[b, k], 0
    for j in range(len(counts)):
        counts[j, a], counts[j, b] = counts[j, a] + counts[j, b], 0
    for i in range(totals.shape[1]):
        whole[0, i] = totals[0, i] + totals[1, i]
    return counts, whole


@kernel
def reshared(
    rng: Generator, prior: RowPrior, counts: np.ndarray, pair: tuple[int, int]
) -> RowPrior:
    """Propose b's share of the pair's stick weight, for a path with these counts."""
    (a, b), sticks, each = pair, prior.sticks.copy(), prior.gamma / len(prior.sticks)
    log_share = log_beta_draw(rng, each + sources(counts, b), each + sources(counts, a))
    whole = sticks[a] + sticks[b]
    sticks[a] = max(-whole * math.expm1(log_share), TINY)
    sticks[b] = max(whole * math.exp(log_share), TINY)
    return RowPrior(sticks, prior.alpha, prior.gamma, prior.stickiness)


@kernel
def log_weight(
    family: Family, prior: RowPrior, counts: np.ndarray, totals: np.ndarray, pair: tuple[int, int]
) -> float:
    """One end of a move's ratio, but for the division's probability.

    That is the part of the posterior that the move changes, times the chance of the pair, over the
    density of `reshared`. The sum and the share have the same Jacobian at both ends.
    """
    (a, b), sticks, each = pair, prior.sticks, prior.gamma / len(prior.sticks)
    found, both = _log_pair_chance(sticks, a, b), 0.0
    for side, k in enumerate(pair):
        customers, tables = 0, sources(counts, k)
        for j in range(len(counts)):
            found += log_rising(cell_mass(prior, j, k), counts[j, k])
        for j in range(len(sticks)):
            customers += counts[k, j]
            if j != a and j != b:
                found += log_rising(cell_mass(prior, k, j), counts[k, j])
        found += log_evidence(family, totals[side]) - log_rising(prior.alpha, customers)
        found += math.lgamma(each + tables) - tables * math.log(sticks[k] / (sticks[a] + sticks[b]))
        both += each + tables
    return found - math.lgamma(both)


@kernel
def split_or_merge(
    rng: Generator, family: Family, prior: RowPrior, series: Series, moves: int
) -> RowPrior:
    """Some whole moves, for data that is all at hand."""
    values, begins, path, counts, totals = series
    for _ in range(moves):
        a, b = pair = choose_pair(rng, prior.sticks)
        if a == b or not sources(counts, a):
            continue
        own, merging = np.empty((2, totals.shape[1])), sources(counts, b) > 0
        for i in range(totals.shape[1]):
            own[0, i], own[1, i] = totals[a, i], totals[b, i]
        bar = log_weight(family, prior, counts, own, pair) - rng.standard_exponential()
        after, own = joined(counts, own, pair)
        proposed = reshared(rng, prior, after, pair)
        if merging:
            bar -= log_weight(family, proposed, after, own, pair)
            if bar > 0:  # the way back has a probability of at most 1
                continue
        key = np.uint64(rng.random() * 2.0**63)
        division = divide(rng, family, prior, values, begins, path, pair, key)
        if merging:
            bar -= division.log_current
        else:
            divided = path.copy()
            for i, t in enumerate(division.steps):
                recount(begins, divided, after, t, pair[division.sides[i]])
            if not (sources(after, a) and sources(after, b)):
                continue
            proposed = reshared(rng, prior, after, pair)
            bar -= log_weight(family, proposed, after, division.totals, pair)
            bar += division.log_proposed
        if bar < 0:
            prior = proposed
            for i, t in enumerate(division.steps):
                relabel(family, series, t, a if merging else pair[division.sides[i]])
    return prior
