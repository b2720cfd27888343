"""What a grammar adds to a report."""

from franchise._core.report.figures import label, new_figure
from franchise._core.report.sections import Card, Cards, Picture, Section
from franchise._formats.prose import count
from franchise.grammar._context import Context
from franchise.grammar._result import Fit

DRAWN = 60  # symbols
LISTED, ALIKE = 500, 6  # words, and others for each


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
    return [splits, Cards("Subsymbols", cards), *_words_alike(fit)]


def _words_alike(fit: Fit) -> list[Section]:
    """The most frequent words, each with those of them that word context treats most like it."""
    if not (context := Context.restore(fit.tree["components"])):
        return []
    data = fit.tree["constant_data"]
    counts = data["tagged_count"].to_series().groupby(data["tagged_word"].to_numpy()).sum()
    counts = counts.sort_values(ascending=False, kind="stable").head(LISTED)
    alike = context.alike(counts.index.tolist(), ALIKE)
    cards = [
        Card(str(word), count(times, "time"), " | ".join(others), [])
        for (word, times), others in zip(counts.items(), alike, strict=True)
    ]
    return [Cards("Words that the network treats alike", cards)]
