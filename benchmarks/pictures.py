"""The manual's pictures, from default fits of the examples."""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Circle

import franchise
from benchmarks.measure import ROOT
from franchise._core.jobs import find_job
from franchise._core.report.sections import Picture

WEATHER = ROOT / "examples" / "seattle_weather.csv"
COLORS = colormaps["Set2"]
ONE_CHAIN = {"columns": "temp_max,temp_min,wind", "chains": 1, "quiet": True}

# Each job's example, its options, and which picture of its report to keep.
EXAMPLES = {
    "topics": ("speeches.csv.gz", {"group": "president"}, -1),
    "haplotypes": ("genotypes.vcf.gz", {"populations": ROOT / "examples" / "populations.tsv"}, 0),
    "hmm": ("seattle_weather.csv", {"columns": "temp_max,temp_min,wind"}, 0),
    "grammar": ("trees.txt.gz", {}, 0),
    "features": ("digits.csv", {"group": "digit"}, 0),
    "classes": ("speeches.csv.gz", {"label": "president"}, 0),
}


def draw(job: str, folder: Path) -> None:
    data, options, number = EXAMPLES[job]
    fit = getattr(franchise, job).fit(ROOT / "examples" / data, quiet=True, **options)
    sections = find_job(job).code().sections(fit)
    pictures = [section for section in sections if isinstance(section, Picture)]
    pictures[number].figure.savefig(folder / f"{job}.png", dpi=90)
    print(fit)


def draw_differences(folder: Path) -> None:
    rows = pd.read_csv(ROOT / "examples" / "angles.csv.gz")
    rows["kind"] = rows["ss"].isin(list("CTS")).map({True: "loops", False: "helices and strands"})
    fit = franchise.ramachandran.fit(rows, group="kind", chains=1, tune=0, draws=1, quiet=True)
    fit.compare(output=folder / "differences.png")  # which does not depend on the chains


def draw_scan(folder: Path) -> None:
    franchise.load("pdb30").scan(ROOT / "examples" / "1ORC.pdb.gz", output=folder / "scan.png")


def draw_profiles(folder: Path) -> None:
    fit = franchise.mixture.fit(WEATHER, categorical="weather", **ONE_CHAIN)
    find_job("mixture").code().sections(fit)[1].figure.savefig(folder / "profiles.png", dpi=90)


def draw_forecast(folder: Path) -> None:
    fit = franchise.hmm.fit(WEATHER, emission="autoregressive", **ONE_CHAIN)
    fit.forecast(WEATHER, steps=14, output=folder / "forecast.png")


def draw_themes(folder: Path) -> None:
    speeches = ROOT / "examples" / "speeches.csv.gz"
    fit = franchise.topics.fit(speeches, themes=20, quiet=True)
    fit.plot().savefig(folder / "themes.png", dpi=90)
    fit.plot(by="date").savefig(folder / "trends.png", dpi=90)


def draw_franchise(folder: Path) -> None:
    """One draw of the Chinese restaurant franchise, with the stick weights that it implies."""
    tables, dishes = franchise.models.chinese_restaurant_franchise(2.0, 2.0, [14] * 3, seed=0)
    menus = [
        own[np.unique(at, return_index=True)[1]] for at, own in zip(tables, dishes, strict=True)
    ]
    served = np.bincount(np.concatenate(menus))
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    edges = 10 * np.r_[0, served.cumsum(), served.sum() + 2] / (served.sum() + 2)
    for k, (left, right) in enumerate(itertools.pairwise(edges)):
        color, name = (COLORS(k), "ABCDEFGH"[k]) if k < len(served) else ("0.9", "unused")
        axes.barh(1.7, right - left, 0.6, left, color=color, edgecolor="white")
        axes.text((left + right) / 2, 1.7, name, ha="center", va="center")
    axes.text(-0.3, 1.7, "Shared weights\n(the stick)", ha="right", va="center")
    for group, (seats, menu) in enumerate(zip(tables, menus, strict=True)):
        y = -1.5 * group
        axes.text(-0.3, y, f"Group {group + 1}\n(a restaurant)", ha="right", va="center")
        for table, dish in enumerate(menu):
            x, size = 0.7 + 1.7 * table, np.count_nonzero(seats == table)
            turns = 2 * np.pi * np.arange(size) / size
            axes.add_patch(Circle((x, y), 0.38, color=COLORS(int(dish))))
            axes.text(x, y, "ABCDEFGH"[dish], ha="center", va="center")
            axes.plot(x + 0.54 * np.sin(turns), y + 0.54 * np.cos(turns), "o", color="0.25", ms=4)
    axes.text(
        5,
        0.95,
        "Dots are items (customers). A table's letter is its component (dish).",
        ha="center",
    )
    axes.set(aspect="equal", xlim=(-2.6, 10.1))
    axes.axis("off")
    figure.savefig(folder / "franchise.png", dpi=90)


def draw_regions(folder: Path) -> None:
    fit = franchise.images.fit(ROOT / "examples" / "pictures", quiet=True)
    overlays = {name: labels.overlay() for name, labels in fit._stored().items()}
    widths = [one.shape[1] / one.shape[0] for one in overlays.values()]
    figure = Figure(figsize=(10, 2.2), layout="constrained")
    panels = figure.subplots(1, len(overlays), width_ratios=widths)
    for axes, (name, overlay) in zip(panels, overlays.items(), strict=True):
        axes.imshow(overlay)
        axes.set_title(name)
        axes.set_axis_off()
    figure.savefig(folder / "images.jpg", dpi=100)


def draw_lives(folder: Path) -> None:
    speeches = ROOT / "examples" / "speeches.csv.gz"
    fit = franchise.topics.fit(speeches, time="date", epoch="2 years", quiet=True)
    find_job("topics").code().sections(fit)[0].figure.savefig(folder / "lives.png", dpi=90)


OTHERS = {
    "franchise": draw_franchise,
    "differences": draw_differences,
    "forecast": draw_forecast,
    "images": draw_regions,
    "lives": draw_lives,
    "profiles": draw_profiles,
    "scan": draw_scan,
    "themes": draw_themes,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", franchise.InputWarning)
    for name in sys.argv[1:] or [*EXAMPLES, *OTHERS]:
        images = ROOT / "docs" / "images"
        OTHERS[name](images) if name in OTHERS else draw(name, images)
