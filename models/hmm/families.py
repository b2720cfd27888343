"""Each emission as a conjugate family, for kernels that run many steps without Python.

`values` is (step, entry) in float32, with nothing hidden. For Gaussians a row is (1, inputs, y), or
zeros if the step says nothing of its state. For symbols it is their numbers, or -1.
`totals` is (state, statistic): flattened moments, or counts of symbols.
A Gaussian step may end in counts. Their bins, as `discrete.codes` has them, then end its totals.
A `table` is (parameter, lane) in float32, with one state's parameters in each lane.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.discrete import codes
from franchise.models.draws import TINY, log_gamma_draw
from franchise.models.hierarchy import count_tables, exposure
from franchise.models.jit import inline, int64, kernel, uint64
from franchise.models.lanes import WIDTH, load, spread, store


class Family(NamedTuple):
    inputs: int  # of a Gaussian's regression, with the 1; or 0 for symbols
    prior: np.ndarray  # the inputs' precisions and then the scales; or each symbol's pseudo-count
    degrees: float
    rounding: np.ndarray  # (entry,): the variance that it adds
    edges: np.ndarray  # (column + 1,): of the symbols
    shape: float  # of the Gamma prior of each scale, or of η. With 0 they are fixed
    rate: float
    least: float  # of a scale
    bins: np.ndarray = np.zeros(0)  # the prior's mass, for the counts
    dispersion: np.ndarray = np.zeros(0)


@inline
def add_step(
    family: Family, values: np.ndarray, t: int, totals: np.ndarray, k: int, weight: float
) -> None:
    if not family.inputs:
        codes.add_row(0, values, t, totals, k, weight)
        return
    codes.add_counts(len(family.dispersion), values, t, totals, k, weight)
    step, state, size = uint64(t), uint64(k), len(family.prior)
    for i in range(size):
        scaled = weight * values[step, i]
        for j in range(i + 1):  # only the lower triangle is ever read
            totals[state, uint64(i * size + j)] += scaled * values[step, j]
        totals[state, uint64(i * size + i)] += weight * values[step, 0] * family.rounding[i]


@inline
def log_rising(mass: float, count: float) -> float:
    return math.lgamma(mass + count) - math.lgamma(mass) if count else 0.0


@kernel
def _root(family: Family, moments: np.ndarray) -> np.ndarray:
    """The lower Cholesky factor of the moments plus the prior's."""
    size = len(family.prior)
    root = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            rest = moments[i * size + j]
            for m in range(j):
                rest -= root[i, m] * root[j, m]
            root[i, j] = rest / root[j, j] if j < i else math.sqrt(max(rest, 0) + family.prior[i])
    return root


@kernel
def log_evidence(family: Family, total: np.ndarray) -> float:
    """Of one state's steps, with its parameters integrated out."""
    found, prior, inputs = 0.0, family.prior, family.inputs
    if not inputs:
        for column in range(len(family.edges) - 1):
            mass = count = 0.0
            for i in range(family.edges[column], family.edges[column + 1]):
                found += log_rising(prior[i], total[i])
                mass, count = mass + prior[i], count + total[i]
            found -= log_rising(mass, count)
        return found
    root, count = _root(family, total), total[0]
    for i in range(inputs):
        found += (len(prior) - inputs) * (math.log(prior[i]) / 2 - math.log(root[i, i]))
    for i in range(inputs, len(prior)):
        found += (family.degrees * math.log(prior[i]) - count * math.log(math.pi)) / 2
        found -= (family.degrees + count) * math.log(root[i, i])
        found += log_rising((family.degrees - i + inputs) / 2, count / 2)
    return found + codes.log_evidence_of_counts(family.bins, family.dispersion, total)


@kernel
def new_table(family: Family, lanes: int) -> np.ndarray:
    size = len(family.prior)
    rows = size * (size - family.inputs if family.inputs else 1) + len(family.bins)
    return np.zeros((rows + 1, lanes), np.float32)


@kernel
def fill_lane(
    rng: Generator, family: Family, total: np.ndarray, table: np.ndarray, lane: int, drawn: np.bool
) -> None:
    """With a state's parameters: `drawn` from their posterior, or else central ones."""
    if family.inputs:
        _fill_gaussian(rng, family, _root(family, total), total[0], table, lane, drawn)
        _fill_counts(rng, family, total, table, lane, drawn)
    else:
        _fill_symbols(rng, family, total, table, lane, drawn)


@inline
def _fill_gaussian(
    rng: Generator,
    family: Family,
    root: np.ndarray,
    count: float,
    table: np.ndarray,
    lane: int,
    drawn: np.bool,
) -> None:
    """The triangular map from a row to its white residuals, and last the log density at 0.

    It is Bartlett's factor over `root`. Each row is solved in the upper triangle that is unused.
    """
    size, log_peak = len(root), 0.0
    for i in range(family.inputs, size):
        degrees, first = family.degrees + count - (size - 1 - i), (i - family.inputs) * size
        square = 2 * math.exp(log_gamma_draw(rng, degrees / 2)) if drawn else degrees
        root[0, i] = math.sqrt(square) / root[i, i]
        log_peak += math.log(root[0, i])
        for j in range(i, -1, -1):
            slope = root[0, i]
            if j < i:
                slope = rng.standard_normal() if drawn else 0.0
                for m in range(j + 1, i + 1):
                    slope -= root[0, m] * root[m, j]
                slope /= root[j, j]
            if j:
                root[0, j] = slope
            table[first + j, lane] = slope
            log_peak -= family.rounding[j] * slope**2 / 2
    table[-1, lane] = log_peak


@inline
def _fill_counts(
    rng: Generator, family: Family, total: np.ndarray, table: np.ndarray, lane: int, drawn: np.bool
) -> None:
    """In the rows before the last."""
    for i in range(-len(family.dispersion), 0):
        stops = family.bins[2 * i] + family.dispersion[i] * total[2 * i]
        goes = family.bins[2 * i + 1] + total[2 * i + 1]
        odds = (
            log_gamma_draw(rng, goes) - log_gamma_draw(rng, stops)
            if drawn
            else math.log(goes / stops)
        )
        table[2 * i - 1, lane] = -family.dispersion[i] * np.logaddexp(0, odds)
        table[2 * i, lane] = max(-np.logaddexp(0, -odds), math.log(TINY))


@inline
def _fill_symbols(
    rng: Generator, family: Family, total: np.ndarray, table: np.ndarray, lane: int, drawn: np.bool
) -> None:
    """Log probabilities. The last row stays 0, for an empty cell."""
    for column in range(len(family.edges) - 1):
        first, end = family.edges[column], family.edges[column + 1]
        top, whole = -np.inf, 0.0
        for i in range(first, end):
            mass = family.prior[i] + total[i]
            table[i, lane] = max(log_gamma_draw(rng, mass), -1e30) if drawn else math.log(mass)
            top = max(top, table[i, lane])
        for i in range(first, end):
            whole += math.exp(table[i, lane] - top)
        for i in range(first, end):
            table[i, lane] = max(table[i, lane] - top - math.log(whole), math.log(TINY))


@kernel
def weigh(family: Family, table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(step, lane) log likelihoods, but for a term that all lanes share."""
    fits, counts = np.empty((len(values), table.shape[1]), np.float32), len(family.dispersion)
    for lane in range(0, table.shape[1], WIDTH):
        if family.inputs:
            for t in range(0, len(values), 4):
                _weigh_four(family.inputs, len(family.prior), table, lane, values, t, fits)
            for t in range(len(values) * (counts > 0)):
                fit = codes.weigh_counts(table, counts, values, t, lane)
                store(fits, (t, lane), load(fits, (t, lane)) + fit)
            continue
        for t in range(len(values)):
            store(fits, (t, lane), codes.weigh_row(table, 0, values, t, lane))
    return fits


@inline
def _weigh_four(
    inputs: int,
    size: int,
    table: np.ndarray,
    lane: int,
    values: np.ndarray,
    first: int,
    fits: np.ndarray,
) -> None:
    """Four steps share the cost of these short loops."""
    last = len(values) - 1
    p, q = uint64(first), uint64(min(first + 1, last))
    r, s = uint64(min(first + 2, last)), uint64(min(first + 3, last))
    sum_p = sum_q = sum_r = sum_s = spread(0.0)
    for i in range(inputs, size):
        a = b = c = d = spread(0.0)
        for j in range(i + 1):
            slope = load(table, ((i - inputs) * size + j, lane))
            a, b = a + slope * values[p, j], b + slope * values[q, j]
            c, d = c + slope * values[r, j], d + slope * values[s, j]
        sum_p, sum_q, sum_r, sum_s = sum_p + a * a, sum_q + b * b, sum_r + c * c, sum_s + d * d
    log_peak = load(table, (len(table) - 1, lane))
    store(fits, (p, lane), log_peak * values[p, 0] - sum_p * 0.5)
    store(fits, (q, lane), log_peak * values[q, 0] - sum_q * 0.5)
    store(fits, (r, lane), log_peak * values[r, 0] - sum_r * 0.5)
    store(fits, (s, lane), log_peak * values[s, 0] - sum_s * 0.5)


@inline
def draw_scales(rng: Generator, family: Family, table: np.ndarray, states: int) -> None:
    """In place, given the covariances in the first lanes. One under the least is refused."""
    size, shape = len(family.prior), family.shape + states * family.degrees / 2
    for j in range(family.inputs, size):
        rate = family.rate
        for i in range(j, size):
            for lane in range(states):
                rate += table[(i - family.inputs) * size + j, lane] ** 2 / 2
        scale = math.exp(log_gamma_draw(rng, shape)) / rate
        family.prior[j] = scale if scale >= family.least else family.prior[j]


@kernel
def draw_eta(rng: Generator, family: Family, totals: np.ndarray) -> None:
    """In place, as the sum of a column's pseudo-counts, with the probabilities integrated out."""
    eta, shape, rate = 0.0, family.shape, family.rate
    for i in range(family.edges[1]):
        eta += family.prior[i]
    for k in range(len(totals)):
        for column in range(len(family.edges) - 1):
            customers = 0
            for i in range(family.edges[column], family.edges[column + 1]):
                shape += count_tables(rng, int64(totals[k, i]), family.prior[i])
                customers += int64(totals[k, i])
            rate += exposure(rng, eta, customers)
    change = math.exp(log_gamma_draw(rng, shape)) / rate / eta
    for i in range(len(family.prior)):
        family.prior[i] *= change
