"""Every variable that an hmm result stores."""

from franchise._core.variables import HDP_TRACES, UNITS
from franchise.pipeline.results import Variable

TRACES = HDP_TRACES | {
    "stickiness": Variable("", "share of a state's prior that is for staying"),
    "eta": Variable("", "concentration of a state's symbols around their overall shares"),
    "dispersion": Variable("", "geometric mean of the sizes r of the negative binomials"),
    "noise": Variable("", "mean variance of the standardized columns' noise"),
}

# Posterior means given each kept draw's path, one draw after another, in standardized units.
COMPONENTS = {
    "n_pooled": Variable("kept", "states of the draw"),
    "n_pair": Variable("kept", "their number squared"),
    "log_evidence": Variable("kept", "log probability of the draw's path and the data", "nats"),
    "initial": Variable("pooled", "probability that a sequence begins in the state"),
    "transition": Variable("pair", "transition matrix, row by row"),
    "coefficients": Variable("pooled input column", "offset, then slopes on the step before"),
    "covariance": Variable("pooled column other_column", "covariance of a step about that"),
    "noise": Variable("kept column", "variance of the observation noise"),
    "probability": Variable("pooled symbol", "probability of the symbol in its column"),
    "rate": Variable("pooled count_column", "mean of the count"),
    "dispersion": Variable("kept count_column", "size r of its negative binomial"),
    "match": Variable("pooled", "its state in the summary, or -1 if its draw labels no steps"),
    "best": Variable("", "the kept draw that the summary describes"),
}

_SYMBOLS = {"symbol": Variable("symbol", "each column's symbols, and then '' for any other")}

DATA = {
    **UNITS,
    **_SYMBOLS,
    "count_column": Variable("count_column", "column of counts, whose center is 0 and spread 1"),
    "n_symbols": Variable("column", "its symbols"),
    "example": Variable("example", "number of a training row that is kept for pictures"),
    "value": Variable("example column", "its values, or its symbols' numbers"),
    "begins": Variable("example", "whether a sequence begins there"),
}

SUMMARY = {
    **UNITS,
    **_SYMBOLS,
    "state": Variable("state", "state, most visited first"),
    "next_state": Variable("next_state", "state"),
    "size": Variable("state", "steps in the state"),
    "visits": Variable("state", "runs of those steps"),
    "dwell": Variable("state", "expected length of a visit", "steps"),
    "initial": Variable("state", "probability that a sequence begins in the state"),
    "transition": Variable("state next_state", "probability of the next state"),
    "mean": Variable("state column", "mean of the state's steps"),
    "offset": Variable("state column", "expected step if the one before is 0"),
    "slope": Variable("state column other_column", "its slope on each column of the step before"),
    "covariance": Variable("state column other_column", "covariance of a step about that"),
    "noise": Variable("column", "variance of the observation noise"),
    "probability": Variable("state symbol", "probability of the symbol in its column"),
    "row_state": Variable("row", "the row's most probable state"),
    "row_certainty": Variable("row", "the probability of that state, over all chains"),
}
