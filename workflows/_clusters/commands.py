"""Calling a scheduler's own commands, never through a shell."""

import re
import subprocess
from pathlib import Path

from franchise.pipeline.errors import InputError

ANSWER_SECONDS = 60


def call(*command: str, cwd: Path | None = None, given: str = "", harmless: str = "") -> str:
    """Its output. A failure whose message matches `harmless` gives none."""
    try:
        ran = subprocess.run(
            command, cwd=cwd, input=given, capture_output=True, text=True, timeout=ANSWER_SECONDS
        )
    except FileNotFoundError:
        raise InputError(
            f"{command[0]} was not found; run this where the cluster's commands are"
        ) from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{command[0]} had no answer within {ANSWER_SECONDS} s") from None
    if ran.returncode and not (harmless and re.search(harmless, ran.stderr)):
        raise InputError(f"{command[0]} failed: {' '.join(ran.stderr.split())}")
    return ran.stdout
