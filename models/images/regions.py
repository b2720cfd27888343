"""From the draws to one partition of an image into connected regions."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from franchise.models.images.model import Scene
from franchise.models.images.neighbors import reseat
from franchise.models.images.predictive import SegmentDraw

SWEEPS = 60  # that seat an image under one draw, half of them to settle
COMPARED = 32  # samples of seats, over which two whole regions are compared


class Rule(NamedTuple):
    """Two neighboring regions are joined if their score reaches `least`.

    The score is the share of their border whose two sides have one segment, or in the part
    `as_wholes` how alike their segments are in all. A bonus for a small region is added.
    """

    least: float
    as_wholes: float
    smallness: float  # the bonus of one superpixel, which falls with the root of the size


BY_BORDERS = Rule(0.5, 0.0, 0.4)
VOTERS = 2 * tuple(Rule(least, 0.5, bonus) for bonus in (1, 2, 3) for least in (0.7, 0.8, 0.9, 1))


def seatings(draws: Sequence[SegmentDraw], scene: Scene) -> np.ndarray:
    """(draw, sample, superpixel). The seed is fixed, so an image's labels depend on it alone."""
    rng, found = np.random.default_rng(0), []
    for draw in draws:
        fits = draw.log_fits(scene.rows, scene.words)[:, :-1]
        seats = fits.argmax(1)
        for _ in range(6):
            reseat(rng, fits, scene.graph, draw.means.mass[:-1], seats, SWEEPS // 6)
            found.append(seats.copy())
    return np.reshape(found, (len(draws), 6, -1))[:, 3:]


def vote(
    pairs: np.ndarray,
    borders: np.ndarray,
    areas: np.ndarray,
    seats: np.ndarray,
    rules: Sequence[Rule] = VOTERS,
) -> np.ndarray:
    """(rule, superpixel): the regions that each rule grows from a quarter of the `seatings`.

    One wrong join of two large regions ruins a partition, and no one rule avoids it in all images.
    """
    rng, size = np.random.default_rng(0), max(len(seats) // 4, 1)
    samples = (rng.choice(seats, size, replace=False).reshape(-1, len(areas)) for _ in rules)
    return np.array([grow(pairs, borders, areas, *x) for x in zip(samples, rules, strict=True)])


def grow(
    pairs: np.ndarray, borders: np.ndarray, areas: np.ndarray, seats: np.ndarray, rule: Rule
) -> np.ndarray:
    """Each superpixel's region, largest first, from samples of seats. The best pair joins first."""
    agreement = (seats[:, pairs[:, 0]] == seats[:, pairs[:, 1]]).mean(0)
    links: list[dict[int, np.ndarray]] = [{} for _ in areas]  # agreeing border, and all border
    for (a, b), link in zip(pairs.tolist(), np.c_[agreement * borders, borders], strict=True):
        links[a][b] = links[b][a] = link
    region, sizes = np.arange(len(areas)), areas / areas.mean()

    roots, joins = _root_shares(seats), np.zeros(len(areas), int)
    queue: list[tuple[float, int, int, int]] = []

    def offer(a: int, others: list[int]) -> None:
        agreeing, border = np.reshape([links[a][b] for b in others], (-1, 2)).T
        scores = (1 - rule.as_wholes) * agreeing / border + rule.as_wholes * (
            roots[others] @ roots[a]
        )
        scores += rule.smallness / np.minimum(sizes[a], sizes[others]) ** 0.5
        for at in np.flatnonzero(scores >= rule.least):
            heapq.heappush(queue, (-scores[at], a, others[at], joins[a] + joins[others[at]]))

    for a, own in enumerate(links):
        offer(a, [b for b in own if b > a])
    while queue:
        _, a, b, then = heapq.heappop(queue)
        if b in links[a] and then == joins[a] + joins[b]:  # or one of them has grown since
            a, b = (a, b) if sizes[a] > sizes[b] else (b, a)
            share = float(sizes[a] / (sizes[a] + sizes[b]))
            roots[a] = np.sqrt(share * roots[a] ** 2 + (1 - share) * roots[b] ** 2)
            region[region == b], sizes[a], joins[a] = a, sizes[a] + sizes[b], joins[a] + 1
            _join(links, a, b)
            offer(a, list(links[a]))
    return largest_first(region, areas)


def largest_first(region: np.ndarray, areas: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-np.bincount(region, areas), kind="stable"))[region]


def _root_shares(seats: np.ndarray) -> np.ndarray:
    """(superpixel, segment of a sample). The product of two rows is Bhattacharyya's overlap."""
    some = seats[:: max(len(seats) // COMPARED, 1)]
    seated = np.hstack([one[:, None] == np.unique(one) for one in some])
    return seated / np.float32(len(some) ** 0.5)


def _join(links: list[dict[int, np.ndarray]], kept: int, gone: int) -> None:
    moved, links[gone] = links[gone], {}
    del moved[kept], links[kept][gone]
    for other, link in moved.items():
        del links[other][gone]
        links[kept][other] = links[other][kept] = links[kept].get(other, 0) + link
