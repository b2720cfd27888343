"""What a fit with times adds to a report."""

import numpy as np

from franchise._core.report.figures import Figure, literal, new_figure, shorten
from franchise._core.report.sections import Card, Cards, Picture, Section
from franchise.topics._history import History

ROWS, MOST_CARDS, EPOCHS_ON_CARD = 30, 200, 15


def sections(history: History) -> list[Section]:
    note = "The topics most tied to their time, from early to late. White is outside a life."
    cards = [_card(history, k) for k in range(min(len(history.share), MOST_CARDS))]
    return [
        Picture("Lives of the topics", lives(history), note),
        Cards("Each topic's words over time", cards),
    ]


def lives(history: History) -> Figure:
    topics, epochs = history.most_dated(ROWS), np.arange(len(history.starts))
    shares = np.where(history.alive[topics], history.shares[topics], np.nan)
    shares /= np.nanmax(shares, 1, keepdims=True).clip(1e-9)
    figure = new_figure(10, 1.2 + 0.2 * len(topics))
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="YlGnBu", aspect="auto", vmin=0, interpolation="nearest")
    names = [literal(f"{k}: {shorten(history.heading(k, 4), 44)}") for k in topics]
    axes.set_yticks(range(len(topics)), names, fontsize=8)
    marked = epochs[:: -(-len(epochs) // 8)]
    axes.set_xticks(marked, [str(start) for start in history.starts[marked]], fontsize=8)
    figure.colorbar(image, label="share of an epoch's tokens, against the topic's peak", aspect=40)
    return figure


def _card(history: History, k: int) -> Card:
    track = history.tracks([k], EPOCHS_ON_CARD).itertuples()
    return Card(
        f"Topic {k} over time",
        f"{history.starts[history.birth[k]]} to {history.starts[history.death[k]]}",
        history.heading(k),
        [(f"{row.epoch}, {row.share:.1%}", str(row.words)) for row in track],
    )
