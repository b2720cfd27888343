"""Fitted founders, and the phase that they give."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from franchise._core import result
from franchise._core.frames import write_tables
from franchise._core.options import Placement
from franchise._core.placement import open_pool
from franchise._core.verdict import Terms
from franchise._formats.prose import align, count
from franchise.haplotypes import _evaluate, _schema
from franchise.haplotypes._ancestry import ancestry
from franchise.haplotypes._evaluate import New
from franchise.haplotypes._matching import IDENTITY
from franchise.haplotypes._windows import runs
from franchise.haplotypes._writing import Phase, check_vcf_output, write_phased
from franchise.pipeline.pieces import Pieces
from franchise.pipeline.pools import Pool
from franchise.pipeline.results import by_group, dataset
from franchise.pipeline.staging import Readers, Scratch

if TYPE_CHECKING:
    from distributed import Client

SHOWN = 8
COMMON, GOOD_QUALITY = 0.05, 0.8


class Fit(result.Fit[xr.Dataset]):
    """The samples' phase, and the founders that they descend from.

    Founders are numbered from 0 within each window, commonest first. `score` is the mean log
    likelihood of a sample's genotypes, in nats.

    Example:
        >>> fit = franchise.haplotypes.fit("genotypes.vcf.gz", populations="populations.tsv")
        >>> fit.export("vcf", "phased.vcf.gz")
    """

    _terms = Terms("sample", "founder")
    _needs: ClassVar = {
        group: tuple(name for name in schema if not name.startswith(_schema.OPTIONAL))
        for group, schema in by_group(_schema).items()
    }

    def predict(
        self,
        data: Any,
        *,
        output: str | os.PathLike[str] | None = None,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> xr.Dataset:
        """Phase new samples, each alone, by copying from the fit's haplotypes.

        Args:
            data: VCF or BCF files, or a (marker, sample, 2) array of alleles.
            output: Where to write their phased records: a .vcf, .vcf.gz or .bcf file.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            The samples' `haplotype` and `confidence`, at the markers that the fit has too.

        Example:
            >>> phased = fit.predict("genotypes.vcf.gz")["haplotype"]
        """
        with self._reading(data), open_pool(placement, client) as pool:
            return self._predict(data, pool, None if output is None else Path(output))

    def _predict(self, data: Any, pool: Pool, output: Path | None = None) -> xr.Dataset:
        new, phase = self._phase(data, Readers(pool), output)
        used = np.flatnonzero(new.row >= 0)
        haplotype, confidence = (rows.swapaxes(0, 1) for rows in _take(phase, new.swapped, used))
        markers = new.genotypes.markers.iloc[new.row[used]]
        found = {"sample": new.genotypes.samples, "haplotype": haplotype, "confidence": confidence}
        found |= {name: markers[name].to_numpy() for name in IDENTITY}
        return dataset(_schema.DATA | _schema.PHASE, found).set_coords(IDENTITY)

    def _write_predictions(self, inputs: list[Path], output: Path, **options: Any) -> None:
        """On a cluster, the pieces wait in a folder beside the output."""
        client = options.pop("client", None)
        check_vcf_output(output)
        beside = TemporaryDirectory(prefix=".franchise-", dir=output.parent.absolute())
        with beside as folder, open_pool(options, client) as pool:
            self._phase(
                inputs, Readers(pool, Scratch(Path(folder) if pool.pinned else None)), output
            )

    def _phase(self, data: Any, readers: Readers, output: Path | None) -> tuple[New, Pieces]:
        if output:
            check_vcf_output(output)
        new = _evaluate.read_new(self.tree, data, self.settings["region"], readers)
        phase = _evaluate.phase(self.tree, new, self.settings["refine"])
        if output:
            order = np.argsort(new.row, kind="stable")[(new.row < 0).sum() :]  # as ALTs are listed
            record = new.genotypes.markers["record"].to_numpy()[new.row[order]]
            found = Phase(
                new.genotypes.copy.get(), record, lambda m: _take(phase, new.swapped, order[m])
            )
            write_phased(found, None, output)
        return new, phase

    def _score(self, data: Any, pool: Pool) -> float:
        new = _evaluate.read_new(self.tree, data, self.settings["region"], Readers(pool))
        return float(_evaluate.log_likelihood(self.tree, new).mean())

    def ancestry(self, sources: str | None = None) -> pd.DataFrame:
        """Trace each stretch of each haplotype to a source population.

        Args:
            sources: The populations, as "A,B". By default they are those of the reference if it has
                several, and otherwise all but those called admixed, mixed, unknown or "?".

        Returns:
            A row for each haplotype and stretch, with a column of chances for each source.

        Example:
            >>> table = fit.ancestry("CEU,YRI")
        """
        with open_pool({}) as pool:
            return ancestry(self.tree, sources, pool)

    def founders(self) -> pd.DataFrame:
        """List the founders.

        Returns:
            A row for each `window`, `founder` and `population`, with its `frequency` and interval,
            its `support` across chains, the chance that it is `shared`, and its `alleles`.

        Example:
            >>> common = fit.founders().query("frequency > 0.05")
        """
        summary = self.tree["summary"].to_dataset()
        names = ["frequency", "frequency_low", "frequency_high", "present", "shared", "mutation"]
        names += [name for name in ["support"] if name in summary]
        frame = (
            summary[names]
            .to_dataframe(["window", "founder", "population"])
            .dropna(subset="mutation")
        )
        frame, alleles = frame.reset_index(), summary["founder_allele"].to_numpy()
        cores = runs(self.tree["constant_data"]["marker_window"].to_numpy())
        spelled = [
            np.where(alleles[k, cores[w]] > 0.5, b"A", b"R").tobytes().decode()
            for w, k in zip(frame["window"], frame["founder"], strict=True)
        ]
        return self._windows()[["window", "chrom", "start", "end"]].merge(
            frame.assign(alleles=spelled)
        )

    def _windows(self) -> pd.DataFrame:
        data = self.tree["constant_data"].to_dataset()[["marker_window", "chrom", "position"]]
        by_window = data.to_dataframe().groupby("marker_window")
        frame = by_window.agg(
            chrom=("chrom", "first"), start=("position", "first"), end=("position", "last")
        )
        counts = self.tree["posterior"]["n_founders"].to_numpy().reshape(-1, len(frame))
        low, middle, high = np.quantile(counts, [0.025, 0.5, 0.975], 0, method="nearest")
        frame = frame.assign(founders=middle, founders_low=low, founders_high=high)
        return frame.rename_axis("window").reset_index()

    def _findings(self) -> list[str]:
        summary, windows = self.tree["summary"], self._windows()
        sizes, confidence = summary.sizes, summary["confidence"].to_numpy()
        confidence = confidence[~np.isnan(confidence)]
        several = sizes["population"] > 1
        findings = [
            f"{count(sizes['sample'], 'sample')} of {count(sizes['population'], 'population')}, "
            f"at {count(sizes['marker'], 'marker')}.",
            f"Of {count(len(confidence), 'heterozygote')}, {(confidence < 0.9).sum():,} have a "
            f"phase less than 90% sure, and about {(1 - confidence).sum():,.0f} should be wrong. "
            + (
                "The phase comes from copying between samples, which is no posterior draw."
                if self.settings["refine"]
                else "The phase is the posterior's own, unrefined."
            ),
            *self._on_imputing(),
            *self._on_support(),
            f"Founders are per window. In {count(len(windows), 'window')}, with 95% intervals:",
        ]
        rows = [["window", "place", "founders", *(["shared", "private"] if several else [])]]
        for w in windows.head(SHOWN).itertuples():
            shared = summary["shared"].to_numpy()[w.window]
            rows.append(
                [str(w.window), f"{w.chrom}:{w.start}-{w.end}"]
                + [f"{w.founders} ({w.founders_low}-{w.founders_high})"]
                + [str((shared > 0.5).sum()), str((shared <= 0.5).sum())] * several
            )
        if len(windows) > SHOWN:
            rows.append(["", f"and {len(windows) - SHOWN:,} more", *[""] * (len(rows[0]) - 2)])
        return [*findings, align(rows, "><>>>"[: len(rows[0])])]

    def _on_support(self) -> list[str]:
        summary = self.tree["summary"]
        if "support" not in summary or summary["support"].isnull().all():
            return []
        sizes = self.tree["constant_data"]["population_size"].to_numpy()
        common = summary["frequency"].to_numpy() @ sizes > COMMON * sizes.sum()
        firm = np.count_nonzero(summary["support"].to_numpy()[common] > 0.5)
        return [
            f"Of {count(common.sum(), 'founder')} above {COMMON:.0%}, {firm:,} are in most other "
            "chains too, allele for allele. Report only those."
        ]

    def _on_imputing(self) -> list[str]:
        if (quality := self.tree["summary"].get("imputed_quality")) is None:
            return []
        good = int((quality >= GOOD_QUALITY).sum())
        imputed = count(quality.size, "more marker")
        return [f"Imputed {imputed}, of which {good:,} have a DR2 of {GOOD_QUALITY} or more."]


def _take(phase: Pieces, swapped: np.ndarray, markers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the new samples' own REF and ALT."""
    haplotypes, confidence = phase.take(markers)
    return haplotypes ^ (swapped[markers, None, None] & (haplotypes >= 0)), confidence


def write_csv(fit: Fit, path: Path) -> None:
    write_tables({"founders": fit.founders(), "windows": fit._windows()}, path)


def write_vcf(fit: Fit, path: Path) -> None:
    data, summary = fit.tree["constant_data"], fit.tree["summary"].to_dataset()

    def take(markers: np.ndarray) -> tuple:
        run, own = slice(markers.min(), markers.max() + 1), markers - markers.min()
        return tuple(summary[name][:, run].to_numpy().swapaxes(0, 1)[own] for name in _schema.PHASE)

    imputed = summary if "imputed_percent" in summary else None
    write_phased(Phase(data["vcf"].to_numpy(), data["record"].to_numpy(), take), imputed, path)
