"""Figures of themes: their tree, their prevalence, contrasts between groups, and trends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from franchise._core.report.figures import Figure, label, literal, new_figure, shorten
from franchise._core.report.style import Layout, read_numbers
from franchise.models.topics.prevalence import Estimate, line
from franchise.pipeline.errors import InputError, warn
from franchise.topics._prevalence import Prevalence
from franchise.topics._themes import Themes

MOST_THEMES, MOST_GROUPS, MOST_CONTRASTS = 60, 30, 12
ROW = 0.24  # inches
BLUE, RED, GRAY = "#1f5fa8", "#b8402e", "#8a93a1"
SHARE = "% of a document's words"


def draw(themes: Themes, options: dict[str, Any]) -> Figure:
    """With `PlotOptions`, and in `by` the fit's group if the kind needs a column."""
    kind, by = options["kind"], options["by"]
    layout = Layout.of(options["size"], options["title"])
    unused = {"tree": ("by", "reference", "theme"), "contrasts": ()}.get(kind, ("reference",))
    if given := [name for name in unused if kind and options[name] is not None]:
        raise InputError(f"a plot of the {kind} takes no option '{given[0]}'")
    if kind == "tree":
        return layout.finish(tree(themes))
    chosen = _choose(themes, options)
    found = Prevalence(themes, by, options["reference"])
    if kind == "trends" and not found.slopes:
        raise InputError(f"the column '{by}' holds neither dates nor numbers, so it has no trends")
    figures = {"prevalence": prevalence, "contrasts": contrasts, "trends": trends}
    return layout.finish(figures.get(kind, comparison)(found, chosen))


def _choose(themes: Themes, options: dict[str, Any]) -> list[int] | None:
    chosen = read_numbers(options, "theme")
    if not set(chosen) <= set(range(len(themes))):
        raise InputError(
            f"option 'theme' is {options['theme']!r}: themes are numbered from 0 to "
            f"{len(themes) - 1}"
        )
    return list(map(int, chosen)) or None


def tree(themes: Themes) -> Figure:
    """How the themes join into branches, beside each one's share and support."""
    table, pairs = themes.table, themes.tree().pairs
    below = {k: [k] for k in range(len(table))}  # each cluster's themes, in order
    for kept, gone in pairs:
        below[kept] += below.pop(gone)
    order = below[0]
    figure = new_figure(10, min(ROW * len(order), 40) + 1)
    branches, shares, supports = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])
    places = {k: (len(order), float(row)) for row, k in enumerate(order)}
    for x, (kept, gone) in zip(range(len(pairs), 0, -1), pairs, strict=True):
        (x1, y1), (x2, y2) = places[kept], places[gone]
        branches.plot([x1, x, x, x2], [y1, y1, y2, y2], color=BLUE, linewidth=1.2)
        places[kept] = x, (y1 + y2) / 2
    branches.set(xlabel="number of branches", xlim=(0.5, len(order)), ylim=(len(order) - 0.4, -0.6))
    branches.locator_params(axis="x", integer=True, nbins=5)
    branches.set_yticks(range(len(order)), _labels(table["name"].to_numpy(), order), fontsize=9)
    branches.tick_params(left=False, labelleft=False, labelright=True)
    shares.barh(range(len(order)), 100 * table["share"][order], color=BLUE)
    supports.barh(range(len(order)), table["support"][order], color=GRAY)
    shares.set(xlabel="% of tokens")
    supports.set(xlabel="support", xlim=(0, 1))
    for axes in (branches, shares, supports):
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(left=False)
    return figure


def comparison(found: Prevalence, chosen: list[int] | None = None) -> Figure:
    return trends(found, chosen) if found.slopes else contrasts(found, chosen)


def prevalence(found: Prevalence, chosen: list[int] | None = None) -> Figure:
    """Of every theme in the corpus, or in a panel for each theme, by group."""
    themes = chosen or _first(len(found.names), MOST_THEMES, "themes")
    if len(found.sizes) == 1:
        figure = new_figure(7, ROW * len(themes) + 1)
        _intervals(
            axes := figure.subplots(), found.means, (0, themes), _labels(found.names, themes)
        )
        axes.set(xlabel=f"{SHARE}, with 95% interval", xlim=(0, None))
        return figure
    groups = _first(len(found.sizes), MOST_GROUPS, "groups")
    figure, panels = _panels(len(themes), 0.7 * ROW * len(groups) + 0.7, sharey=True)
    for axes, k, title in zip(panels, themes, _labels(found.names, themes, 30), strict=True):
        _intervals(axes, found.means, (groups, k), [label(found.column.labels[g]) for g in groups])
        axes.set_title(title, fontsize=9, loc="left")
        axes.set_xlim(left=0)
    figure.supxlabel(f"{SHARE}, with 95% interval", fontsize=10)
    return figure


def contrasts(found: Prevalence, chosen: list[int] | None = None) -> Figure:
    """A panel for each group but the reference. A single one has its themes in order."""
    themes, labels = chosen or _first(len(found.names), MOST_THEMES, "themes"), found.column.labels
    others = [g for g in range(len(labels)) if g != found.reference]
    others = [others[i] for i in _first(len(others), MOST_CONTRASTS, "other groups")]
    if len(others) == 1 and not chosen:
        themes.sort(key=lambda k: -found.differences.value[others[0], k])
    figure, panels = _panels(len(others), ROW * len(themes) + 0.8, sharex=True, sharey=True)
    for axes, group in zip(panels, others, strict=True):
        axes.axvline(0, color="black", linewidth=0.6)
        _intervals(axes, found.differences, (group, themes), _labels(found.names, themes), True)
        axes.set_title(label(labels[group]), fontsize=10)
    reference = label(labels[found.reference])
    figure.supxlabel(f"percentage points more than {reference}, with 95% interval", fontsize=10)
    return figure


def trends(found: Prevalence, chosen: list[int] | None = None) -> Figure:
    """Each period's prevalence, and the straight line through the documents with its band."""
    themes, column = chosen or _first(len(found.names), MOST_THEMES, "themes"), found.column
    assert column.times is not None
    assert found.slopes
    middles = np.bincount(column.groups, column.times) / found.sizes
    grid = np.linspace(column.times.min(), column.times.max(), 40)
    fitted, (falls, rises) = line(found.shares, column.times, grid), _signs(found.slopes)
    band, reach = 100 * np.array(fitted.interval()), 100 * np.array(found.means.interval())
    figure, panels = _panels(len(themes), 1.8, sharex=True)
    for axes, k, title in zip(panels, themes, _labels(found.names, themes, 30), strict=True):
        color = RED if falls[0, k] else BLUE if rises[0, k] else GRAY
        axes.vlines(middles, *reach[..., k], color="#d5d9df", linewidth=0.7, zorder=1)
        axes.plot(middles, 100 * found.means.value[:, k], ".", color="#4a5260", markersize=3)
        axes.fill_between(grid, *band[..., k], color=color, alpha=0.3, linewidth=0)
        axes.plot(grid, 100 * fitted.value[:, k], color=color)
        axes.set_title(title, fontsize=9, loc="left")
        axes.set_ylim(bottom=0)
        axes.tick_params(labelsize=8)
        axes.ticklabel_format(axis="x", useOffset=False)
    figure.supxlabel(label(column.name), fontsize=10)
    figure.supylabel(SHARE, fontsize=10)
    return figure


def _intervals(
    axes: Any, estimate: Estimate, where: tuple[Any, Any], labels: list[str], signed: bool = False
) -> None:
    """A row for each. If `signed`, the color says on which side of 0 it lies."""
    value, low, high = (100 * x[where] for x in (estimate.value, *estimate.interval()))
    falls, rises = (x[where] for x in _signs(estimate))
    color = np.select([falls, rises], [RED, BLUE], GRAY).tolist() if signed else BLUE
    axes.hlines(range(len(value)), low, high, color=color, linewidth=1.4)
    axes.scatter(value, range(len(value)), 16, color=color, zorder=3)
    axes.set_yticks(range(len(value)), labels)
    axes.set_ylim(len(value) - 0.4, -0.6)
    axes.tick_params(labelsize=8)
    axes.grid(axis="y", alpha=0.25)


def _signs(estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """Where its interval is below 0, and where above."""
    low, high = estimate.interval()
    return high < 0, low > 0


def _panels(count: int, height: float, **sharing: Any) -> tuple[Figure, list[Any]]:
    columns = min(count, 4)
    rows = -(-count // columns)
    figure = new_figure(max(2.3 * columns + 1.8, 7), max(height * rows + 0.4, 2.8))
    panels = figure.subplots(rows, columns, squeeze=False, **sharing).ravel()
    for spare in panels[count:]:
        spare.remove()
    for lowest in panels[count - columns : count]:
        lowest.tick_params(labelbottom=True)
    return figure, list(panels[:count])


def _labels(names: np.ndarray, themes: Sequence[int], width: int = 40) -> list[str]:
    return [literal(shorten(f"{k}: {names[k]}", width)) for k in themes]


def _first(count: int, most: int, things: str) -> list[int]:
    if count > most:
        warn(f"only the first {most} of the {count:,} {things} are drawn")
    return list(range(min(count, most)))
