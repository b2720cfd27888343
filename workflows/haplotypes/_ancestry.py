"""Local ancestry, from a result's haplotypes and their populations."""

import csv
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from franchise._core.frames import led_by
from franchise._formats.prose import suggest
from franchise.haplotypes._evaluate import known_haplotypes
from franchise.haplotypes._windows import runs
from franchise.models.haplotypes.ancestry import Chromosome, Sources, fit_scale, local_ancestry
from franchise.models.haplotypes.bits import WORD, pack_pairs
from franchise.models.haplotypes.calls import ABSENT
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool, map_tasks
from franchise.pipeline.shards import even_cuts

STRETCH = 0.1  # centimorgans, for which one chance is given
READ_AT_ONCE = 128 * WORD  # markers
USUAL_JUMPS = 2.0  # a centimorgan, in a fit that learned none
_NO_SOURCE = re.compile(r"admix|mixed$|unknown$|\?$", re.IGNORECASE)


def source_names(tree: xr.DataTree, sources: str | None) -> list[str]:
    """By default the reference's populations if it has several, or else all that are not mixed."""
    names, codes = tree["summary"]["population"].to_numpy().tolist(), _populations(tree)
    if sources is not None:
        chosen = list(dict.fromkeys(map(str.strip, next(csv.reader([sources]), []))))
        if unknown := [name for name in chosen if name not in names]:
            raise InputError(
                f"the fit has no population '{unknown[0]}'{suggest(unknown[0], names)}"
            )
        return chosen
    panel = np.unique(codes[tree["summary"].sizes["sample"] :])
    offered = [names[p] for p in panel] if len(panel) > 1 else names
    return [name for name in offered if not _NO_SOURCE.match(name)]


def _populations(tree: xr.DataTree) -> np.ndarray:
    """The samples' numbers, and then the reference's. In format 1 that was the last population."""
    data, names = tree["constant_data"].ds, pd.Index(tree["summary"]["population"].to_numpy())
    panel = data.get(
        "reference_population", np.full(len(data["reference_haplotype"]), len(names) - 1)
    )
    return np.r_[names.get_indexer(data["sample_population"].to_numpy()), np.asarray(panel)].astype(
        int
    )


def ancestry(
    tree: xr.DataTree, sources: str | None, pool: Pool, samples: np.ndarray | None = None
) -> pd.DataFrame:
    if len(names := source_names(tree, sources)) < 2:
        raise InputError("ancestry needs two or more source populations: fit with --populations")
    source = pd.Index(names).get_indexer(tree["summary"]["population"].to_numpy())[
        _populations(tree)
    ]
    samples = np.arange(tree["summary"].sizes["sample"]) if samples is None else samples
    return pd.concat(_chromosomes(tree, names, source.repeat(2), samples, pool), ignore_index=True)


def _chromosomes(
    tree: xr.DataTree, names: list[str], source: np.ndarray, samples: np.ndarray, pool: Pool
) -> Iterator[pd.DataFrame]:
    data, labels = tree["constant_data"].ds, tree["summary"]["sample"].to_numpy()
    for markers in runs(chrom := data["chrom"].to_numpy()):
        words, absent = _read_words(tree, markers)
        places, position = (data[name][markers].to_numpy() for name in ("centimorgans", "position"))
        jumps = tree["components"].ds["copy_jump"][markers].to_numpy().astype(float)
        jumps = jumps if jumps.any() else USUAL_JUMPS * np.diff(places, prepend=places[0])
        donors, stretches = Sources.of(words, source), runs((places - places[0]) // STRETCH)
        first, last = np.array([(run.start, run.stop - 1) for run in stretches]).T
        jumps *= fit_scale(words, donors, places, jumps)
        chromosome = Chromosome.of(places, jumps, (first + last) // 2)
        chosen = (2 * samples[:, None] + [0, 1])[~absent[samples]]
        calls = [(chosen[cut],) for cut in even_cuts(len(chosen), 4 * pool.size)]
        chance = np.concatenate(map_tasks(pool, _trace, (words, donors, chromosome), calls))
        yield led_by(
            pd.DataFrame(chance.reshape(-1, len(names)).astype(float).round(3), columns=names),
            sample=labels[chosen // 2].repeat(len(first)),
            haplotype=(chosen % 2 + 1).repeat(len(first)),
            chrom=np.full(chance[..., 0].size, chrom[markers.start], object),
            start=np.tile(position[first], len(chosen)),
            end=np.tile(position[last], len(chosen)),
        )


def _read_words(tree: xr.DataTree, markers: slice) -> tuple[np.ndarray, np.ndarray]:
    """And (sample, 2): which haplotypes are not there at all."""
    words, absent = [], np.array(True)
    for first in range(markers.start, markers.stop, READ_AT_ONCE):
        known = known_haplotypes(tree, slice(first, min(first + READ_AT_ONCE, markers.stop)))
        words.append(pack_pairs(known))
        absent = absent & (known == ABSENT).all(1)
    return np.hstack(words), absent


def _trace(common: tuple, chosen: np.ndarray) -> np.ndarray:
    return local_ancestry(common[0], chosen, *common[1:])
