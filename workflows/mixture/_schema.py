"""Every variable that a mixture result stores."""

from franchise.pipeline.results import Variable

TRACES = {
    "lp": Variable("", "log likelihood of the standardized rows", "nats"),
    "alpha": Variable("", "concentration of groups around the shared weights"),
    "gamma": Variable("", "concentration of the shared weights"),
}

_LABELS = {
    "column": Variable("column", "column"),
    "other_column": Variable("other_column", "column"),
    "group": Variable("group", "group"),
}

# The components of all kept draws, one draw after another, in standardized units.
POOLED = {
    "length": Variable("kept", "components of the draw; its last stands for those not seen"),
    "mean": Variable("pooled column", "normal-inverse-Wishart posterior: mean"),
    "scale": Variable("pooled column other_column", "its scale matrix"),
    "precision": Variable("pooled", "its pseudo-count for the mean"),
    "degrees": Variable("pooled", "its degrees of freedom"),
    "mass": Variable("pooled", "the component's pseudo-count in a group"),
    "count": Variable("pooled group", "rows seated at the component"),
}

COMPONENTS = POOLED | {
    "cluster": Variable("pooled", "the consensus cluster that the component counts toward"),
    "consensus": Variable("", "the kept draw that the summary describes"),
}

DATA = _LABELS | {
    "center": Variable("column", "mean of the training rows"),
    "spread": Variable("column", "their standard deviation"),
    "example": Variable("example", "number of a training row that is kept for pictures"),
    "value": Variable("example column", "its values"),
}

SUMMARY = _LABELS | {
    "component": Variable("component", "component of the consensus draw, largest first"),
    "cluster": Variable("cluster", "cluster, largest first"),
    "weight": Variable("component", "share of the rows"),
    "mean": Variable("component column", "posterior mean"),
    "covariance": Variable("component column other_column", "posterior mean of the covariance"),
    "component_cluster": Variable("component", "the cluster that the component belongs to"),
    "size": Variable("cluster", "rows in the cluster"),
    "center": Variable("cluster column", "mean of the cluster's components"),
    "proportion": Variable("group cluster", "share of the group's rows"),
    "row_cluster": Variable("row", "the row's most probable cluster"),
    "row_certainty": Variable("row", "the probability of that cluster"),
    "n_clusters": Variable("n_clusters", "number of clusters"),
    "n_clusters_probability": Variable("n_clusters", "share of the kept draws that have so many"),
}
