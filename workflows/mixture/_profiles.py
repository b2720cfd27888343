"""What the clusters are like, and how much of each group they make."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from franchise._formats.kinds import Kinds
from franchise._formats.measurements import Units
from franchise.mixture._evaluate import Predictor
from franchise.models.discrete.predictive import count_means
from franchise.models.draws import dirichlet
from franchise.models.mixture.mixed import MixedDraw

SIMULATIONS = 2_000  # of each group's proportions
CELLS = 2**22  # of those at a time


def component_moments(draw: MixedDraw, kinds: Kinds) -> tuple[np.ndarray, np.ndarray]:
    """The occupied components' means and covariances in the `numeric` columns, standardized."""
    size, numbers = len(kinds.names), len(kinds.numbers)
    mean, covariance = np.zeros((len(draw.sizes), size)), np.zeros((len(draw.sizes), size, size))
    mean[:, :numbers] = draw.numbers.mean[:-1]
    covariance[:, :numbers, :numbers] = draw.numbers.covariance[:-1]
    chances = zip(kinds.levels, draw.chances(draw.others.mass[:-1]), strict=True)
    for i, (name, own) in enumerate(chances, numbers):
        if (scale := kinds.scale_of(name)) is not None:
            scale = scale / kinds.largest_of(name)
            mean[:, i] = own @ scale
            covariance[:, i, i] = (own * np.square(scale - mean[:, i, None])).sum(1)
    counts = np.arange(size - len(kinds.counts), size)
    mean[:, counts] = rates = count_means(draw.others)[:-1]
    covariance[:, counts, counts] = rates + rates**2 / draw.others.dispersion
    places = np.array(list(map(kinds.names.index, kinds.numeric)), np.int64)
    return mean[:, places], covariance[:, places[:, None], places]


def numeric_units(kinds: Kinds) -> Units:
    """Those of `component_moments`."""
    own = dict(zip(kinds.numbers, np.transpose(kinds.units), strict=True))
    pairs = [own.get(name, (0.0, kinds.largest_of(name))) for name in kinds.numeric]
    return Units(*np.reshape(pairs, (-1, 2)).T)


def profiles(predictor: Predictor, kinds: Kinds) -> pd.DataFrame:
    """From the consensus's components. A category counts as a column of zeros and ones."""
    draw, own = predictor.draws[predictor.consensus], predictor.clusters[predictor.consensus][:-1]
    mean, covariance = component_moments(draw, kinds)
    chances = dict(zip(kinds.levels, draw.chances(draw.others.mass[:-1]), strict=True))
    labels, parts, numeric = [], [], kinds.numeric
    units = dict(zip(numeric, np.transpose(numeric_units(kinds)), strict=True))
    for name in kinds.order:
        labels += [(name, kinds.kind_of(name), level) for level in kinds.levels.get(name, [""])]
        if name in chances:
            parts.append((chances[name], chances[name] * (1 - chances[name])))
        else:
            i = numeric.index(name)
            parts.append((mean[:, [i]], covariance[:, [i], i]))
    means, variances = map(np.hstack, zip(*parts, strict=True))
    shift, unit = np.transpose([(0, 1) if name in chances else units[name] for name, *_ in labels])

    def pooled(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        center = np.average(means, 0, sizes)
        return center, np.sqrt(np.average(variances + np.square(means - center), 0, sizes))

    (overall, spread), frames = pooled(draw.sizes), []
    for cluster in range(own.max() + 1):
        center, deviation = pooled(draw.sizes * (own == cluster))
        frame = pd.DataFrame(labels, columns=["column", "kind", "category"])
        frame.insert(0, "cluster", cluster)
        difference = np.divide(center - overall, spread, np.zeros_like(spread), where=spread > 0)
        frame["mean"], frame["sd"] = shift + unit * center, unit * deviation
        frames.append(frame.assign(overall=shift + unit * overall, difference=difference))
    return pd.concat(frames, ignore_index=True)


def telling(profile: pd.DataFrame, most: int = 3, least: float = 0.3) -> str:
    """The columns that set one cluster apart, in words. A category does by being common."""
    strength = profile["difference"].where(profile["category"] != "", profile["difference"].abs())
    ranked = profile.assign(strength=strength).sort_values(
        "strength", ascending=False, kind="stable"
    )
    rows = ranked[ranked["strength"] >= least].drop_duplicates("column")[:most].itertuples()
    return "; ".join(
        f"{row.column} {_printable(row.category)} {row.mean:.0%} ({row.overall:.0%})"
        if row.category
        else f"{row.column} {row.mean:.4g} ± {row.sd:.3g} ({row.overall:.4g})"
        for row in rows
    )


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def proportions(predictor: Predictor, groups: Sequence[str], level: float) -> pd.DataFrame:
    """Of the first groups. Each draw gives a group's weights a Dirichlet, and so its clusters'."""
    clusters, rng, parts = predictor.size, np.random.default_rng(0), []
    repeats = -(-SIMULATIONS // len(predictor.draws))
    for first in range(0, len(groups), step := max(CELLS // (SIMULATIONS * clusters), 1)):
        cut = slice(first, min(first + step, len(groups)))
        masses = np.array(
            [
                (draw.numbers.count[:, cut].T + draw.numbers.mass) @ np.eye(clusters)[own]
                for draw, own in zip(predictor.draws, predictor.clusters, strict=True)
            ]
        )
        drawn = dirichlet(rng, np.tile(masses, (repeats, 1, 1)))
        mean = (masses / masses.sum(2, keepdims=True)).mean(0)
        parts.append([mean, *np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], 0)])
    index = pd.MultiIndex.from_product([groups, range(clusters)], names=["group", "cluster"])
    columns = np.concatenate(parts, 1).reshape(3, -1).T
    return pd.DataFrame(columns, index, ["proportion", "low", "high"]).reset_index()
