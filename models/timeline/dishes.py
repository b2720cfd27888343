"""What the timeline asks of a kind of dish.

A path is a walk without end in both directions, times the base density of its position at the
cluster's birth. So a birth can move, at the cost of a ratio of base densities. `law` is the walk's
parameters and the base's, and a `block` is one epoch's rows.
"""

from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from franchise.models.timeline.lives import Lives, Paths, Tables


class Dishes(Protocol):
    @property
    def crosses(self) -> bool:
        """Whether two paths can meet and part again."""

    def start(self, rng: Generator, capacity: int) -> tuple[Any, Any]:
        """The first law, and what `first_tables` needs."""

    def first_tables(
        self, rng: Generator, law: Any, opening: Any, blocks: dict[int, Any]
    ) -> list[tuple[Any, np.ndarray]]:
        """Each block as `serve` gives it, and its rows' labels. Equal labels make a cluster."""

    def serve(
        self, rng: Generator, law: Any, block: Any, position: np.ndarray, seats: np.ndarray
    ) -> Any:
        """The block, with the hidden values that seating is conditioned on."""

    def weigh(self, block: Any, position: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """(dish, row) log likelihoods."""

    def weigh_new(self, law: Any, block: Any) -> np.ndarray:
        """(row,): the same, with the dish integrated over the base."""

    def invent(self, rng: Generator, law: Any, block: Any, row: int) -> tuple[Any, Any]:
        """One position and shape, from their posterior given this row alone."""

    def tally(self, rng: Generator, block: Any, seats: np.ndarray, dishes: Any) -> Any:
        """(table, statistic). `dishes` are the tables' positions and shapes, or at first None."""

    def log_base(self, law: Any, position: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Up to a term that the position does not change."""

    def step(self, rng: Generator, law: Any, last: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Steps of the walk, in either direction, after the `last` ones where those are `known`."""

    def redraw(self, rng: Generator, law: Any, paths: Paths, totals: Any) -> Paths:
        """Given each cell's statistics."""

    def learn(self, rng: Generator, law: Any, paths: Paths, tables: Tables, settled: bool) -> Any:
        """The next law. Until `settled`, paths may be estimates in place of draws."""

    def estimate(self, rng: Generator, law: Any, lives: Lives, totals: Any) -> tuple[Any, Paths]:
        """A law and paths to go on from, while tuning."""

    def log_evidence(self, rng: Generator, law: Any, lives: Lives, totals: Any) -> np.ndarray:
        """(cluster,): roughly, with the path integrated out."""

    def features(self, rng: Generator, tables: Tables) -> np.ndarray:
        """(table, feature): near each other for tables that may belong together."""

    def trace(self, law: Any) -> dict[str, float]: ...

    def keep(self, law: Any, paths: Paths, tables: Tables, lives: Lives) -> dict[str, Any]:
        """What prediction needs of the cells of `lives`."""
