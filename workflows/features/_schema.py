"""Every variable that a features result stores."""

from franchise._core.variables import BETA_TRACES, GROUPS, UNITS
from franchise.pipeline.results import Variable

TRACES = BETA_TRACES | {"noise": Variable("", "variance of a standardized cell's noise")}

# All kept draws, one after another, in standardized units.
COMPONENTS = {
    "n_pooled": Variable("kept", "features of the draw"),
    "patterns": Variable("pooled column", "the feature's pattern"),
    "mean": Variable("pooled", "mean of its weights"),
    "variance": Variable("pooled", "their variance"),
    "log_odds": Variable(
        "pooled any_group", "log odds of having it: by group, and last in general"
    ),
    "strong": Variable("pooled", "whether it explains more than a fit to noise would"),
    "noise": Variable("kept", TRACES["noise"].long_name),
    "best": Variable("", "the kept draw that the summary describes"),
}


DATA = {
    **UNITS,
    **GROUPS,
    "center": Variable("column", "value of a row with no features"),
    "spread": Variable("column", "unit of the standardized column"),
}

SUMMARY = {
    **UNITS,
    **GROUPS,
    "feature": Variable("feature", "feature, the one that explains most first"),
    "slot": Variable("feature", "its number in the best draw"),
    "unit": Variable("feature", "weight there that counts as 1 here"),
    "pattern": Variable("feature column", "what the feature adds at a weight of 1"),
    "size": Variable("feature", "rows that have it"),
    "proportion": Variable("group feature", "share of the group's rows that have it"),
    "noise_sd": Variable("column", "standard deviation of the noise"),
    "row_weight": Variable("row feature", "the row's weight for the feature, or 0"),
}
