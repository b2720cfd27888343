"""The order in which a model's blocks visit its shards.

Shard s of S works on blocks s, s + 1, …, s − 1, and block b visits shards b, b − 1, …, b + 1, both
modulo S. Those orders alone fix the result. So a run of shards can work through a run of blocks
before it passes them on, and sends as many parcels in a round as there are runs, not shards.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Visit = Callable[[Any], Any]  # one shard's work on a block


class Parcel(NamedTuple):
    """The blocks that one run of shards owns."""

    first: int  # the number of the first
    blocks: list[Any]


def set_out(visits: Sequence[Visit], own: Parcel) -> Parcel:
    """Each of a run's own blocks visits its owner and the shards before it."""
    return Parcel(own.first, [_tour(visits[: i + 1], b) for i, b in enumerate(own.blocks)])


def pass_through(visits: Sequence[Visit], other: Parcel) -> Parcel:
    return Parcel(other.first, [_tour(visits, block) for block in other.blocks])


def come_home(visits: Sequence[Visit], own: Parcel) -> Parcel:
    """Having been through all other runs, each block visits the shards after its owner."""
    return Parcel(own.first, [_tour(visits[i + 1 :], b) for i, b in enumerate(own.blocks)])


def _tour(visits: Sequence[Visit], block: Any) -> Any:
    for visit in reversed(visits):
        block = visit(block)
    return block
