"""Default fits of every job to five kinds of data, and the failures among them."""

import itertools
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import franchise
from benchmarks import kinds
from benchmarks.kinds import KINDS

COLUMNS = "Job", *KINDS, "Failures", "Of those, approved"
SEEDS = range(2)
LEAST_SHARE = 0.02  # of a component that counts
WIDEST_GAP = 0.1  # between a classifier's mean probability and its accuracy, beyond chance's

# By the maker of its data: the job, and each component's size in the summary.
JOBS = {
    "ramachandran": ("ramachandran", lambda found: found["weight"]),
    "topics": ("topics", lambda found: found["share"]),
    "haplotypes": ("haplotypes", lambda found: found["frequency"][0].fillna(0)),
    "mixture": ("mixture", lambda found: found["size"]),
    "images": ("images", lambda found: found["proportion"].sum("image")),
    "timeline": ("timeline", lambda found: found["size"]),
    "timeline_of_texts": ("timeline", lambda found: found["size"]),
    "hmm": ("hmm", lambda found: found["size"]),
    "grammar": ("grammar", lambda found: _nouns(found)),
    "features": ("features", lambda found: found["size"]),
    "classes": ("classes", None),
}


def _nouns(summary: Any) -> Any:
    nouns = summary.to_dataset().to_dataframe().query("label == 'N'")
    return nouns.groupby("variant")["size"].sum()


class Trial(NamedTuple):
    found: str
    right: bool
    verdict: str


def measure(scratch: Path) -> Iterator[tuple[str, ...]]:
    with ProcessPoolExecutor() as pool:
        outcomes = pool.map(try_fit, *zip(*itertools.product(JOBS, KINDS, SEEDS), strict=True))
        for name, (job, _) in JOBS.items():
            trials = [list(itertools.islice(outcomes, len(SEEDS))) for _ in KINDS]
            cells = [", ".join(t.found if t.right else f"**{t.found}**" for t in x) for x in trials]
            failed = [one for one in itertools.chain(*trials) if not one.right]
            approved = sum("Count: reliable" in one.verdict or job == "classes" for one in failed)
            title = f"`{job}`" + ", documents" * (name != job)
            yield title, *cells, f"{len(failed)} of {len(KINDS) * len(SEEDS)}", str(approved)


def try_fit(name: str, kind: str, seed: int) -> Trial:
    (job, sizes_in), flat = JOBS[name], len(KINDS[kind].weights) == 1
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        rng, fit_to = np.random.default_rng(seed), getattr(franchise, job).fit
        data, options = getattr(kinds, name)(rng, KINDS[kind], Path(folder))
        train = data if sizes_in else data[: len(data) // 2]
        fit = fit_to(train, seed=seed, workers=1, quiet=True, **options)
    verdict = " ".join(str(fit).split("\n\n")[0].split())
    plain = "No structure was found" in verdict or "no better than" in verdict
    if sizes_in is None:
        found, right = _calibration(fit, data[len(train) :])
    else:
        sizes = sizes_in(fit.tree["summary"]).to_numpy()
        number = np.count_nonzero(sizes > LEAST_SHARE * sizes.sum())
        found, right = str(number), number == ((job != "features") if flat else 3)
    return Trial(found, bool(right) and plain == flat, verdict)


def _calibration(fit: Any, test: Any) -> tuple[str, bool]:
    found = fit.predict(test)
    gap = found["probability"].mean() - (found["predicted"] == test["label"]).mean()
    return f"{gap:+.2f}", abs(gap) < max(WIDEST_GAP, len(test) ** -0.5)
