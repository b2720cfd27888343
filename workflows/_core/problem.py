"""What a fit asks of a job."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from franchise.pipeline.comparison import Comparison
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool
from franchise.pipeline.protocol import Part, Plan
from franchise.pipeline.record import Record
from franchise.pipeline.results import Contents
from franchise.pipeline.runs import Outcome
from franchise.pipeline.staging import Readers

__all__ = [
    "Comparison",
    "Contents",
    "Outcome",
    "Part",
    "Plan",
    "Pool",
    "Problem",
    "Readers",
    "Setup",
    "Stage",
    "records_of",
]


class Setup(NamedTuple):
    parts: list[Part]
    kept: int  # the most draws to keep for prediction, over all chains
    thin: int = 5


class Problem(Protocol):
    """A job's input. It is read first, since a checkpoint of that input may hold its settings."""

    description: str  # of the input, for the user
    checksum: str  # of its values as parsed: what is computed from them differs between machines
    defaults: dict[str, Any]  # for the options that are None

    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        """Read the input, and fill in the options that decide how."""

    def set_up(self, options: dict[str, Any]) -> Setup:
        """Cut the input into shards, with every option filled in."""

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        """What the result holds, from each part's chains."""


# Runs other chains, with checkpoints: it takes a name for them, a line for the user, and the work.
Stage = Callable[[str, str, list[Part], Plan], Iterator[list[Outcome]]]


@runtime_checkable
class Staged(Protocol):
    """A problem whose own parts need the outcome of other chains."""

    def prepare(self, stage: Stage) -> list[Part]:
        """The parts, in place of those of `set_up`. They must not depend on `draws`."""


def records_of(chains: Sequence[Outcome]) -> list[Record]:
    return [chain.record for chain in chains]


def usual_defaults(problem: Problem, options: Mapping[str, Any]) -> dict[str, Any]:
    """A given `tune` is not lengthened unasked, and a given `most_tune` is not passed."""
    tune, most, defaults = options["tune"], options["most_tune"], problem.defaults
    if tune is not None and most is not None and tune > most:
        raise InputError(f"option 'tune' is {tune}, which is more than most_tune")
    first = defaults["tune"] if most is None else min(defaults["tune"], most)
    return defaults | {
        "tune": first,
        "most_tune": defaults.get("most_tune", first) if tune is None else tune,
    }
