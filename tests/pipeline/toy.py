"""A model with several rounds, state in its shards, keyed statistics and sums of floats."""

import numpy as np

from franchise.pipeline.protocol import Part


class Toy:
    rounds = 2

    def start(self, rng):
        return {"level": rng.random(3), "turn": 0}

    def share(self, shared, shard):
        return shared["level"][(shard + shared["turn"]) % 3]

    def sweep(self, rng, data, local, view):
        local = np.zeros(len(data)) if local is None else local
        local += np.sin(view * data) + rng.standard_normal(len(data))
        return local, {len(data) % 3: local.sum() * 10.0 ** rng.integers(8)}

    def update(self, rng, shared, statistics, tuned):
        level = np.array([np.cos(statistics.get(key, 0)) for key in range(3)]) + rng.random(3)
        return {"level": level, "turn": shared["turn"] + 1}

    def sizes(self, shared):
        return (shared["level"] > 0).astype(int)

    def trace(self, shared):
        return {"lp": shared["level"].sum(), "turn": shared["turn"]}

    def draw(self, shared):
        return {"level": shared["level"]}

    describe = draw

    def finish(self, data, local, view):
        return local.copy()


class RingToy(Toy):
    """Each visit changes the shard and the block, so any other order gives another result."""

    rounds = 1

    def lend(self, rng, data, local, view):
        local = local or {"own": np.zeros(len(data)), "block": rng.random()}
        return local, local["block"]

    def visit(self, rng, data, local, view, block):
        local["own"] = np.sin(3 * local["own"] + block + view * data) + rng.random(len(data))
        return np.cos(5 * block + local["own"].sum())

    def close(self, rng, data, local, view, block, whole):
        return local | {"block": block}, {len(data) % 3: block * 10.0 ** rng.integers(8) + whole}


def ring_part(shards=7):
    return toy_part(shards)._replace(model=RingToy())


def toy_part(shards=7):
    return Part(Toy(), [np.arange(size + 1.0) for size in range(shards)])


def flatten(parts):
    """Everything in the outcomes of some parts, in a form that NumPy compares."""
    return [[(vars(chain.record), chain.rows) for chain in part] for part in parts]
