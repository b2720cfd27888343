"""Declaring settings, and checking those that come as keywords or in a TOML file."""

import functools
import os
import reprlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from typing_extensions import is_typeddict

from franchise._formats.prose import suggest
from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError

LONGEST = 10_000_000  # characters of a file


def option(description: str, default: Any = None, *, rare: bool = False, **limits: Any) -> Any:
    """A long `--help` names a `rare` option, and leaves its description to `--help-all`."""
    return Field(default, description=description, json_schema_extra={"rare": rare}, **limits)


def is_rare(field: FieldInfo) -> bool:
    return field.json_schema_extra == {"rare": True}


def _as_path(value: Any) -> Any:
    return Path(value) if isinstance(value, str | os.PathLike) else value


# A file, or in Python the data itself.
Source = Annotated[Any, BeforeValidator(_as_path)]


@functools.cache
def declared(options: type) -> dict[str, FieldInfo]:
    """Each option's type, default and description, the job's own first."""
    hints = get_type_hints(options, include_extras=True)
    bases = [base for base in vars(options)["__orig_bases__"] if is_typeddict(base)]
    inherited = {name: field for base in bases for name, field in declared(base).items()}
    own = [name for name in hints if name not in inherited]
    return {name: FieldInfo.from_annotation(hints[name]) for name in own} | inherited


def validate(
    options: type, given: Mapping[str, Any], noun: str = "option", strict: bool = False
) -> dict[str, Any]:
    """Check the options given, and fill in the defaults of the others."""
    fields = declared(options)
    if unknown := [name for name in given if name not in fields]:
        raise InputError(f"unknown {noun} '{unknown[0]}'{suggest(unknown[0], fields)}")
    values = {name: field.default for name, field in fields.items()} | dict(given)
    try:
        return _adapter(options).validate_python(values, strict=strict)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise InputError(
            f"{noun} '{first['loc'][0]}' is {reprlib.repr(first['input'])}: {cause}"
        ) from None


@functools.cache
def _adapter(options: type) -> TypeAdapter:
    return TypeAdapter(options)


def read_toml(path: Path) -> dict[str, Any]:
    with open_text(path) as stream:
        if len(text := stream.read(LONGEST + 1)) > LONGEST:
            raise InputError(f"{path}: longer than {LONGEST:,} characters")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    except RecursionError:
        raise InputError(f"{path}: its lists or tables are nested too deeply") from None
