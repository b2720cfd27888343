"""What a classifier adds to a report."""

from scipy.special import expit

from franchise._core.report.figures import heat_map
from franchise._core.report.sections import Card, Cards, Picture, Section
from franchise._formats.prose import count
from franchise.classes._result import Fit

DRAWN, LISTED = 30, 1_000  # classes


def sections(fit: Fit) -> list[Section]:
    shown = fit.tree["summary"].to_dataset()["log_odds"][:DRAWN]
    best = fit.top_features(count=2 * DRAWN // len(shown))
    features = best[best["class"].isin(shown["class"].to_numpy())]["feature"].unique()
    picture = heat_map(expit(shown.sel(feature=list(features))), "probability")
    cards = [
        Card(name, count(rows, "row"), telling, [])
        for name, rows, telling in fit._telling(15)[:LISTED].to_numpy()
    ]
    return [Picture("Telling features", picture), Cards("Classes", cards)]
