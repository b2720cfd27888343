"""The founders of all windows, side by side, as a result stores them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import betaincinv

from franchise.haplotypes import _schema
from franchise.haplotypes._cohort import Cohort
from franchise.haplotypes._windows import Window, runs
from franchise.models.haplotypes.calls import ABSENT
from franchise.models.haplotypes.model import Founders
from franchise.models.haplotypes.mosaics import Chromosomes, draw_mosaics
from franchise.pipeline.pieces import Piece, Pieces, put
from franchise.pipeline.record import Record
from franchise.pipeline.results import stack_draws
from franchise.pipeline.staging import Readers, Scratch


class WindowChains(NamedTuple):
    window: Window
    edges: np.ndarray  # of its blocks
    records: list[Record]  # of its chains


def pool_traces(sampled: Sequence[WindowChains]) -> list[Record]:
    """Each chain's traces, which are means over windows but for `lp` and `n_founders`."""
    pooled = []
    for records in zip(*(one.records for one in sampled), strict=True):
        each = {name: np.array([r.traces[name] for r in records]) for name in records[0].traces}
        traces: Any = {name: v.sum(0) if name == "lp" else v.mean(0) for name, v in each.items()}
        pooled.append(Record(traces | {"n_founders": each["n_components"].T}))
    return pooled


def pool_windows(sampled: Sequence[WindowChains]) -> dict[str, Any]:
    """The kept draws."""
    draws = [stack_draws(one.records) for one in sampled]
    return {
        "chain": draws[0]["chain"],
        "draw": draws[0]["draw"],
        "allele": np.concatenate([window["alleles"] for window in draws], 2),
        "jump": np.concatenate([window["jump"] for window in draws], 2),
        "mismatch": np.stack([window["mismatch"] for window in draws], 2),
        "weights": np.stack([window["weights"] for window in draws], 2),
        "block_size": np.concatenate([np.diff(one.edges) for one in sampled]),
    }


def open_windows(tree: xr.DataTree) -> Iterator[tuple[Window, np.ndarray, list[Founders]]]:
    """Each window, its blocks' edges, and its draws, with all populations' weights pooled."""
    data, components = tree["constant_data"], tree["components"]
    allele, jump, mismatch, weights = (
        np.concatenate(components[name].to_numpy()) for name in _schema.FOUNDERS
    )
    weights = np.average(weights, 2, data["population_size"].to_numpy(), keepdims=True)
    ends = np.r_[0, np.cumsum(components["block_size"].to_numpy())]
    spans = map(slice, *(data[f"window_{end}"].to_numpy().tolist() for end in ("start", "stop")))
    first = 0
    for w, window in enumerate(map(Window, spans, runs(data["marker_window"].to_numpy()))):
        last = first + window.span.stop - window.span.start
        a, b = np.searchsorted(ends, [first, last])
        arrays = allele[:, first:last], mismatch[:, w], weights[:, w], jump[:, a:b]
        yield window, ends[a : b + 1] - first, list(map(Founders, *arrays))
        first = last


def chromosomes_of(window: Cohort, samples: slice, edges: np.ndarray) -> Chromosomes:
    """Those that are there: a haploid sample has one."""
    calls = window.get(samples)
    rows = calls.alleles.transpose(0, 2, 1).reshape(2 * len(calls.phased), -1)
    real = (rows != ABSENT).any(1)
    return Chromosomes.of(rows[real], calls.population.repeat(2)[real], edges)


def summarize(sampled: Sequence[WindowChains], phased: Cohort, readers: Readers) -> dict[str, Any]:
    """One chain's founders in each window. Those with fewer than the most are padded with NaN."""
    windows, typical = zip(*(_describe(one, phased.population) for one in sampled), strict=True)
    most = max(len(window["mutation"]) for window in windows)

    def padded(array: np.ndarray) -> np.ndarray:
        padding = [(0, most - len(array))] + [(0, 0)] * (array.ndim - 1)
        return np.pad(array.astype(np.float32), padding, constant_values=np.nan)

    calls = (
        (phased.only(one.window.span), one.window.inner, one.edges, founders)
        for one, founders in zip(sampled, typical, strict=True)
    )
    mosaic = Pieces.of(readers.map(_mosaic, calls))
    alleles = np.hstack([padded(window.pop("founder_allele")) for window in windows])
    index = {"window": range(len(windows)), "founder": range(most)}
    stacked = {name: [padded(window[name]) for window in windows] for name in windows[0]}
    return index | stacked | {"founder_allele": alleles, "mosaic": mosaic}


def _mosaic(
    scratch: Scratch, window: Cohort, core: slice, edges: np.ndarray, founders: Founders
) -> Piece:
    absent = window.calls.get() == ABSENT
    mosaic = np.full(absent.shape, ABSENT, np.int16)
    data = chromosomes_of(window, slice(None), edges)
    paths = draw_mosaics(np.uint64(0), data, founders.copying(edges)).founder
    mosaic[:, ~absent.all(0)] = paths.repeat(np.diff(edges), 1).T
    return put(scratch, np.where(absent, ABSENT, mosaic)[core])


def _agreed(one: WindowChains, sizes: np.ndarray) -> tuple[Record, dict[str, np.ndarray]]:
    """The chain whose common founders most others have too, and its means, commonest first."""
    chains = []
    for record in one.records:
        slots, means = record.means()
        share = means["weight"][slots] @ sizes
        order = np.argsort(-share, kind="stable")
        chains.append({k: v[slots[order]] for k, v in means.items()} | {"share": share[order]})
    spelled = [[row.tobytes() for row in c["alleles"][:, one.window.inner] > 0.5] for c in chains]
    having = Counter(founder for chain in spelled for founder in set(chain))
    for chain, own in zip(chains, spelled, strict=True):
        others = np.array([having[founder] - 1 for founder in own])
        chain["support"] = others / (len(chains) - 1 or np.nan)
    best = np.argmax([np.nan_to_num(chain["support"]) @ chain["share"] for chain in chains])
    return one.records[best], chains[best]


def _describe(one: WindowChains, population: np.ndarray) -> tuple[dict[str, np.ndarray], Founders]:
    groups = one.records[0].sums["weight"].shape[1]
    record, means = _agreed(one, np.bincount(population, minlength=groups))
    weight = np.clip(means["weight"], 1e-12, 1 - 1e-12)
    variance = np.maximum(means["weight_squared"] - weight**2, 1e-12 * weight)
    whole = np.maximum(weight * (1 - weight) / variance - 1, 1e-3)  # of a beta with these moments
    low, high = (betaincinv(weight * whole, (1 - weight) * whole, q) for q in (0.025, 0.975))
    jump = np.mean([draw["jump"] for draw in record.draws.values()], 0)
    typical = Founders(means["alleles"].T > 0.5, means["mutation"] + 1e-4, weight.T, jump)
    return {
        "founder_allele": means["alleles"][:, one.window.inner],
        "mutation": means["mutation"],
        "frequency": weight,
        "frequency_low": low,
        "frequency_high": high,
        "present": means["present"],
        "shared": means["shared"],
        "support": means["support"],
    }, typical
