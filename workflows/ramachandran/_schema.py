"""Every variable that a ramachandran result stores."""

from franchise._core.variables import GROUPS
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
    "prior_alpha": Variable("", "concentration of residue types around the prior's weights"),
    "triplet_alpha": Variable("", "concentration of each triplet around the shared weights"),
    "new_share": Variable("", "share of the rows at components that the prior lacks"),
    "left_stiffness": Variable("", "geometric mean of the left neighbors' gamma shapes"),
    "right_stiffness": Variable("", "geometric mean of the right neighbors' gamma shapes"),
    "link_stiffness": Variable("", "geometric mean of the regions' gamma shapes"),
}

_DRAW = {
    "mean": Variable("slot angle", "mean of a wrapped normal", "radian"),
    "covariance": Variable("slot angle other_angle", "covariance before wrapping", "radian^2"),
    "log_residue": Variable("residue slot", "log weight in a residue type", step=LOG_STEP),
    "log_left": Variable("residue left slot", "log factor of a left neighbor", step=LOG_STEP),
    "log_right": Variable("residue right slot", "log factor of a right neighbor", step=LOG_STEP),
}

# Only with --group or --from. An entry counts the rows of one triplet of one group at one slot.
_LEVELS = {
    "log_group": Variable("group residue slot", "log factor of a group", step=LOG_STEP),
    "own_group": Variable("entry", "number of the group"),
    "own_triplet": Variable("entry", "place of the triplet in the flattened count"),
    "own_slot": Variable("entry", "slot"),
    "own_count": Variable("entry", "training rows"),
    "own_alpha": Variable("", "rows that the shared weights count as, in a triplet"),
}

# Only with --linked. They are added to the logs above where a residue's region is known.
_LINK = {
    "log_link_residue": Variable("residue slot", "change in log_residue", step=LOG_STEP),
    "log_link_left": Variable("residue left slot", "change in log_left", step=LOG_STEP),
    "log_link_right": Variable("residue right slot", "change in log_right", step=LOG_STEP),
    "log_zone": Variable("residue zone slot", "log factor of a zone of regions", step=LOG_STEP),
    "log_region": Variable("region slot", "log factor of a region", step=LOG_STEP),
}

COMPONENTS = _LABELS | by_draw(_DRAW | _LEVELS | _LINK) | GROUPS
NEEDED_COMPONENTS = *_LABELS, *_DRAW

_SUMS = "rows, and the sums of their phi and psi in degrees"

DATA = (
    _LABELS
    | GROUPS
    | {
        "count": Variable("residue left right", "training rows of each triplet"),
        "group_count": Variable(
            "group residue left right", "training rows of each group's triplets"
        ),
        "prior_count": Variable("residue left right", "imagined rows that stand for the prior's"),
        "region_center": Variable("center feature", "weighted cosines and sines of earlier angles"),
        "region_zone": Variable("region", "zone of a region; the last region starts a run"),
        "lag_weight": Variable("lag", "weight of each earlier residue, nearest first"),
        "region_count": Variable("residue region", "training rows of each type in each region"),
        "basin": Variable("basin", "region of phi and psi"),
        "position": Variable("position", "residue number, after its chain if there are several"),
        "block_group": Variable("block", "number of the group of a block of structures or frames"),
        "block_sum": Variable("block residue basin sum", _SUMS),
        "position_sum": Variable("block position basin sum", _SUMS),
        "position_count": Variable("block position residue", "rows of each type"),
    }
)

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
