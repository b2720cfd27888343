"""Data with known structure, for tests and benchmarks."""

import numpy as np
import pandas as pd


def tracks(seed, rows=15):
    """Two tracks that cross head-on, one that appears, one that vanishes and one that does both."""
    rng, parts = np.random.default_rng(seed), []
    lives = [(0, 24), (0, 24), (8, 24), (0, 14), (5, 17)]
    starts, speeds = (
        [(0, 0), (0, 24), (-4, 28), (24, 4), (30, 30)],
        [(1, 1), (1, -1), (0, -0.7), (-0.6, -0.6), (0, 0)],
    )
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
