"""Data with known structure, for tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import linear_sum_assignment


def tracks(seed, rows=15):
    """Two tracks that cross head-on, one that appears, one that vanishes and one that does both."""
    rng, parts = np.random.default_rng(seed), []
    lives = [(0, 24), (0, 24), (8, 24), (0, 14), (5, 17)]
    starts = [(0, 0), (0, 24), (-4, 28), (24, 4), (30, 30)]
    speeds = [(1, 1), (1, -1), (0, -0.7), (-0.6, -0.6), (0, 0)]
    for track, ((birth, death), start, speed) in enumerate(zip(lives, starts, speeds, strict=True)):
        steps = speed + rng.normal(0, 0.1, (death + 1, 2))
        time = np.repeat(np.arange(birth, death + 1), rows)
        x, y = (start + steps.cumsum(0)[time] + rng.normal(0, 0.7, (len(time), 2))).T
        parts.append(pd.DataFrame({"time": time, "x": x, "y": y, "track": track}))
    return pd.concat(parts, ignore_index=True).sample(frac=1, random_state=seed)


def life_errors(table, summary):
    """In epochs, of the birth and the death of each track's main cluster."""
    for _, rows in table.assign(cluster=summary["row_cluster"].to_numpy()).groupby("track"):
        found = summary.isel(cluster=rows["cluster"].mode()[0])
        yield abs(int(found["birth"]) - rows["time"].min())
        yield abs(int(found["death"]) - rows["time"].max())


def gaussian_clusters(count, rows, columns, seed=0):
    """Each row's cluster, and the rows. Every cluster has a shape of its own."""
    rng = np.random.default_rng(seed)
    truth, values = rng.integers(count, size=rows), rng.normal(size=(rows, columns))
    for k in range(count):
        shape = 0.7 * np.eye(columns) + rng.normal(0, 0.3, (columns, columns))
        values[truth == k] = values[truth == k] @ shape + rng.normal(0, 3, columns)
    return truth, values


def sticky_path(rng, states, length, stay):
    jumps = np.where(rng.random(length) < stay, 0, rng.integers(1, states, length))
    return jumps.cumsum() % states


def gaussian_chain(states, length, seed=0):
    """States on a jittered grid, four standard deviations apart."""
    rng = np.random.default_rng(seed)
    path, grid = sticky_path(rng, states, length, 0.95), np.divmod(np.arange(states), 6)
    means = 4 * np.column_stack(grid) + rng.normal(0, 0.2, (states, 2))
    return path, means[path] + rng.normal(size=(length, 2))


def switching_dynamics(length, seed=0):
    """Three rotations, under noise of four times the size of a step's."""
    rng = np.random.default_rng(seed)
    path, hidden = sticky_path(rng, 3, length, 0.99), rng.normal(size=(length, 2)) @ [1, 1j]
    for t, turn in enumerate(0.98 * np.exp(1j * np.array([0.15, -0.15, 0.5]))[path[1:]], 1):
        hidden[t] += turn * hidden[t - 1]
    return path, np.column_stack([hidden.real, hidden.imag]) + rng.normal(0, 4, (length, 2))


def hamming(truth, found):
    """After the best one-to-one matching."""
    counts = pd.crosstab(np.asarray(truth), np.asarray(found)).to_numpy()
    return 1 - counts[linear_sum_assignment(-counts)].sum() / counts.sum()


def patterns(seed, rows=100, real=False):
    """The four 6 × 6 pictures of Griffiths and Ghahramani's test, each in half the rows."""
    rng, found = np.random.default_rng(seed), np.zeros((4, 2, 3, 2, 3))
    for k, shape in enumerate(["010111010", "111101111", "100110111", "111010010"]):
        found[k, k // 2, :, k % 2] = np.reshape(list(map(int, shape)), (3, 3))
    found = found.reshape(4, 36)
    weights = (rng.random((rows, 4)) < 0.5) * (rng.normal(0, 2, (rows, 4)) if real else 1)
    return found, weights @ found + rng.normal(0, 0.5, (rows, 36))


def pattern_match(truth, found):
    """The worst planted pattern's best cosine with a found one."""
    truth, found = (
        x / np.linalg.norm(x, axis=1, keepdims=True) for x in (truth, np.asarray(found))
    )
    return np.abs(truth @ found.T).max(1).min()


def latent_classes(rows, seed=0, classes=4, numbers=2, categories=6, counts=3, groups=None):
    """A table whose numbers are noise, with a tenth of its cells empty.

    Also each row's class, and its likeliest class under the true parameters. With `groups`, each
    run of so many rows has proportions of its own.
    """
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.full(classes, 8.0))[None].repeat(rows, 0)
    if groups:
        weights = rng.dirichlet(2 * weights[0], -(-rows // groups))[np.arange(rows) // groups]
    truth = (weights.cumsum(1)[:, :-1] < rng.random((rows, 1))).sum(1)
    columns, logs = {}, np.log(weights + 1e-300)
    for i in range(numbers + categories + counts):
        filled = rng.random(rows) > 0.1
        if i < numbers:
            columns[f"x{i}"] = np.where(filled, rng.normal(size=rows), np.nan)
        elif i < numbers + categories:
            chances = rng.dirichlet(np.full(2 + i % 4, 0.6), classes)
            own = (chances.cumsum(1)[truth, :-1] < rng.random((rows, 1))).sum(1)
            logs += filled[:, None] * np.log(chances.T[own])
            columns[f"c{i}"] = pd.Categorical.from_codes(np.where(filled, own, -1), list("abcde"))
        else:
            size = rng.uniform(1, 6)
            stops = size / (size + np.exp(rng.normal(1, 1, classes)))
            own = rng.negative_binomial(size, stops[truth])
            logs += filled[:, None] * stats.nbinom.logpmf(own[:, None], size, stops)
            columns[f"n{i}"] = np.where(filled, own, np.nan)
    columns |= {"group": np.arange(rows) // groups} if groups else {}
    return pd.DataFrame(columns), truth, logs.argmax(1)


def count_chain(length, seed=0):
    """Three states, in two overdispersed counts and a number that tells only the last apart."""
    rng = np.random.default_rng(seed)
    path = sticky_path(rng, 3, length, 0.95)
    means = np.array([[0.5, 8], [6, 1], [15, 12]])[path]
    calls, faults = rng.negative_binomial(4, 4 / (4 + means)).T
    return path, pd.DataFrame({"calls": calls, "faults": faults, "load": rng.normal(path == 2)})
