"""Calling a scheduler's own commands, never through a shell, and quoting what jobs said."""

import re
import subprocess
from pathlib import Path

from franchise.pipeline.errors import InputError

ANSWER_SECONDS = 60
LOG_LINES = 8  # that a message quotes


def call(*command: str, cwd: Path | None = None, given: str = "", harmless: str = "") -> str:
    """Its output. A failure whose message matches `harmless` is no error."""
    try:
        ran = subprocess.run(
            command,
            cwd=cwd,
            input=given,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
        )
    except FileNotFoundError:
        raise InputError(
            f"{command[0]} was not found; run this where the cluster's commands are"
        ) from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{command[0]} had no answer within {ANSWER_SECONDS} s") from None
    said = " ".join((ran.stderr.strip() or ran.stdout).split())  # Grid Engine uses either
    if ran.returncode and not (harmless and re.search(harmless, said)):
        raise InputError(f"{command[0]} failed: {said or f'status {ran.returncode}'}")
    return ran.stdout


def quote_log(text: str) -> str:
    """The end of a log. Of a traceback, only the error says anything to a user."""
    lines = [line for line in text.splitlines() if line[:1].strip() and "Traceback (" not in line]
    return "".join(f"\n  {line[:300]}" for line in lines[-LOG_LINES:])
