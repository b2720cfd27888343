"""From the draws to one partition of an image into connected regions."""

import heapq
from collections.abc import Sequence

import numpy as np

from franchise.models.images.model import Scene
from franchise.models.images.neighbors import reseat
from franchise.models.images.predictive import SegmentDraw

SWEEPS = 60  # that seat an image under one draw, half of them to settle
AGREEMENT = 0.5  # two regions are one if their border's sides share a segment so often
SMALLNESS = 0.4  # is added to that share for a region of one superpixel, and less for a larger one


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


def grow(
    pairs: np.ndarray, borders: np.ndarray, areas: np.ndarray, seats: np.ndarray
) -> np.ndarray:
    """Each superpixel's region, largest first, by average linkage over samples of seats."""
    agreement = (seats[:, pairs[:, 0]] == seats[:, pairs[:, 1]]).mean(0)
    links: list[dict[int, np.ndarray]] = [{} for _ in areas]  # agreeing border, and all border
    for (a, b), link in zip(pairs.tolist(), np.c_[agreement * borders, borders], strict=True):
        links[a][b] = links[b][a] = link
    region, sizes = np.arange(len(areas)), areas / areas.mean()

    def ranked(a: int, b: int) -> tuple[float, int, int]:
        agreeing, border = links[a][b]
        return -agreeing / border - SMALLNESS / min(sizes[a], sizes[b]) ** 0.5, a, b

    queue = sorted(ranked(a, b) for a, b in pairs.tolist())
    while queue and -queue[0][0] >= AGREEMENT:
        _, a, b = entry = heapq.heappop(queue)
        if b in links[a] and entry == ranked(a, b):
            a, b = (a, b) if sizes[a] > sizes[b] else (b, a)
            region[region == b], sizes[a] = a, sizes[a] + sizes[b]
            for other in _join(links, a, b):
                heapq.heappush(queue, ranked(a, other))
        elif b in links[a] and entry < ranked(a, b):  # one of them has grown since
            heapq.heappush(queue, ranked(a, b))
    return np.argsort(np.argsort(-np.bincount(region, areas, len(areas)), kind="stable"))[region]


def _join(links: list[dict[int, np.ndarray]], kept: int, gone: int) -> list[int]:
    """Return the neighbors whose link has changed."""
    moved, links[gone] = links[gone], {}
    del moved[kept], links[kept][gone]
    for other, link in moved.items():
        del links[other][gone]
        links[kept][other] = links[other][kept] = links[kept].get(other, 0) + link
    return list(moved)
