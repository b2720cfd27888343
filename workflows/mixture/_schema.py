"""Every variable that a mixture result stores."""

from franchise._core.variables import COLUMNS, EXAMPLES, GAUSSIANS, GROUPS, HDP_TRACES, UNITS
from franchise.pipeline.results import Variable

TRACES = HDP_TRACES

COMPONENTS = GAUSSIANS | {
    "cluster": Variable("pooled", "the consensus cluster that the component counts toward"),
    "bin_mass": Variable(
        "pooled bin",
        "Dirichlet posteriors: each column's categories and one for any other, and then for each "
        "count the beta posterior of 1 - p and p",
    ),
    "dispersion": Variable("kept count_column", "size r of the negative binomial"),
    "best": Variable("", "the kept draw that the summary describes"),
}

DATA = {
    **UNITS,
    **GROUPS,
    **EXAMPLES,
    "fitted_column": Variable("fitted_column", "column of any kind, in the input's order"),
    "discrete_column": Variable("discrete_column", "column of categories or counts"),
    "n_levels": Variable("discrete_column", "its categories, or 0 for counts"),
    "level": Variable("level", "the categories of one column after another"),
    "discrete_value": Variable("example discrete_column", "its count, or its category's number"),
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
