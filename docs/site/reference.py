"""A Sphinx extension that writes docs/reference from the commands, options and docstrings."""

import inspect
import json
import shlex
import tomllib
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import franchise
from franchise._cli.app import app as command_line
from franchise._core.jobs import JOBS, find_job
from franchise._core.plotting import PlotOptions
from franchise._formats.settings import declared

EXAMPLES = tomllib.loads(Path(__file__).with_name("option_examples.toml").read_text("utf-8"))
BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "under"}
CHOICES = {
    name: typing.get_args(kind)
    for options in (PlotOptions, *(find_job(job).options for job in JOBS))
    for name, field in declared(options).items()
    for kind in (field.annotation, *typing.get_args(field.annotation))
    if typing.get_origin(kind) is typing.Literal
}


def commands(command: Any = None, path: str = "franchise") -> Iterator[tuple[str, Any]]:
    """Each command that does something, after the words that call it."""
    command = command or typer.main.get_command(command_line)
    if not hasattr(command, "commands"):
        yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def examples_for(name: str) -> dict[str, Any]:
    return EXAMPLES | (EXAMPLES["fit"] if "fit" in name.replace(".", " ").split() else {})


def example_of(path: str, parameter: Any) -> list[str]:
    """The words that give an option on the command line."""
    if parameter.is_flag:
        return (parameter.secondary_opts if parameter.default else parameter.opts)[:1]
    if choices := CHOICES.get(parameter.name):
        return [parameter.opts[0], choices[-1]]
    return [parameter.opts[0], str(examples_for(path).get(parameter.name, parameter.default))]


def describe_command(path: str, command: Any) -> str:
    text, _, example = inspect.cleandoc(command.help).partition("Example: ")
    rows = []
    for one in command.params:
        said = one.help or ""
        if one.param_type_name == "argument":
            rows.append(f"| `{one.metavar}` | {said} | |")
        elif one.name != "help_all":
            said += f" Default: {one.default}." * (one.default not in (None, False))
            flags = ", ".join(f"`{flag}`" for flag in one.opts + one.secondary_opts)
            shown = "" if one.name == "output" else f"`{shlex.join(example_of(path, one))}`"
            rows.append(f"| {flags} | {said} | {shown} |")
    table = "\n".join(["| Argument | Meaning | Example |", "|---|---|---|", *rows])
    return f"## {path}\n\n{text}```sh\n{example}\n```\n\n{table}\n"


def describe_package(package: Any) -> str:
    lines = [f"{package.__name__}\n{'=' * len(package.__name__)}\n"]
    lines += [inspect.getdoc(package) + "\n"] if package is franchise else []
    lines += [f".. currentmodule:: {package.__name__}\n"]
    for name in sorted(package.__all__, key=lambda name: (name[0].isupper(), name != "Fit")):
        if inspect.isfunction(thing := getattr(package, name)):
            lines.append(f".. autofunction:: {name}\n")
        elif name == "Options":
            lines.append(".. class:: Options\n\n   The keywords of `fit`, as a typed dictionary.\n")
        elif inspect.isclass(thing):
            members = ", ".join(public_members(thing))
            made_by_users = hasattr(thing, "get_params") or package is franchise.models
            head = f".. autoclass:: {name}{'' if made_by_users else '()'}\n"
            lines.append(head + f"   :members: {members}\n   :undoc-members:\n" * bool(members))
    return "\n".join(lines)


def public_members(kind: type) -> dict[str, Any]:
    """Its methods and properties, without those that a job's `Fit` takes from the common one."""
    found = {}
    for name, member in inspect.getmembers(kind):
        function = getattr(member, "fget", member)
        common = kind is not franchise.Fit and member is getattr(franchise.Fit, name, None)
        ours = inspect.isfunction(function) and function.__module__.startswith("franchise")
        if ours and not common and (name[0] != "_" or name == "__call__"):
            found[name] = function
    return found


def list_keywords(app: Any, what: str, name: str, thing: Any, _: Any, lines: list[str]) -> None:
    """Spell out a function's `**options`."""
    if not inspect.isfunction(thing) or "options" not in thing.__annotations__:
        return
    [options] = typing.get_args(thing.__annotations__["options"])
    lines += ["", ".. rubric:: Options", ""]
    for keyword, field in declared(options).items():
        limits = [
            f"{words} {getattr(limit, bound):,.10g}"
            for limit in field.metadata
            for bound, words in BOUNDS.items()
            if hasattr(limit, bound)
        ]
        said = field.description + f" Default: `{field.default!r}`." * (field.default is not None)
        said += f" It must be {' and '.join(limits)}." * bool(limits)
        lines += [f"`{keyword}={_keyword_example(name, keyword, field)}`", f"   {said}", ""]


def _keyword_example(name: str, keyword: str, field: Any) -> str:
    if bool in (field.annotation, *typing.get_args(field.annotation)):
        return str(not field.default)
    choices = CHOICES.get(keyword)
    return json.dumps(choices[-1] if choices else examples_for(name).get(keyword, field.default))


def write_pages(app: Any) -> None:
    (folder := Path(app.srcdir, "docs", "reference")).mkdir(exist_ok=True)
    head = "# Commands\n\nThe examples run in the source's folder `examples`, the fits first.\n"
    sections = [describe_command(*found) for found in commands()]
    (folder / "commands.md").write_text("\n".join([head, *sections]), "utf-8")
    for package in (franchise, franchise.models, *(getattr(franchise, job) for job in JOBS)):
        (folder / f"{package.__name__}.rst").write_text(describe_package(package), "utf-8")


def setup(app: Any) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-docstring", list_keywords, priority=600)  # after napoleon
