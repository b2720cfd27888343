"""What earlier formats said of a fit's input and settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from franchise._core.migrations.grammar import without_word_context
from franchise._core.problem import Problem
from franchise._core.provenance import SHORT, Attributes, all_files, named_inputs
from franchise._formats.checksums import checksum, file_checksum
from franchise.pipeline.stores import FORMAT_VERSION

# What format 1 did, in the settings that it did not have.
_THEN: dict[str, dict[str, Any]] = {
    "haplotypes": {"founders_on": "genotypes", "multiallelic": False, "impute": False},
    "mixture": {"categorical": None, "counts": None, "infer_kinds": False},
    "hmm": {"counts": None},
    "images": {"words": False, "features": None},
    "ramachandran": dict.fromkeys(["from_", "group", "linked", "topology", "stride"]),
    "topics": {"group_weights": False, "phrases": False}
    | dict.fromkeys(["themes", "time", "epoch", "decay"]),
}


def migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A fit that could read a corpus, and had no choice of tokenizer, had the plain one."""
    return {"tokenizer": "plain", **settings} if "stop_words" in settings else settings


def migrate_attributes(
    old: Attributes, new: Attributes, data: Any, options: Mapping[str, Any], problem: Problem
) -> Attributes:
    """A stored fit's, so that they compare with those of the new fit of this problem.

    Format 1 did not say which settings were defaults, so any may have been. Fewer draws than the
    default are extended to it, as they were then.
    """
    old = without_word_context(old)
    if old["format_version"] == FORMAT_VERSION or old["job"] != new["job"]:
        return old
    settings = json.loads(old["settings"])
    settings = {"most_tune": settings["tune"], **_THEN.get(old["job"], {}), **settings}
    short, old = (
        settings["draws"] < problem.defaults["draws"],
        {**old, "settings": json.dumps(settings)},
    )
    old = {
        "defaults": [
            name for name in [*problem.defaults, "most_tune"] if not (name == "draws" and short)
        ],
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
    if old["job"] == "topics":  # its metadata was not covered
        return cast(Any, problem).corpus.checksum == old["data_checksum"]
    return checksum(_format_1_content(old["job"], problem)) == old["data_checksum"]


def _format_1_checksum(path: Path) -> str:
    """A folder's covered all its files, and not their names."""
    if not path.is_dir():
        return file_checksum(path)
    return checksum([file_checksum(file) for file in sorted(path.rglob("*")) if file.is_file()])


def _format_1_content(job: str, p: Any) -> Any:
    """What `data_checksum` covered, where that was computed. Other jobs' are the same as now."""
    match job:
        case "mixture":
            kinds, labels, rows, *_ = p.read(infer=False)
            values, groups = rows.get()
            return values, kinds.numbers, kinds.units, groups, labels
        case "features":
            return p.values, p.names, p.units, p.groups, p.labels
        case "haplotypes":
            return p.format_1_content()
        case "images":
            images = p.images.values()
            return list(p.images), [one.colors for one in images], [one.size for one in images]
        case "timeline" if hasattr(p.kind, "corpus"):
            return p.kind.corpus.content(), p.epochs, p.starts
        case "timeline":
            return (p.kind.values, p.kind.names, p.kind.units), p.epochs, p.starts
        case "hmm":
            return p.steps.get(), p.order.get(), p.stored
        case "classes":
            return p.counts, p.tilt, list(p.sizes.items()), p.stored
    return None
