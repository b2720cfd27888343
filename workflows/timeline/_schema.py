"""Every variable that a timeline result stores."""

from franchise._core.variables import CLOCK, EXAMPLES, UNITS, WORDS
from franchise.pipeline.results import Variable

TRACES = {
    "lp": Variable("", "log likelihood of the standardized rows, or of the table counts", "nats"),
    "gamma": Variable("", "weight of a new cluster"),
    "most_at_once": Variable("", "most clusters with rows in one epoch"),
    "drift": Variable("", "size of a step, in standard deviations or in log weight"),
    "persistence": Variable("", "correlation of a step with the one before"),
    "tightness": Variable("", "concentration of a newborn topic around the background"),
    "fidelity": Variable("", "concentration of a document around its topic"),
}

# All kept draws, one after another. A cell is a cluster in one epoch.
CELLS = {
    "n_cell": Variable("kept", "cells of the draw"),
    "cell_cluster": Variable("cell", "its cluster, as the draw numbers them"),
    "cell_epoch": Variable("cell", "its epoch's number"),
    "weight": Variable("cell", "probability that a new row of that epoch joins it"),
    "next_weight": Variable("cell", "and one of the next epoch, before any is seen"),
}
_TRACKS = {
    "n_pooled": Variable("kept", "clusters of the draw"),
    "mean": Variable("cell column", "mean, standardized"),
    "step": Variable("cell column", "the step that led to it"),
    "covariance": Variable("pooled column other_column", "covariance, standardized"),
    "scale": Variable("kept column", "diagonal scale of the covariances' prior"),
    "step_covariance": Variable("kept column other_column", "covariance of a step"),
    "persistence": Variable("kept", TRACES["persistence"].long_name),
}
_THEMES = {
    "n_entry": Variable("kept", "entries of the draw"),
    "cell_entries": Variable("cell", "its entries"),
    "entry_word": Variable("entry", "number of a word"),
    "entry_count": Variable("entry", "the word's tables in the cell's documents"),
    **{
        name: Variable("kept", TRACES[name].long_name)
        for name in ("drift", "tightness", "fidelity")
    },
}
COMPONENTS = {
    **CELLS,
    **_TRACKS,
    **_THEMES,
    "label": Variable("cell", "the summary's cluster that the cell counts toward, or -1"),
}

DATA = {
    **UNITS,
    **WORDS,
    "clock": CLOCK,
    "background": Variable("word", "the word's share of a topic, before any document is seen"),
    **EXAMPLES,
}

SUMMARY = {
    **UNITS,
    "cluster": Variable("cluster", "cluster, largest first"),
    "epoch": Variable("epoch", "start of the epoch"),
    "size": Variable("cluster", "rows in the cluster"),
    "birth": Variable("cluster", "number of the first epoch with rows"),
    "death": Variable("cluster", "number of the last epoch with rows"),
    "stage_cluster": Variable("stage", "cluster, once for each epoch from its birth to its death"),
    "stage_epoch": Variable("stage", "number of that epoch"),
    "stage_size": Variable("stage", "the cluster's rows in it"),
    "mean": Variable("stage column", "posterior mean"),
    "covariance": Variable("stage column other_column", "covariance of a row about that"),
    "top_word": Variable("stage rank", "number of one of the topic's most telling words"),
    "top_probability": Variable("stage rank", "its probability"),
    "cluster_word": Variable("cluster rank", "likewise, over the topic's life"),
    "row_epoch": Variable("row", "number of the row's epoch"),
    "row_cluster": Variable("row", "the row's most probable cluster"),
    "row_certainty": Variable("row", "the probability of that cluster"),
}
