"""What topics add to a report."""

from contextlib import suppress

import numpy as np
import pandas as pd

from franchise._core.report.figures import Figure, literal, new_figure, shorten
from franchise._core.report.sections import Card, Cards, Picture, Section
from franchise._formats.tables.cells import key
from franchise.pipeline.errors import InputError, collected_warnings
from franchise.topics import _history_plot, _plot
from franchise.topics._evaluate import rank
from franchise.topics._prevalence import Prevalence
from franchise.topics._result import Fit

BARS, GROUPS = 20, 40
TIMES = "date", "year", "time"  # the names of a column whose trends are drawn


def sections(fit: Fit) -> list[Section]:
    themed = "theme" in fit._summary.dims
    found = [*(_of_themes(fit) if themed else []), Picture("Topic sizes", _sizes(fit))]
    if "group_topic" in fit._summary:
        found.append(Picture(f"Topics by {fit.settings['group']}", _groups(fit)))
    if "epoch" in fit._summary.dims:
        found[:0] = _history_plot.sections(fit._history)
    return [*found, Cards("Topics", _cards(fit, themed))]


def _of_themes(fit: Fit) -> list[Section]:
    themes, group, time = fit._themes, fit.settings["group"], fit.settings.get("time")
    found: list[Section] = [
        Picture(
            "Theme tree",
            _plot.tree(themes),
            "Themes that join further right are used in more similar documents.",
        ),
        Cards("Themes", [_theme_card(fit, row) for row in themes.table.itertuples()]),
    ]
    times = [name for name in themes.metadata() if key(name) in TIMES][:1]
    for by in dict.fromkeys([None, group, *([time] if time else times)]):
        with suppress(InputError), collected_warnings() as notes:  # such as with only one group
            shares = Prevalence(themes, by)
            figure = _plot.trends(shares) if shares.slopes else _plot.prevalence(shares)
            caption = " ".join(f"{note[0].upper()}{note[1:]}." for note in notes)
            found.append(Picture(f"Themes by {by}" if by else "Prevalence", figure, caption))
    return found


def _theme_card(fit: Fit, row: pd.Series) -> Card:
    topics = np.flatnonzero(fit._summary["topic_theme"].to_numpy() == row.theme).tolist()
    support = "" if np.isnan(row.support) else f", support {row.support:.2f}"
    name, shares = fit._summary["theme_name"].to_numpy()[row.theme], fit._summary["share"].values
    return Card(
        f"Theme {row.theme}",
        f"{row.share:.1%} of tokens{support}, coherence {row.coherence:.2f}",
        f"{name}: {row.words}" if name else row.words,
        [("Distinctive words", row.distinctive), *_examples(fit.top_documents(theme=row.theme))],
        tuple((f"Topic {k}", f"{shares[k]:.2%}: {fit._heading(k, 8)}") for k in topics),
    )


def _examples(best: pd.DataFrame) -> list[tuple[str, str]]:
    return [
        (f"Document {row.document}, {row.proportion:.0%}", row.excerpt) for row in best.itertuples()
    ]


def _label(fit: Fit, topic: int) -> str:
    return literal(f"{topic}: {shorten(fit._heading(topic, 4), 44)}")


def _sizes(fit: Fit) -> Figure:
    share = 100 * fit._summary["share"].to_numpy()
    figure = new_figure(10, 4.8)
    bars, curve = figure.subplots(1, 2)
    largest = rank(share, BARS)
    bars.barh([_label(fit, k) for k in largest], share[largest])
    bars.invert_yaxis()
    bars.set_xlabel("% of tokens")
    curve.plot(np.r_[0, np.cumsum(np.sort(share)[::-1])])
    curve.set(xlabel="number of topics, largest first", ylabel="% of tokens covered", ylim=(0, 101))
    curve.grid(alpha=0.3)
    return figure


def _groups(fit: Fit) -> Figure:
    """The topics whose shares differ most, in the first groups."""
    shares = 100 * fit._summary["group_topic"].to_numpy()[:GROUPS]
    topics = rank(shares.std(0), BARS)
    topics = topics[np.argsort(shares[:, topics].argmax(0), kind="stable")]
    figure = new_figure(10, 6)
    axes = figure.subplots()
    image = axes.imshow(shares[:, topics].T, cmap="YlGnBu", aspect="auto", vmin=0)
    names = [literal(shorten(name, 24)) for name in fit._summary["group"].to_numpy()[:GROUPS]]
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(topics)), [_label(fit, k) for k in topics])
    figure.colorbar(image, label="mean % of a document")
    return figure


def _cards(fit: Fit, themed: bool) -> list[Card]:
    words = fit.top_words(count=15).groupby("topic")["word"].agg(fit._separator.join)
    examples = fit.top_documents(count=3).groupby("topic")
    cards = [
        Card(f"Topic {k}", f"{share:.2%} of tokens", words[k], _examples(examples.get_group(k)))
        for k, share in enumerate(fit._summary["share"].to_numpy())
    ]
    if not themed:
        return cards
    names, themes = fit._themes.table["name"], fit._summary["topic_theme"].to_numpy()
    pairs = zip(cards, themes, strict=True)
    return [card._replace(links=((f"Theme {k}", names[k]),)) for card, k in pairs]
