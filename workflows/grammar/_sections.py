"""What a grammar adds to a report."""

from franchise._core.report.figures import label, new_figure
from franchise._core.report.sections import Card, Cards, Picture, Section
from franchise.grammar._result import Fit

DRAWN = 60  # symbols


def sections(fit: Fit) -> list[Section]:
    symbols, figure = fit._symbols()[:DRAWN], new_figure(10, 3.2)
    axes = figure.add_subplot(ylabel="subsymbols", xmargin=0.01)
    axes.bar(symbols.index, symbols["subsymbols"])
    axes.set_xticks(symbols.index, map(label, symbols["symbol"]), rotation=90, fontsize=8)
    cards = [
        Card(str(one.Index), f"{one.size:,} nodes {one.head_word}", str(one.examples), [])
        for one in fit.tree["summary"].to_dataset().to_dataframe().itertuples()
    ]
    splits = Picture("Splits", figure, "The most frequent symbols first.")
    return [splits, Cards("Subsymbols", cards)]
