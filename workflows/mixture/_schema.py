"""Every variable that a mixture result stores."""

from franchise._core.variables import COLUMNS, EXAMPLES, GAUSSIANS, GROUPS, HDP_TRACES, UNITS
from franchise.pipeline.results import Variable

TRACES = HDP_TRACES

COMPONENTS = GAUSSIANS | {
    "cluster": Variable("pooled", "the consensus cluster that the component counts toward"),
    "best": Variable("", "the kept draw that the summary describes"),
}

DATA = {
    **UNITS,
    **GROUPS,
    **EXAMPLES,
}

SUMMARY = {
    **COLUMNS,
    **GROUPS,
    "component": Variable("component", "component of the consensus draw, largest first"),
    "cluster": Variable("cluster", "cluster, largest first"),
    "weight": Variable("component", "share of the rows"),
    "mean": Variable("component column", "posterior mean"),
    "covariance": Variable("component column other_column", "posterior mean of the covariance"),
    "component_cluster": Variable("component", "the cluster that the component belongs to"),
    "size": Variable("cluster", "rows in the cluster"),
    "cluster_mean": Variable("cluster column", "mean of the cluster's components"),
    "proportion": Variable("group cluster", "share of the group's rows"),
    "row_cluster": Variable("row", "the row's most probable cluster"),
    "row_certainty": Variable("row", "the probability of that cluster"),
    "n_clusters": Variable("n_clusters", "number of clusters"),
    "n_clusters_probability": Variable("n_clusters", "share of the kept draws that have so many"),
}
