"""Stored variables that several jobs have."""

from franchise.pipeline.results import Variable

HDP_TRACES = {
    "lp": Variable("", "log likelihood of the standardized rows", "nats"),
    "alpha": Variable("", "concentration of groups around the shared weights"),
    "gamma": Variable("", "concentration of the shared weights"),
}

# The components of all kept draws, one draw after another, in standardized units.
GAUSSIANS = {
    "n_pooled": Variable("kept", "components of the draw; its last stands for those not seen"),
    "mean": Variable("pooled column", "normal-inverse-Wishart posterior: mean"),
    "scale": Variable("pooled column other_column", "its scale matrix"),
    "precision": Variable("pooled", "its pseudo-count for the mean"),
    "degrees": Variable("pooled", "its degrees of freedom"),
    "mass": Variable("pooled", "the component's pseudo-count in a group"),
    "count": Variable("pooled group", "rows seated at the component"),
}

GROUPS = {"group": Variable("group", "group")}
COLUMNS = {name: Variable(name, "column") for name in ("column", "other_column")}
UNITS = COLUMNS | {
    "center": Variable("column", "mean of the training rows"),
    "spread": Variable("column", "their standard deviation"),
}

EXAMPLES = {
    "example": Variable("example", "number of a training row that is kept for pictures"),
    "value": Variable("example column", "its values"),
}

WORDS = {
    "word": Variable("word", "word"),
    "counted": Variable("word", "whether the options let the word count"),
}

BETA_TRACES = {
    "lp": Variable("", "log likelihood of the rows, standardized if they are numbers", "nats"),
    "alpha": Variable("", "concentration of groups around the shared probabilities"),
    "mass": Variable("", "mass of the beta process"),
    "concentration": Variable("", "its concentration"),
}

CLOCK = Variable("", "how times become epochs, as JSON")
