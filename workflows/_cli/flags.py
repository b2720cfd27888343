"""Declared options as flags of the command line."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import typer
from pydantic.fields import FieldInfo

from franchise._formats.settings import declared, is_rare

MOST_SHOWN = 8  # a command with more options leaves its rare ones to --help-all


def with_flags(options: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show typer a command's `**options` as one flag for each declared option."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *fixed, _ = inspect.signature(command).parameters.values()
        fields = declared(options)
        rare = [name for name in fields if is_rare(fields[name]) and len(fields) > MOST_SHOWN]
        flags = [
            _flag(name, fields[name], name in rare)
            for name in sorted(fields, key=rare.__contains__)
        ]
        flags += [_help_all(rare)] if rare else []

        @functools.wraps(command)
        def flagged(help_all: bool = False, **values: Any) -> None:
            command(**values)

        flagged.__signature__ = inspect.Signature([*fixed, *flags])  # type: ignore[attr-defined]
        return flagged

    return decorate


def _flag(name: str, field: FieldInfo, hidden: bool) -> inspect.Parameter:
    """A switch that is off needs no --no- form."""
    spelled = [_spell(name)] if field.default is False or name.endswith("_") else []
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=typer.Option(field.default, *spelled, help=field.description, hidden=hidden),
        annotation=Path | None if field.annotation is Any else field.annotation,
    )


def _spell(name: str) -> str:
    """Only Python needs the _ of `from_`."""
    return f"--{name.removesuffix('_').replace('_', '-')}"


def _help_all(rare: list[str]) -> inspect.Parameter:
    said = f"Also describe {', '.join(map(_spell, rare))}."
    flag = typer.Option(False, "--help-all", help=said, callback=_print_all, is_eager=True)
    return inspect.Parameter(
        "help_all", inspect.Parameter.KEYWORD_ONLY, default=flag, annotation=bool
    )


def _print_all(context: typer.Context, wanted: bool) -> None:
    if wanted:
        for flag in context.command.params:
            flag.hidden = flag.name == "help_all"  # type: ignore[attr-defined]
        typer.echo(context.get_help())
        raise typer.Exit


def given(options: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are not at their defaults, and so override a job file's."""
    return {name: v for name, v in values.items() if v != declared(options)[name].default}
