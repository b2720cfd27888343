"""Topics and themes as tables, and as the data that pyLDAvis's viewer draws."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from franchise._core.frames import led_by, with_columns, write_tables
from franchise._formats.outputs import open_output
from franchise.topics._evaluate import rank
from franchise.topics._result import Fit, share_columns

WORDS = 30
LAMBDA_STEP = 0.1  # of the viewer's slider between a word's probability and its lift


def tables(fit: Fit, path: Path) -> None:
    summary, words = fit._summary, fit.top_words(count=WORDS)
    words.insert(1, "weight", summary["weight"].to_numpy()[words["topic"]])
    frames = {"topics": words}
    for dim in ("document", "group"):
        if dim in summary.dims:
            shares = share_columns("topic", summary[f"{dim}_topic"].to_numpy())
            frames[f"{dim}s"] = pd.DataFrame({dim: summary[dim].to_numpy(), **shares})
    if "epoch" in summary.dims:
        frames |= {"lives": fit.lives(), "tracks": fit.tracks()}
    if "theme" in summary.dims:
        words["theme"] = summary["topic_theme"].to_numpy()[words["topic"]]
        documents = led_by(fit._themes.metadata(), document=summary["document"])
        shares = share_columns("theme", summary["document_theme"].to_numpy())
        frames |= {
            "themes": fit.theme_table(),
            "document_themes": with_columns(documents, **shares),
        }
    write_tables(frames, path)


def pyldavis(fit: Fit, path: Path) -> None:
    """The viewer takes 0 for no topic, so it shows our topic k as k + 1."""
    summary = fit._summary
    topic_word, share = summary["topic_word"].to_numpy(), summary["share"].to_numpy()
    sizes = share * int(fit.tree["constant_data"]["length"].sum())
    words, totals = summary["word"].to_numpy(), sizes @ topic_word
    terms = _terms(topic_word, sizes, totals)
    listed = np.unique(terms["Term"])
    term, topic = np.nonzero(topic_word.T[listed] * sizes >= 0.5)
    term, numbers = listed[term], np.arange(len(share)) + 1
    x, y = _layout(topic_word)
    data = {
        "mdsDat": {"x": x, "y": y, "topics": numbers, "cluster": numbers**0, "Freq": 100 * share},
        "tinfo": terms.assign(Term=words[terms["Term"]]).round(4).to_dict("list"),
        "token.table": {
            "Topic": topic + 1,
            "Freq": np.round(topic_word[topic, term] * sizes[topic] / totals[term], 5),
            "Term": words[term],
        },
        "R": min(WORDS, len(words)),
        "lambda.step": LAMBDA_STEP,
        "plot.opts": {"xlab": "PC1", "ylab": "PC2"},
        "topic.order": numbers,
    }
    text = json.dumps(data, default=np.ndarray.tolist, allow_nan=False)
    with open_output(path) as draft:  # pyLDAvis pastes it into a script, which "</" could end
        draft.write_text(text.replace("<", "\\u003c"), encoding="ascii")


def _terms(topic_word: np.ndarray, sizes: np.ndarray, totals: np.ndarray) -> pd.DataFrame:
    """The salient words, then each topic's most relevant at some setting of the slider."""
    frames, saliency = [], np.zeros(len(totals))
    for k, probability in enumerate(topic_word):
        log_probability = np.log(probability, dtype=float)
        lift = log_probability - np.log(totals / totals.sum())
        saliency += sizes[k] * probability * lift
        slider = np.linspace(0, 1, round(1 / LAMBDA_STEP) + 1)
        best = np.unique([rank(at * log_probability + (1 - at) * lift, WORDS) for at in slider])
        logs = log_probability[best], lift[best]
        frames.append(_frame(f"Topic{k + 1}", best, sizes[k] * probability, totals, *logs))
    best = rank(saliency, WORDS)
    order = np.arange(len(best), 0, -1)
    return pd.concat([_frame("Default", best, totals, totals, order, order), *frames])


def _frame(
    category: str, best: np.ndarray, counts: np.ndarray, totals: np.ndarray, *logs: Any
) -> pd.DataFrame:
    columns = {"Term": best, "Freq": counts[best], "Total": totals[best], "Category": category}
    return pd.DataFrame(columns | dict(zip(("logprob", "loglift"), logs, strict=True)))


def _layout(topic_word: np.ndarray) -> np.ndarray:
    """(2, topic): principal coordinates of the topics' Hellinger distances."""
    roots = np.sqrt(topic_word)
    roots -= roots.mean(0)
    values, vectors = np.linalg.eigh((roots @ roots.T).astype(float))
    coordinates = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]
    return np.pad(coordinates, ((0, 0), (0, 1)))[:, :2].T
