"""The phase of genotypes, and their founder haplotypes.

INPUT is VCF or BCF. `franchise export RESULT --format vcf` then writes it in phase.

Example: franchise fit haplotypes genotypes.vcf.gz --populations populations.tsv -o founders.nc
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, FitOptions, Gamma
from franchise._formats.settings import Source, option

if TYPE_CHECKING:
    from franchise.haplotypes._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    populations: Annotated[Source, option("A table with the columns sample and population.")]
    region: Annotated[str | None, option("Use only this part, such as chr12:20800000-21000000.")]
    map: Annotated[Source, option("A genetic map. Default: 1 cM a megabase.")]
    reference: Annotated[Source, option("A phased VCF or BCF of other samples to learn from.")]
    impute: Annotated[bool, option("Also impute the markers that only the reference has.", False)]
    multiallelic: Annotated[
        bool | None, option("Phase records with several ALT alleles too. Default: yes.", rare=True)
    ]
    recombination: Annotated[
        bool, option("Let a chromosome be a mosaic of founders.", True, rare=True)
    ]
    refine: Annotated[
        bool, option("Phase by letting samples copy from each other.", True, rare=True)
    ]
    founders_on: Annotated[
        Literal["haplotypes", "genotypes"] | None,
        option(
            "Fit founders to the phased haplotypes (the default), or to the unphased calls.",
            rare=True,
        ),
    ]
    window_markers: Annotated[
        int | None,
        option(
            "The most markers that share founders. Default: 192, or 48 without recombination.",
            ge=8,
            le=10_000,
            rare=True,
        ),
    ]
    alpha: Alpha
    gamma: Gamma


def _code() -> "Code[Fit]":
    from franchise.haplotypes import _problem, _result, _schema, _sections

    exports: dict[str, Callable[..., None]] = {
        "vcf": _result.write_vcf,
        "csv": _result.write_csv,
        "ancestry": _sections.write_ancestry,
    }
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("haplotypes", __doc__, Options, _code)
fit = fit_function(
    JOB,
    Options,
    "paths, or a (marker, sample, 2) array of alleles with -1 for a missing one",
    '"genotypes.vcf.gz", populations="populations.tsv"',
)
