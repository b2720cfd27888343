"""The public interface, as lines of text."""

import inspect
import typing

import typer

import franchise
from franchise._cli.app import app
from franchise._core.jobs import JOBS


def interface():
    """Every public name, method, argument, option, command and flag."""
    for package in (franchise, franchise.models, *(getattr(franchise, job) for job in JOBS)):
        for name in package.__all__:
            yield from _members(f"{package.__name__}.{name}", getattr(package, name))
    yield from _flags("franchise", typer.main.get_command(app))


def _members(path, thing):
    yield path
    if isinstance(thing, type):
        fields = getattr(thing, "__optional_keys__", None) or getattr(thing, "_fields", ())
        yield from (f"{path}.{name}" for name in fields)
        for name, member in inspect.getmembers(thing):
            home = getattr(getattr(member, "fget", member), "__module__", None) or ""
            made_by_users = name == "__init__" and hasattr(thing, "get_params")
            if home.startswith("franchise") and (
                name[0] != "_" or name == "__call__" or made_by_users
            ):
                yield from _members(f"{path}.{name}", member)
    elif inspect.isfunction(thing):
        for place, one in enumerate(inspect.signature(thing).parameters.values()):
            if one.kind == one.VAR_KEYWORD:
                [options] = typing.get_args(one.annotation)
                yield from (f"{path}({name})" for name in options.__annotations__)
            elif one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY) and one.name != "self":
                yield f"{path}({one.name}{f', place {place}' * (one.kind != one.KEYWORD_ONLY)})"


def _flags(path, command):
    yield path
    flags = (flag for one in command.params for flag in one.opts + one.secondary_opts)
    yield from (f"{path} {flag}" for flag in flags if flag[0] == "-")
    for name, inner in getattr(command, "commands", {}).items():
        yield from _flags(f"{path} {name}", inner)
