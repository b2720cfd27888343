"""Filling a table's empty cells: with what is expected, or with draws."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator

from franchise._formats.kinds import Kinds
from franchise._formats.measurements import Measurements
from franchise._formats.tables.cells import key
from franchise.mixture._evaluate import Predictor, chunks_of
from franchise.models.simulating import choose
from franchise.pipeline.pools import Pool, iterate_tasks

LONG_SCALE = 10  # numbers, past which categories are taken for amounts and not for codes


def expected_values(
    predictor: Predictor, kinds: Kinds, values: np.ndarray, groups: np.ndarray, pool: Pool
) -> np.ndarray:
    """Standardized values with means in the empty cells, or categories as `_category` picks."""
    wanted = np.isnan(values).any(1)
    wanted |= np.isin(groups, groups[wanted]) & (groups >= predictor.groups)  # they tell of those
    rows, filled = np.flatnonzero(wanted), values.astype(float)
    chunks = [rows[own] for own in chunks_of(groups[rows], predictor.groups)]
    scales = list(map(kinds.scale_of, kinds.levels))
    calls = ((scales, values[own], groups[own]) for own in chunks)
    for own, found in zip(chunks, iterate_tasks(pool, _expect, predictor, calls), strict=True):
        filled[own] = np.where(np.isnan(values[own]), found, values[own])
    return filled


def _expect(
    predictor: Predictor, scales: list[np.ndarray | None], values: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    first = predictor.draws[0]
    observed = first.observe(values)
    total = sum(one.expected(observed, one.explain(observed, groups)[1]) for one in predictor.draws)
    numbers, bins = np.hsplit(np.divide(total, len(predictor.draws)), [first.numbers.mean.shape[1]])
    categories = map(_category, first.chances(bins), scales)
    return np.column_stack([numbers, *categories, bins[:, first.others.first_count + 1 :: 2]])


def _category(chances: np.ndarray, scale: np.ndarray | None) -> np.ndarray:
    """Each row's likeliest, or on a long scale the one nearest to its mean."""
    if scale is None or len(scale) <= LONG_SCALE:
        return chances.argmax(1)
    return np.abs((chances @ scale)[:, None] - scale).argmin(1)


def drawn_values(
    rng: Generator, predictor: Predictor, values: np.ndarray, groups: np.ndarray, size: int
) -> Iterator[np.ndarray]:
    """So many times, each under parameters of its own."""
    observed = predictor.draws[0].observe(values)
    for number in np.resize(rng.permutation(len(predictor.draws)), size):
        parameters = predictor.draws[number].parameters(rng)
        shares = parameters.draw.numbers.weigh(parameters.log_likelihoods(observed), groups)[1]
        yield parameters.complete(rng, values, choose(rng, shares))


def with_cells(found: Measurements, kinds: Kinds, filled: np.ndarray) -> pd.DataFrame:
    """The table, with its empty cells taken from standardized values. No other cell changes."""
    frame, units = found.table.frame.copy(), kinds.all_units
    places = {key(name): place for place, name in enumerate(frame.columns)}
    for i, name in enumerate(kinds.names):
        if not (empty := np.isnan(own := found.values[:, i])).any():
            continue
        values = np.where(empty, filled[:, i] * units.spread[i] + units.center[i], own)
        if name in kinds.levels:
            cells = frame.iloc[:, places[key(name)]] if key(name) in places else None
            values = _categories(cells, own, values.astype(np.int64), kinds, name)
        elif name in kinds.counts and not (values % 1).any():
            values = values.astype(np.int64)
        if key(name) in places:
            frame.isetitem(places[key(name)], values)
        else:
            frame[name] = values
    return frame


def _categories(
    cells: pd.Series | None, own: np.ndarray, filled: np.ndarray, kinds: Kinds, name: str
) -> np.ndarray:
    """A category is written as the table has it elsewhere, be that as text, a number or a bool."""
    spellings, empty = np.array(kinds.levels[name], object), np.isnan(own)
    if cells is None:
        return spellings[filled]
    if cells.dtype.kind in "iuf" and (scale := kinds.scale_of(name)) is not None:
        spellings = scale.astype(object)
    values = cells.to_numpy(object, copy=True)
    known = np.flatnonzero(own < len(spellings))
    spellings[filled[known]] = values[known]
    values[empty] = spellings[filled[empty]]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return pd.Categorical(
            values, cells.cat.categories.union(pd.unique(values), False), cells.cat.ordered
        )
    return pd.Series(values).infer_objects().array
