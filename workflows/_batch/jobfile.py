"""Reading a job file, with its grid expanded and its steps in order."""

import graphlib
import itertools
import keyword
import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from franchise._batch.steps import (
    COMMANDS,
    EXTRA,
    INPUTS,
    Keys,
    Step,
    Text,
    check_keys,
    make_step,
    options_of,
)
from franchise._clusters.profile import find_profile, read_profile
from franchise._core.options import FitOptions, Placement, RunOptions
from franchise._formats.prose import suggest
from franchise._formats.settings import declared, read_toml, validate
from franchise.pipeline.errors import InputError, located

MOST_STEPS = 20_000
GRIDDED = *EXTRA, "fit"  # the commands whose options a grid may vary
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")


class _FileKeys(Keys, total=False):
    summary: Text
    grid: Annotated[dict[str, Any], Field({})]
    steps: Annotated[list[dict[str, Any]], Field([])]


class JobFile(NamedTuple):
    path: Path
    steps: dict[Path, Step]  # by output, each after those that it needs
    points: dict[Path, dict[str, Any]]  # the grid's values for each
    summary: Path | None
    placement: dict[str, Any]

    def name(self, path: Path) -> str:
        """As the file spells it."""
        return str(
            path.relative_to(folder) if path.is_relative_to(folder := self.path.parent) else path
        )

    def producers(self, step: Step) -> list[Path]:
        """The outputs of other steps that this one reads, or reads from."""
        return [
            made for path in step.needs() for made in (path, *path.parents) if made in self.steps
        ]

    def check_inputs(self) -> None:
        for step in self.steps.values():
            for path in step.needs():
                if not path.exists() and not any(p in self.steps for p in (path, *path.parents)):
                    raise InputError(f"{self.path}: the input {self.name(path)} does not exist")


def read_job_file(given: str | os.PathLike[str]) -> JobFile:
    path = Path(given).parent.resolve() / Path(given).name
    table = read_toml(Path(given))
    with located(os.fspath(given)):
        if misplaced := table.keys() & FitOptions.__annotations__:
            raise InputError(f"unknown key '{min(misplaced)}'; it belongs under [options]")
        keys = validate(_FileKeys, table, "key", strict=True)
        grid, summary = _as_keywords(keys.pop("grid")), keys.pop("summary")
        templates = _templates(keys.pop("steps"), keys, grid)
        _check_grid(grid, templates)
        file = JobFile(path, {}, {}, None, _placement(templates, path.parent))
        extra = (options_of(keys) for keys in templates.values() if keys["command"] in EXTRA)
        taken = {name for options in extra for name in declared(options)}
        for values in itertools.product(*grid.values()):
            for place, template in templates.items():
                with located(place):
                    _add(file, template, dict(zip(grid, values, strict=True)), taken)
        if summary or grid or any(step.test for step in file.steps.values()):
            file = file._replace(summary=_find(path, summary or f"{path.stem}.summary.csv"))
        _check_outputs(file)
        return file._replace(steps={output: file.steps[output] for output in _in_order(file)})


def _as_keywords(options: Mapping[str, Any]) -> dict[str, Any]:
    """An option such as `from` is declared as Python must spell it."""
    return {name + "_" * keyword.iskeyword(name): value for name, value in options.items()}


def _templates(steps: list[dict], top: dict[str, Any], grid: Mapping[str, Any]) -> dict[str, dict]:
    """Each step's keys, by its place. A step that names no result takes the last fit's."""
    listed = {f"step {number}": step for number, step in enumerate(steps, 1)}
    if any(top.values()) or not listed:
        listed = {"": top | {"command": top["command"] or "fit"}} | listed
    templates, result = {}, None
    for place, step in listed.items():
        with located(place):
            templates[place] = keys = validate(Keys, step, "key", strict=True)
            keys["options"] = _as_keywords(keys["options"])
            if "result" in COMMANDS.get(keys["command"], [()])[0]:
                keys["result"] = keys["result"] or result
            elif keys["command"] == "fit":
                result = keys["output"]
                keys["input"] = keys["input"] or ["{input}"] * ("input" in grid)
            check_keys(keys)
            options_of(keys)
    return templates


def _check_grid(grid: Mapping[str, Any], templates: Mapping[str, dict]) -> None:
    """A key is an option, `input`, or a name in an input's path, such as a fold's number."""
    fits = [keys for keys in templates.values() if keys["command"] in GRIDDED]
    paths = " ".join(text for keys in templates.values() for key in INPUTS for text in keys[key])
    known = ["input", *(name for keys in fits for name in declared(options_of(keys)))]
    for name, values in grid.items():
        if name not in known + _PLACEHOLDER.findall(paths):
            raise InputError(f"unknown key '{name}' in [grid]{suggest(name, known)}")
        if name in RunOptions.__annotations__:
            raise InputError(f"'{name}' does not change a result, so it cannot be in [grid]")
        if any(name in keys["options"] for keys in fits):
            raise InputError(f"'{name}' is in both [options] and [grid]")
        if not (isinstance(values, list) and values):
            raise InputError(f"'{name}' in [grid] is {values!r}: it should be a list of values")
    if "input" in grid and not any("{input}" in keys["input"] for keys in templates.values()):
        raise InputError("'input' is in [grid], so leave it out of the fit")
    if (size := math.prod(map(len, grid.values())) * len(templates)) > MOST_STEPS:
        raise InputError(f"it makes {size:,} steps, and the most is {MOST_STEPS:,}")


def _placement(templates: Mapping[str, dict], folder: Path) -> dict[str, Any]:
    """All steps share one cluster."""
    placement: dict[str, Any] = {}
    for keys in templates.values():
        for name in keys["options"].keys() & Placement.__annotations__:
            if placement.setdefault(name, keys["options"][name]) != keys["options"][name]:
                raise InputError(f"the steps share one cluster, but differ in the option '{name}'")
    validate(Placement, placement, strict=True)
    if placement.get("cluster") and (profile := find_profile(placement["cluster"], folder)):
        placement["cluster"] = str(read_profile(profile).path)
    return placement


def _add(
    file: JobFile, template: Mapping[str, Any], point: dict[str, Any], taken: set[str]
) -> None:
    """`taken` are the options that a job's own command applies, and so a fit must not."""
    keys = dict(template)
    if keys["command"] in GRIDDED:
        own = declared(options_of(keys)).keys() - (taken if keys["command"] == "fit" else set())
        keys["options"] = keys["options"] | {k: v for k, v in point.items() if k in own}
    if "input" in point:
        paths = validate(Keys, {"input": point["input"]}, "in [grid],", strict=True)["input"]
        keys["input"] = list(_spliced(keys["input"], paths))
    names = {"input": keys["input"]} | keys["options"] | point
    names |= {name.removesuffix("_"): value for name, value in names.items()}
    for name in _PLACEHOLDER.findall(keys["output"]):
        if name not in names:
            raise InputError(
                f"the output's name has {{{name}}}, which is not set{suggest(name, names)}"
            )

    def fill(found: re.Match) -> str:
        return spell(names[found[1]]) if found[1] in names else found[0]

    step = make_step(keys, lambda text: _find(file.path, _PLACEHOLDER.sub(fill, text)))
    twice = step.command == "fit" and file.points.get(step.output) == point
    if twice or file.steps.setdefault(step.output, step) != step:
        raise InputError(
            f"two {'fits' if step.job else 'steps'} write {file.name(step.output)}; give each its "
            "own output, with each {option} of the grid in the name"
        )
    file.points.setdefault(step.output, point)


def _spliced(inputs: list[str], paths: list[str]) -> Iterator[str]:
    for text in inputs:
        yield from paths if text == "{input}" else [text]


def spell(value: Any) -> str:
    """A value as part of a file's name. A path gives its own name, without suffixes."""
    if isinstance(value, list):
        return "+".join(map(spell, value))
    if isinstance(value, str):
        return re.sub(r"(?<=.)(\.[A-Za-z]\w*)?(\.gz)?$", "", Path(value).name, count=1)
    return str(value).lower()


def _find(file: Path, text: str) -> Path:
    if "\0" in text:
        raise InputError(f"{text!r} is not a path")
    return Path(os.path.normpath(file.parent / os.path.expanduser(text)))  # noqa: PTH111


def _check_outputs(file: JobFile) -> None:
    if file.summary in file.steps or any(file.summary in s.needs() for s in file.steps.values()):
        raise InputError("the summary has the name of a step's input or output")
    if file.path in file.steps:
        raise InputError("a step would write over the job file")
    outputs = [*file.steps, *filter(None, [file.summary])]
    owners = {Path(f"{file.path}.state"): file.path}
    owners |= {Path(f"{out}.checkpoint"): out for out, step in file.steps.items() if step.job}
    for output in outputs:
        _claim(file, owners, Path(os.path.realpath(output)), output)
    for output in outputs:
        for folder in filter(owners.__contains__, Path(os.path.realpath(output)).parents):
            _claim(file, owners, folder, output)


def _claim(file: JobFile, owners: dict[Path, Path], place: Path, output: Path) -> None:
    if (owner := owners.setdefault(place, output)) != output:
        raise InputError(
            f"{file.name(output)} lies within what is written for {file.name(owner)}, so one could "
            "replace the other; give each a place of its own"
        )


def _in_order(file: JobFile) -> list[Path]:
    needs = {output: file.producers(step) for output, step in file.steps.items()}
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"{file.name(error.args[1][0])} is needed to make itself") from None
