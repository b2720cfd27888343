"""Every variable that a classes result stores."""

from franchise._core.variables import BETA_TRACES, WORDS
from franchise.pipeline.results import Variable

TRACES = BETA_TRACES

COMPONENTS = {
    "alpha": Variable("kept", "concentration of classes around the shared probabilities"),
    "log_odds": Variable("kept feature", "log odds of the feature's shared probability"),
}

DATA = WORDS | {"column": Variable("column", "column")}

SUMMARY = {
    "class": Variable("class", "class, largest first"),
    "feature": Variable("feature", "column or word"),
    "size": Variable("class", "training rows"),
    "tilt": Variable("", "standard deviation of a row's own shift of all its log odds"),
    "overlap": Variable("", "a row of n features has the temperature 1 + overlap * n^growth"),
    "growth": Variable("", "that exponent"),
    "smoothing": Variable("", "factor on the shared pseudo-counts, when rows are classified"),
    "absence": Variable("", "weight of the features that a row lacks, when it is classified"),
    "sharp_log_odds": Variable("class feature", "`log_odds` under a smoothing other than 1"),
    "accuracy": Variable("", "share of training rows that are classified rightly when held back"),
    "shared": Variable("feature", "posterior mean of the feature's shared probability"),
    "log_odds": Variable(
        "class feature", "log odds of its posterior mean probability in the class"
    ),
}
