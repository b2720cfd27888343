"""What the pipeline asks of a model.

One *round* is `share` and `sweep` for every shard, the sum of their statistics, and `update`.
A full sweep is `rounds` of them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.random import Generator

Data_contra = TypeVar("Data_contra", contravariant=True)
Local = TypeVar("Local")
Shared = TypeVar("Shared")
Block = TypeVar("Block")

# Arrays and numbers, alone or in tuples and dicts. They add entry by entry, and a key that only
# one side has is kept as it is.
Statistics = Any


class _Updating(Protocol[Shared]):
    """What every sampler does with its shared state.

    States are arrays and numbers in named tuples, tuples, lists and dicts. All randomness comes
    from the `rng` given, and the model itself never changes: chains use it at the same time.
    """

    @property
    def rounds(self) -> int:
        """Rounds in a full sweep. A model with several keeps its place in the shared state."""
        return 1

    def start(self, rng: Generator) -> Shared:
        """The first shared state of a chain."""

    def share(self, shared: Shared, shard: int) -> Any:
        """What one shard needs of the shared state this round. Only this travels."""
        return shared

    def update(
        self, rng: Generator, shared: Shared, statistics: Statistics, tuned: float
    ) -> Shared:
        """Draw the shared state. `tuned` rises to 1 while tuning; from then on, be exact.

        If tuning is doubled, `tuned` falls from just under 1 to 1/2, and rises again.
        """

    def sizes(self, shared: Shared) -> np.ndarray:
        """The number of customers at each component."""

    def trace(self, shared: Shared) -> Mapping[str, float]:
        """`lp`, and other quantities that ignore the components' labels."""

    def draw(self, shared: Shared) -> Mapping[str, Any]:
        """All that prediction needs of this state. It must not change afterwards."""


class Model(_Updating[Shared], Protocol[Data_contra, Local, Shared]):
    """A sampler whose shards are independent given the shared state."""

    def sweep(
        self, rng: Generator, data: Data_contra, local: Local | None, view: Any
    ) -> tuple[Local, Statistics]:
        """Seat a shard's customers. `local` is None at first, and may be changed in place."""


@runtime_checkable
class Passing(_Updating[Shared], Protocol[Data_contra, Local, Shared, Block]):
    """A sampler with state too large to share. Each shard owns a block of it.

    In place of `sweep`, every block visits every shard, in the order that `ring` gives.
    """

    def lend(
        self, rng: Generator, data: Data_contra, local: Local | None, view: Any
    ) -> tuple[Local, Block]:
        """Begin a shard's round, and give up its block. `local` is None at first."""

    def visit(
        self, rng: Generator, data: Data_contra, local: Local, view: Any, block: Block
    ) -> Block:
        """Seat a shard's customers of one block. `local` is changed in place."""

    def close(
        self, rng: Generator, data: Data_contra, local: Local, view: Any, block: Block, whole: bool
    ) -> tuple[Local, Statistics]:
        """Take the block back. If `whole`, send enough for `describe` to work on the next state."""


Sampler = Model[Any, Any, Any] | Passing[Any, Any, Any, Any]


@runtime_checkable
class Averaging(Protocol):
    """A model whose components last from draw to draw, so that they have means."""

    def describe(self, shared: Any) -> Mapping[str, Any]:
        """Arrays to average over draws, dense or sparse, with components on the first axis."""


@runtime_checkable
class Finishing(Protocol):
    """A model whose shards' states say something of their rows."""

    def finish(self, data: Any, local: Any, view: Any) -> Any:
        """A shard's output, after the last sweep."""


class Part(NamedTuple):
    """A model with its data. A fit is one part, or several that share nothing."""

    model: Sampler
    shards: Sequence[Any]  # each its data, or a `Deferred` that a worker opens
    leave: Callable[[Any], Any] | None = None  # what a worker does with a shard's output


class Plan(NamedTuple):
    """How much to sample. `tune`, `draws` and `thin` count full sweeps."""

    seed: int = 0
    chains: int = 2
    tune: int = 200
    draws: int = 200
    thin: int = 5  # between the draws that are summarized, and at least between those kept
    keep: int = 16  # the most draws that a chain keeps for prediction
    most_tune: int = 0  # tuning doubles while a chain drifts, up to this


class Stream(NamedTuple):
    """Names a chain's random numbers, which depend on neither workers nor timing."""

    seed: int
    part: int
    chain: int

    def rng(self, round_: int, shard: int = -1) -> Generator:
        """The start is round -1, and the update is shard -1."""
        key = self.part, self.chain, round_ + 1, shard + 1
        return Generator(np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key)))
