"""Fitted founders, and the phase that they give."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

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
from franchise.haplotypes._genotypes import IDENTITY
from franchise.haplotypes._vcf import check_vcf_output, write_phased
from franchise.haplotypes._windows import runs
from franchise.pipeline.pools import Pool
from franchise.pipeline.results import dataset

if TYPE_CHECKING:
    from distributed import Client

SHOWN = 8


class Fit(result.Fit[xr.Dataset]):
    """Founders, numbered from 0 within each window, commonest first.

    `score` is the mean log likelihood of a sample's genotypes, in nats.
    """

    _terms = Terms("sample", "founder")

    def predict(
        self,
        data: Any,
        *,
        output: str | os.PathLike[str] | None = None,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> xr.Dataset:
        """New samples' `haplotype` and `confidence`, at the markers that the fit has too.

        Their records are also written to `output`, if given: a .vcf, .vcf.gz or .bcf file.
        """
        with self._reading(data), open_pool(placement, client) as pool:
            return self._predict(data, pool, None if output is None else Path(output))

    def _predict(self, data: Any, pool: Pool, output: Path | None = None) -> xr.Dataset:
        if output:
            check_vcf_output(output)
        new = _evaluate.read_new(self.tree, data, self.settings["region"])
        phased = _evaluate.phase(self.tree, new.alleles, self.settings["refine"], pool)
        haplotype, confidence = (array[:, new.fitted] for array in phased)
        markers = new.genotypes.markers.iloc[new.given]
        if output:
            records = markers["record"].to_numpy()
            write_phased(new.genotypes.copy, records, haplotype, confidence, output)
        found = {"sample": new.genotypes.samples, "haplotype": haplotype, "confidence": confidence}
        found |= {name: markers[name].to_numpy() for name in IDENTITY}
        return dataset(_schema.DATA | _schema.PHASE, found).set_coords(IDENTITY)

    def _score(self, data: Any, pool: Pool) -> float:
        new = _evaluate.read_new(self.tree, data, self.settings["region"])
        return float(_evaluate.log_likelihood(self.tree, new.alleles, pool).mean())

    def founders(self) -> pd.DataFrame:
        """A row for each window, founder and population: its frequency, and who else has it."""
        summary = self.tree["summary"].to_dataset()
        names = ["frequency", "frequency_low", "frequency_high", "present", "shared", "mutation"]
        frame = summary[names].to_dataframe(["window", "founder", "population"]).dropna()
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
                "The phase was refined by copying between samples, which is no posterior draw."
                if self.settings["refine"]
                else "The phase is the posterior's own, unrefined."
            ),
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

    def _write_predictions(self, inputs: list[Path], output: Path, **options: Any) -> None:
        self.predict(inputs, output=output, **options)


def write_csv(fit: Fit, path: Path) -> None:
    write_tables({"founders": fit.founders(), "windows": fit._windows()}, path)


def write_vcf(fit: Fit, path: Path) -> None:
    data, summary = fit.tree["constant_data"], fit.tree["summary"]
    arrays = data["vcf"], data["record"], summary["haplotype"], summary["confidence"]
    copy, record, haplotype, confidence = (array.to_numpy() for array in arrays)
    write_phased(copy, record, haplotype, confidence, path)
