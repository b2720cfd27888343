"""Reading a TOML file of settings."""

import tomllib
from pathlib import Path
from typing import Any

from franchise._text import open_text
from franchise.pipeline.errors import InputError

LONGEST = 10_000_000  # characters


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
