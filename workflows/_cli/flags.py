"""Declared options as flags of the command line."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import typer

from franchise._formats.settings import declared


def with_flags(options: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show typer a command's `**options` as one flag for each declared option."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *fixed, _ = inspect.signature(command).parameters.values()
        flags = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=typer.Option(
                    field.default, *_spelling(name, field.default), help=field.description
                ),
                annotation=Path | None if field.annotation is Any else field.annotation,
            )
            for name, field in declared(options).items()
        ]
        command.__signature__ = inspect.Signature([*fixed, *flags])  # type: ignore[attr-defined]
        return command

    return decorate


def _spelling(name: str, default: Any) -> list[str]:
    """A switch that is off needs no --no- form, and only Python needs the _ of `from_`."""
    spelled = f"--{name.removesuffix('_').replace('_', '-')}"
    return [spelled] if default is False or name.endswith("_") else []


def given(options: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are not at their defaults, and so override a job file's."""
    return {name: v for name, v in values.items() if v != declared(options)[name].default}
