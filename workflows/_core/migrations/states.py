"""Bringing a stored state up to date. Each job's steps are in the module of its name."""

from collections.abc import Callable
from typing import Any

from franchise._core.migrations import features, hmm, images, mixture, ramachandran, topics
from franchise.pipeline.packing import Stored

# Format 1 named a state by its module and class, under `franchise.models`.
_FORMAT_1_TAGS = {
    "beta.Process": "beta-process",
    "classes.State": "classes/state",
    "features.choosing.Buffet": "features/dishes",
    "features.model.State": "features/state",
    "gaussian.conjugate.Gaussians": "gaussian/dishes",
    "gaussian.conjugate.Prior": "gaussian/prior",
    "grammar.layout.Layout": "grammar/layout",
    "grammar.model.State": "grammar/state",
    "grammar.rules.Counts": "grammar/counts",
    "grammar.rules.Priors": "grammar/priors",
    "haplotypes.model.Counts": "haplotypes/counts",
    "haplotypes.model.Founders": "haplotypes/founders",
    "haplotypes.model.State": "haplotypes/state",
    "hierarchy.Levels": "hierarchy",
    "hmm.emissions.Dishes": "hmm/dishes",
    "hmm.model.Seam": "hmm/boundary",
    "hmm.model.State": "hmm/state",
    "hmm.transitions.Transitions": "hmm/transitions",
    "images.model.State": "images/state",
    "mixture.model.State": "mixture/state",
    "mixture.seating.Menu": "mixture/menu",
    "ramachandran.joint.JointState": "ramachandran/joint",
    "ramachandran.joint.Side": "ramachandran/side",
    "ramachandran.joint.Top": "ramachandran/top",
    "ramachandran.model.State": "ramachandran/state",
    "ramachandran.model.View": "ramachandran/view",
    "ramachandran.nested.NestedState": "ramachandran/nested",
    "ramachandran.torus.Dishes": "ramachandran/dishes",
    "ramachandran.torus.Images": "ramachandran/images",
    "ramachandran.weights.Weights": "ramachandran/weights",
    "timeline.lives.Lives": "timeline/lives",
    "timeline.lives.Paths": "timeline/paths",
    "timeline.lives.Tables": "timeline/tables",
    "timeline.model.State": "timeline/state",
    "timeline.themes.Law": "timeline/word-walk",
    "timeline.tracks.Law": "timeline/mean-walk",
    "topics.documents.Lists": "topics/lists",
    "topics.model.Cue": "topics/schedule",
    "topics.model.Local": "topics/documents",
    "topics.model.State": "topics/state",
    "topics.seating.Block": "topics/block",
}


# By tag and version: from that version's fields to those of the next.
_STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    **features.STEPS,
    **hmm.STEPS,
    **images.STEPS,
    **mixture.STEPS,
    **ramachandran.STEPS,
    **topics.STEPS,
}


def migrate_state(stored: Stored) -> Stored:
    tag, version, fields = stored
    if version == 0 and (name := tag.removeprefix("franchise.models.")) in _FORMAT_1_TAGS:
        tag, version = _FORMAT_1_TAGS[name], 1
    while step := _STEPS.get((tag, version)):
        version, fields = version + 1, step(fields)
    return Stored(tag, version, fields)
