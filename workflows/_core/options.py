"""Options, declared once for the flag, the keyword and the job file."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator
from typing_extensions import TypedDict

from franchise._formats.corpus.options import Metadata
from franchise._formats.settings import Source, option
from franchise._formats.structures.options import Frames


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class Placement(TypedDict, total=False):
    """Where work runs. It never changes a result."""

    workers: Annotated[
        int | None,
        option("Threads, or cluster workers. Default: all cores.", ge=1, le=10_000),
    ]
    cluster: Annotated[
        str | None,
        BeforeValidator(_as_text),
        option("A profile's name or file, or a Dask scheduler's address."),
    ]
    wait_seconds: Annotated[
        float,
        option("Stop when a cluster has had no workers for so long.", 3600.0, ge=0, rare=True),
    ]


class RunOptions(Placement, total=False):
    """How a fit runs, without changing its result."""

    overwrite: Annotated[bool, option("Replace a result made from other input or settings.", False)]
    quiet: Annotated[bool, option("Show no progress.", False, rare=True)]
    checkpoint_seconds: Annotated[
        float | None,
        option("Seconds between checkpoints. Default: 10, or more if slow.", gt=0, rare=True),
    ]


class ScoreOptions(Frames, Placement, total=False):
    metadata: Metadata


Features = Annotated[
    Source, option("A folder with NAME.npy for each image: features by (row, column, channel).")
]


class PredictOptions(ScoreOptions, total=False):
    features: Features
    fill: Annotated[bool, option("Also fill the empty cells, in their own columns.", False)]


class ForecastOptions(TypedDict, total=False):
    steps: Annotated[int, option("How many steps or epochs to forecast.", 10, ge=1, le=10_000)]
    level: Annotated[float, option("The probability of each interval.", 0.9, ge=0.01, le=0.99)]
    seed: Annotated[int, option("The seed of the simulations behind the intervals.", 0, ge=0)]


class ExportOptions(TypedDict, total=False):
    step: Annotated[
        float | None, option("Degrees between the cells of a grid. Default: 10.", ge=1, le=90)
    ]
    sources: Annotated[str | None, option("The populations that ancestry is traced to, as A,B.")]


class CompareOptions(TypedDict, total=False):
    by: Annotated[str | None, option("What to compare by: a column, or as the job's page says.")]
    reference: Annotated[
        str | None, option("The group that the others are compared with. Default: the first.")
    ]


class Sampling(TypedDict, total=False):
    seed: Annotated[int, option("The same seed gives the same result.", 0, ge=0, lt=2**63)]
    chains: Annotated[int | None, option("Independent runs of the sampler.", ge=1, le=1_000)]
    tune: Annotated[int | None, option("Sweeps to discard first, in each chain.", ge=0, rare=True)]
    draws: Annotated[int | None, option("Sweeps to learn from, in each chain.", ge=1)]


class FitOptions(Sampling, RunOptions, total=False):
    """What every fit takes. A job supplies the defaults that are None here."""

    most_tune: Annotated[
        int | None,
        option(
            "Double tuning while the findings drift, up to this. Default: --tune if given.",
            ge=0,
            rare=True,
        ),
    ]
    capacity: Annotated[
        int | None,
        option("The most components. Default: the job's own.", ge=1, le=16_384, rare=True),
    ]
    shards: Annotated[
        int | None,
        option("Pieces to cut the data into. Default: by its size.", ge=1, le=4_096, rare=True),
    ]


def as_list(value: Any) -> Any:
    """A list of names as one line of CSV."""
    if not isinstance(value, list | tuple):
        return value
    return ",".join('"{}"'.format(n.replace('"', '""')) if "," in n else n for n in map(str, value))


Columns = Annotated[
    str | None,
    BeforeValidator(as_list),
    option("Columns to fit, as A,B. Default: all that suit, unless another option names them."),
]
Counts = Annotated[
    str | None, BeforeValidator(as_list), option("Columns of counts to fit, as A,B.")
]
Epoch = Annotated[
    str | None,
    BeforeValidator(lambda given: str(given) if type(given) in (int, float) else given),
    option("A period such as month or '5 years', or a number. Default: the data's own step."),
]
Group = Annotated[str | None, option("A column whose values name the groups.")]
Alpha = Annotated[
    float | None,
    option(
        "Fix how closely groups follow the shared weights. Default: learned.",
        ge=1e-6,
        le=1e9,
        rare=True,
    ),
]
Gamma = Annotated[
    float | None,
    option("Fix how readily components are added. Default: learned.", ge=1e-6, le=1e9, rare=True),
]
Mass = Annotated[
    float | None,
    option("Fix about how many features a row has. Default: learned.", ge=1e-6, le=1e9, rare=True),
]


def with_defaults(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {**options} | {name: value for name, value in defaults.items() if options[name] is None}
