"""What topics add to a report."""

import numpy as np

from franchise._core.report.figures import Figure, literal, new_figure, shorten
from franchise._core.report.sections import Card, Cards, Picture, Section
from franchise.topics._evaluate import rank
from franchise.topics._result import Fit

BARS, GROUPS = 20, 40


def sections(fit: Fit) -> list[Section]:
    found: list[Section] = [Picture("Topic sizes", _sizes(fit))]
    if "group_topic" in fit._summary:
        found.append(Picture(f"Topics by {fit.settings['group']}", _groups(fit)))
    return [*found, Cards("Topics", _cards(fit))]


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


def _cards(fit: Fit) -> list[Card]:
    words = fit.top_words(count=15).groupby("topic")["word"].agg(" ".join)
    examples = fit.top_documents(count=3).groupby("topic")
    return [
        Card(
            f"Topic {k}",
            f"{share:.2%} of tokens",
            words[k],
            [
                (f"Document {row.document}, {row.proportion:.0%}", row.excerpt)
                for row in examples.get_group(k).itertuples()
            ],
        )
        for k, share in enumerate(fit._summary["share"].to_numpy())
    ]
