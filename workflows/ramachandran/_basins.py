"""Each position's chances of the basins, for some sequences."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from franchise._core.report.figures import Figure, colors, label, new_figure
from franchise.models.ramachandran import torus
from franchise.models.ramachandran.basins import BASINS, QUANTILE, locate
from franchise.models.ramachandran.density import Predictive, dish_densities, on_square
from franchise.ramachandran._energy import Surroundings
from franchise.ramachandran._names import AMINO_ACIDS, LETTERS, plain_types

CELLS = 180  # whose edges include the basins'
MOST_PANELS, MOST_LETTERS = 8, 120


def basin_table(predictive: Predictive, sequences: dict[str, np.ndarray]) -> pd.DataFrame:
    """An interval is Student's, on the log odds of the stored draws, which may be few."""
    triplets = np.vstack(list(sequences.values()))
    where = Surroundings.of(predictive, triplets)
    each = _chances(predictive, where)
    chance, draws, reach = each.mean(0), len(each), np.nan
    if draws > 1:
        reach = stdtrit(draws - 1, QUANTILE) * np.sqrt(1 + 1 / draws) * logit(each).std(0, ddof=1)
    ends = {"low": expit(logit(chance) - reach), "high": expit(logit(chance) + reach)}
    sizes = list(map(len, sequences.values()))
    places = {
        "sequence": np.repeat(list(sequences), sizes),
        "position": np.concatenate([np.arange(1, size + 1) for size in sizes]),
        "residue": np.take(AMINO_ACIDS, plain_types(triplets[:, 0])),
    }
    return pd.DataFrame(
        {name: values.repeat(len(BASINS)) for name, values in places.items()}
        | {"basin": np.tile(BASINS, len(triplets))}
        | {name: v[where.context].ravel() for name, v in ({"chance": chance} | ends).items()}
    )


def _chances(predictive: Predictive, where: Surroundings) -> np.ndarray:
    """(draw, context, basin)"""
    points, found = torus.grid(CELLS, 0.5), []
    inside = np.eye(len(BASINS), dtype=np.float32)[locate(np.degrees(points))[0]]
    for draw in predictive.draws:
        mass = dish_densities(draw.images, len(draw.dishes.mean), on_square(points)) @ inside
        weights = np.vstack([predictive.weights(draw, group) for group in where.groups])
        found.append(weights.astype(float) @ (mass / mass.sum(1, keepdims=True)))
    return np.clip(found, 1e-9, 1 - 1e-9)


def basin_plot(table: pd.DataFrame) -> Figure:
    names = table["sequence"].unique()
    figure = new_figure(12, 2.4 * min(len(names), MOST_PANELS) + 0.5)
    panels = figure.subplots(min(len(names), MOST_PANELS), squeeze=False)[:, 0]
    for name, axes in zip(names, panels, strict=False):
        for number, basin in enumerate(BASINS):
            rows = table[(table["sequence"] == name) & (table["basin"] == basin)]
            x, color = rows["position"], colors(number)
            axes.fill_between(x, rows["low"], rows["high"], color=color, alpha=0.25, linewidth=0)
            axes.plot(x, rows["chance"], ".-", color=color, linewidth=1, markersize=4, label=basin)
        axes.set(ylim=(0, 1), xlim=(0.5, len(rows) + 0.5), ylabel="chance", xlabel=label(name))
        axes.locator_params("x", integer=True)
        if len(rows) <= MOST_LETTERS:
            letters = [LETTERS[AMINO_ACIDS.index(residue)] for residue in rows["residue"]]
            axes.secondary_xaxis("top").set_ticks(x, letters, fontsize=7)
    more = f", for the first {MOST_PANELS} sequences" * (len(names) > MOST_PANELS)
    keys, title = panels[0].get_lines(), f"Basins, with 95% intervals{more}"
    figure.legend(handles=keys, loc="outside upper center", ncols=5, title=title, frameon=False)
    return figure
