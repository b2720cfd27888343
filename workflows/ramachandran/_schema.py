"""Every variable that a ramachandran result stores."""

from franchise.models.ramachandran.model import LOG_STEP
from franchise.pipeline.results import Variable, by_draw

_LABELS = {
    "residue": Variable("residue", "residue type; CPR is cis-proline"),
    "left": Variable("left", "left neighbor; ALL is an absent one"),
    "right": Variable("right", "right neighbor; ALL is an absent one"),
    "angle": Variable("angle", "backbone angle"),
    "other_angle": Variable("other_angle", "backbone angle"),
}

TRACES = {
    "lp": Variable("", "log likelihood of the training rows", "nats"),
    "alpha": Variable("", "concentration of residue types around the shared weights"),
    "gamma": Variable("", "concentration of the shared weights"),
    "neighbor_alpha": Variable("", "concentration of pairs around their residue type"),
    "left_stiffness": Variable("", "geometric mean of the left neighbors' gamma shapes"),
    "right_stiffness": Variable("", "geometric mean of the right neighbors' gamma shapes"),
}

_DRAW = {
    "mean": Variable("slot angle", "mean of a wrapped normal", "radian"),
    "covariance": Variable("slot angle other_angle", "covariance before wrapping", "radian^2"),
    "log_residue": Variable("residue slot", "log weight in a residue type", step=LOG_STEP),
    "log_left": Variable("residue left slot", "log factor of a left neighbor", step=LOG_STEP),
    "log_right": Variable("residue right slot", "log factor of a right neighbor", step=LOG_STEP),
}

COMPONENTS = _LABELS | by_draw(_DRAW)

DATA = _LABELS | {"count": Variable("residue left right", "training rows of each triplet")}

SUMMARY = _LABELS | {
    "component": Variable("component", "component, largest first"),
    "weight": Variable("component", "share of all rows"),
    "residue_weight": Variable("residue component", "share of a residue type's rows"),
    "phi": Variable("component", "circular mean of phi", "degree"),
    "psi": Variable("component", "circular mean of psi", "degree"),
    "phi_sd": Variable("component", "standard deviation of phi", "degree"),
    "psi_sd": Variable("component", "standard deviation of psi", "degree"),
    "correlation": Variable("component", "correlation of phi and psi"),
}
