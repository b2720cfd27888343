"""The one place that knows what earlier releases stored. `tests/frozen` holds it to that."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from franchise._core.problem import Problem
from franchise._core.provenance import SHORT, Attributes, all_files, named_inputs
from franchise._formats.checksums import checksum, file_checksum
from franchise.pipeline.packing import Stored
from franchise.pipeline.stores import FORMAT_VERSION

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
_STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {}


def migrate_state(stored: Stored) -> Stored:
    tag, version, fields = stored
    if version == 0 and (name := tag.removeprefix("franchise.models.")) in _FORMAT_1_TAGS:
        tag, version = _FORMAT_1_TAGS[name], 1
    while step := _STEPS.get((tag, version)):
        version, fields = version + 1, step(fields)
    return Stored(tag, version, fields)


def migrate_attributes(
    old: Attributes, new: Attributes, data: Any, options: Mapping[str, Any], problem: Problem
) -> Attributes:
    """A stored fit's, so that they compare with those of the new fit of this problem.

    Format 1 did not say which settings were defaults, so any may have been. Fewer draws than the
    default are extended to it, as they were then.
    """
    if old["format_version"] == FORMAT_VERSION or old["job"] != new["job"]:
        return old
    short = json.loads(old["settings"])["draws"] < problem.defaults["draws"]
    old = {
        "defaults": [name for name in problem.defaults if not (name == "draws" and short)],
        **old,
    }
    if old["format_version"] == 1 and _same_input(old, data, options, problem):
        return {**old, "data_checksum": new["data_checksum"]}
    return old


def was_input(attributes: Attributes, file: Path) -> bool:
    """Whether a fit read a file with these bytes. An empty one holds nothing to lose."""
    if not file.stat().st_size:
        return False
    if "file_checksums" in attributes:
        return file_checksum(file)[:SHORT] in attributes["file_checksums"]
    inputs = json.loads(attributes["input_checksums"])
    folders = [folder for folder in file.resolve().parents if folder.name in inputs]
    return any(_format_1_checksum(path) in inputs.values() for path in [file, *folders])


def _same_input(old: Attributes, data: Any, options: Mapping[str, Any], problem: Problem) -> bool:
    if all_files(data, options):
        now = {name: _format_1_checksum(path) for name, path in named_inputs(data, options).items()}
        if json.dumps(now) == old["input_checksums"]:
            return True
    return checksum(_format_1_content(old["job"], problem)) == old["data_checksum"]


def _format_1_checksum(path: Path) -> str:
    """A folder's covered all its files, and not their names."""
    if not path.is_dir():
        return file_checksum(path)
    return checksum([file_checksum(file) for file in sorted(path.rglob("*")) if file.is_file()])


def _format_1_content(job: str, p: Any) -> Any:
    """What `data_checksum` covered, where that was computed. Other jobs' are the same as now."""
    match job:
        case "mixture" | "features":
            return p.values, p.names, p.units, p.groups, p.labels
        case "haplotypes":
            return p.calls, p.places, p.populations, p.genotypes.copy
        case "images":
            images = p.images.values()
            return list(p.images), [one.colors for one in images], [one.size for one in images]
        case "timeline" if hasattr(p.kind, "corpus"):
            return p.kind.corpus.content(), p.epochs, p.starts
        case "timeline":
            return (p.kind.values, p.kind.names, p.kind.units), p.epochs, p.starts
        case "hmm":
            return p.steps, p.order, p.stored
        case "classes":
            return p.counts, p.tilt, list(p.sizes.items()), p.stored
    return None
