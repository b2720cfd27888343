"""The fitted models that come with the package."""

import os
from pathlib import Path

READY = "pdb30", "pdb30-loops"


def ready_model(name: str | os.PathLike[str]) -> Path | None:
    if (key := os.fspath(name).lower()) not in READY:
        return None
    return Path(__file__).with_name("ready") / f"{key}.nc"
