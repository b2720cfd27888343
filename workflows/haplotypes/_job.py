"""The phase of genotypes, and the founder haplotypes that populations share.

INPUT is VCF or BCF. `franchise export RESULT --format vcf` then writes it in phase.

Example: franchise fit haplotypes cohort.vcf.gz --populations populations.tsv -o founders.nc
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import Alpha, FitOptions, Gamma
from franchise._core.report.sections import Section
from franchise._formats.settings import Source, option

if TYPE_CHECKING:
    from distributed import Client

    from franchise.haplotypes._result import Fit


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    populations: Annotated[Source, option("A table with the columns sample and population.")]
    region: Annotated[str | None, option("Use only this part, such as chr12:20800000-21000000.")]
    map: Annotated[Source, option("A genetic map. Default: 1 cM a megabase.")]
    reference: Annotated[Source, option("A phased VCF or BCF of other samples to learn from.")]
    recombination: Annotated[bool, option("Let a chromosome be a mosaic of founders.", True)]
    refine: Annotated[bool, option("End by letting samples copy from each other.", True)]
    window_markers: Annotated[
        int | None,
        option(
            "The most markers that share founders. Default: 192, or 48 without recombination.",
            ge=8,
            le=10_000,
        ),
    ]
    alpha: Alpha
    gamma: Gamma


def fit(
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> "Fit":
    """Fit to paths, or to a (marker, sample, 2) array of alleles with -1 for a missing one.

    The result is also written to `output`, if given. With a `client`, its cluster does the work.
    """
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.haplotypes import _problem, _result, _schema

    exports: dict[str, Callable[..., None]] = {"vcf": _result.write_vcf, "csv": _result.write_csv}
    return Code(_problem.Problem, _schema, _result.Fit, exports)


def _sections(fit: "Fit") -> list[Section]:
    from franchise.haplotypes._sections import sections

    return sections(fit)


JOB = Job("haplotypes", __doc__, Options, _code, _sections)
